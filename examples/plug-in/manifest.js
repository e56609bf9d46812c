// Skips empty files, and appends a line to a manifest for each file that arrives. In a config:
//
//   callback manifest.js /var/log/arrivals.jsonl
import { open } from 'node:fs/promises';

/** @type {import('pitcher-pump').PluginFactory} */
export default async function manifest({ args: [file], log }) {
  if (file === undefined) throw new Error('name the manifest after the plug-in, on its callback line');
  const handle = await open(file, 'a');
  log.info(`listing arrivals in ${file}`);
  return {
    accept({ size }) {
      return size === 0 ? false : undefined;
    },
    async received({ source, size, identity }, path) {
      await handle.write(`${JSON.stringify({ path, source, size, identity })}\n`);
    },
    stop: () => handle.close(),
  };
}
