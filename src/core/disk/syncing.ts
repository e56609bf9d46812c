import { closeSync, fsync, openSync } from 'node:fs';
import { systemCode } from '../errors.ts';

export function syncFile(fd: number): Promise<Error | undefined> {
  return new Promise((resolve) => fsync(fd, (error) => resolve(error ?? undefined)));
}

/** Makes the names in a folder durable. Resolves with the error, if any. */
export async function syncFolder(folder: string): Promise<unknown> {
  // Windows cannot open a folder this way, and journals its names itself.
  if (process.platform === 'win32') return undefined;
  let error: unknown;
  try {
    const fd = openSync(folder, 'r');
    error = await syncFile(fd);
    closeSync(fd);
  } catch (cause) {
    error = cause;
  }
  // It was removed since, is a drop box that cannot be read, or is on a share with no such call.
  return ['ENOENT', 'EACCES', 'EINVAL', 'ENOTSUP'].includes(systemCode(error) ?? '') ? undefined : error;
}
