import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FlowConfig } from '../../config/flow-config.ts';
import { isWithin } from '../../disk/confinement.ts';
import type { Announcement } from '../../message/announcement.ts';
import { expandSetting } from '../../placement/place.ts';

/** The announced file on this host, if it lies below the config's `baseDir`. */
export function localOriginal(
  config: FlowConfig,
  { baseUrl, relPath }: Announcement,
): { root: string; path: string } | undefined {
  const { baseDir } = config.options;
  if (baseDir === undefined) return undefined;
  const root = resolve(expandSetting(config, baseDir));
  const isLocal = /^file:/i.test(baseUrl);
  if (!isLocal && (config.component as string) !== 'sender') return undefined;
  const candidates = [
    ...(isLocal ? [fileURLToPath(baseUrl)] : []),
    ...((config.component as string) === 'sender' ? [root] : []),
  ];
  const path = candidates
    .map((folder) => resolve(join(folder, relPath)))
    .find((each) => isWithin(root, each));
  return path === undefined ? undefined : { root, path };
}
