import { realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Options } from '../config/options.ts';
import { isWithin } from '../disk/confinement.ts';
import { type Entry, entryOf } from '../disk/entry.ts';

/**
 * How `follow_symlinks` sends a link's target. Where links travel, it goes `beside` the link under its own
 * name, as in sr3. Where they do not, it goes `instead` of the link, under the link's name.
 */
export function following({ follow_symlinks, fileEvents }: Options): 'beside' | 'instead' | undefined {
  return follow_symlinks ? (fileEvents.has('link') ? 'beside' : 'instead') : undefined;
}

/** What a link points to. Nothing if it dangles, or leads back to a folder on the way to it. */
export async function targetOf(link: string): Promise<{ path: string; entry: Entry } | undefined> {
  try {
    const path = await realpath(link);
    for (let below = link; below !== dirname(below); below = dirname(below)) {
      if (isWithin(path, await realpath(dirname(below)))) return undefined;
    }
    return { path, entry: entryOf(await stat(path)) };
  } catch {
    return undefined;
  }
}
