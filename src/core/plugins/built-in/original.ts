import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FlowConfig } from '../../config/flow-config.ts';
import { isWithin } from '../../disk/confinement.ts';
import type { Announcement } from '../../message/announcement.ts';
import { expandSetting } from '../../placement/place.ts';

/** The announced file on this host, if it lies below the config's `baseDir`. */
export function localOriginal(
  config: FlowConfig,
  { baseUrl, relPath }: Pick<Announcement, 'baseUrl' | 'relPath'>,
): { root: string; path: string } | undefined {
  // A sender that watches made the announcement itself.
  if (config.component === 'sender' && !config.input)
    return { root: fileURLToPath(baseUrl), path: join(fileURLToPath(baseUrl), relPath) };
  const { baseDir } = config.options;
  if (baseDir === undefined) return undefined;
  const root = resolve(expandSetting(config, baseDir));
  const isLocal = /^file:/i.test(baseUrl);
  if (!isLocal && config.component !== 'sender') return undefined;
  const candidates = [
    ...(isLocal ? [fileURLToPath(baseUrl)] : []),
    ...(config.component === 'sender' ? [root] : []),
  ];
  const path = candidates
    .map((folder) => resolve(join(folder, relPath)))
    .find((each) => isWithin(root, each));
  return path === undefined ? undefined : { root, path };
}
