import { lstat, stat } from 'node:fs/promises';
import { dirname } from 'node:path';

/** The device of the nearest folder above `path` that is still there. Nothing behind a dangling link. */
export async function deviceAbove(path: string): Promise<number | undefined> {
  const parent = dirname(path);
  const stats = await stat(parent).catch(() => undefined);
  if (stats || parent === path) return stats?.dev;
  return (await lstat(parent).catch(() => undefined)) ? undefined : deviceAbove(parent);
}
