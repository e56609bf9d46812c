import { join } from 'node:path';

/** The folder of package.json, which in the installed app is its archive. */
export const ROOT = join(import.meta.dirname, '..', '..');

/** Outside the archive, so that the engine can be blind to archives: a user's own `.asar` file is just a file. */
export function engineFile(name: string): string {
  return join(ROOT.replace(/\.asar$/, '.asar.unpacked'), 'dist', 'bin', name);
}
