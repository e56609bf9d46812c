import { constants, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { basename } from 'node:path';

function descriptorsOf(pid: string): string[] {
  try {
    return readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  } catch {
    // The process has ended, or is another user's.
    return [];
  }
}

/** Those of `paths` that a local process has open for writing. Only Linux tells. */
export function openForWriting(paths: readonly string[]): string[] {
  if (process.platform !== 'linux') return [];
  const byName = Map.groupBy(paths, (path) => basename(path));
  const found: string[] = [];
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  for (const descriptor of pids.flatMap(descriptorsOf)) {
    try {
      const namesakes = byName.get(basename(readlinkSync(descriptor)));
      // The mode of a descriptor's link shows how it was opened.
      if (!namesakes || !(lstatSync(descriptor).mode & constants.S_IWUSR)) continue;
      // A writer in a container knows the same file by another path.
      const open = statSync(descriptor);
      for (const path of namesakes) {
        const stats = statSync(path, { throwIfNoEntry: false });
        if (stats?.ino === open.ino && stats.dev === open.dev) found.push(path);
      }
    } catch {
      // Closed since it was listed.
    }
  }
  return found;
}
