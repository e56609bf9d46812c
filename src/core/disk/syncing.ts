import { closeSync, fstatSync, fsync, openSync } from 'node:fs';
import { systemCode } from '../errors.ts';
import { FileSystemSync } from './file-system-sync.ts';

const MANY_FILES = 48;
const QUICK_MS = 100;
const REST_FACTOR = 20;

export interface OpenFile {
  readonly fd: number;
  readonly device: number;
}

const fileSystems = new FileSystemSync();
let restUntil = 0;
/** What syncing one by one has lately cost for each file. */
let singleMs = 0;

function syncOne({ fd }: OpenFile): Promise<Error | undefined> {
  return new Promise((resolve) => fsync(fd, (error) => resolve(error ?? undefined)));
}

/**
 * Makes open files durable, and resolves with each one's error. For many files one sync of the whole
 * file system is far cheaper, unless others have much unwritten data there; then it gets a rest.
 */
export async function syncFiles(files: readonly OpenFile[]): Promise<(Error | undefined)[]> {
  const [first] = files;
  let started = performance.now();
  if (
    first &&
    files.length >= MANY_FILES &&
    started >= restUntil &&
    files.every(({ device }) => device === first.device)
  ) {
    const synced = await fileSystems.sync(first.fd);
    const took = performance.now() - started;
    if (!synced || took > Math.max(QUICK_MS, singleMs * files.length))
      restUntil = started + REST_FACTOR * Math.max(took, QUICK_MS);
    if (synced) return [];
    started += took;
  }
  const errors = await Promise.all(files.map(syncOne));
  if (files.length >= MANY_FILES) singleMs = (performance.now() - started) / files.length;
  return errors;
}

/** Makes the names in folders durable. Resolves with the first error, if any. */
export async function syncFolders(folders: Iterable<string>): Promise<unknown> {
  // Windows cannot open a folder this way, and journals its names itself.
  if (process.platform === 'win32') return undefined;
  const errors: unknown[] = [];
  const open: OpenFile[] = [];
  for (const folder of folders) {
    try {
      const fd = openSync(folder, 'r');
      open.push({ fd, device: fstatSync(fd).dev });
    } catch (error) {
      errors.push(error);
    }
  }
  errors.push(...(await syncFiles(open)));
  for (const { fd } of open) closeSync(fd);
  // It was removed since, is a drop box that cannot be read, or is on a share with no such call.
  return errors.find(
    (error) => error && !['ENOENT', 'EACCES', 'EINVAL', 'ENOTSUP'].includes(systemCode(error) ?? ''),
  );
}
