import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { Failure, systemCode } from '../errors.ts';
import type { Confinement } from './confinement.ts';
import { type Entry, entryOf, isSameState, SMALL_FILE_BYTES } from './entry.ts';
import { createHasher, digestOf } from './hasher.ts';

/** A file to read. With a `root`, links may not lead outside it. */
export interface Place {
  readonly path: string;
  readonly root?: string | undefined;
}

export interface HashRequest extends Place {
  readonly algorithm: string;
  /** A larger file is not read, and has an empty digest. */
  readonly limit?: number | undefined;
}

export interface Hashed {
  readonly entry: Entry;
  /** In base64. */
  readonly digest: string;
}

// Opening a named pipe would otherwise wait for a writer.
export const READ_FLAGS: number = constants.O_RDONLY | constants.O_NONBLOCK;
const CHUNK_BYTES = 2 ** 20;
const scratch = Buffer.allocUnsafeSlow(SMALL_FILE_BYTES);

export function inspect(path: string): Entry | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats && entryOf(stats);
  } catch (error) {
    if (systemCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export function locate({ path, root }: Place, confinement: Confinement): string {
  return root === undefined ? path : confinement.resolve(root, path);
}

function regularFile(fd: number, path: string): Entry {
  const entry = entryOf(fstatSync(fd));
  if (entry.kind !== 'file') throw new Failure('retry', `${path} is not a regular file`);
  return entry;
}

function checkUnchanged(fd: number, path: string, before: Entry): void {
  if (!isSameState(before, entryOf(fstatSync(fd))))
    throw new Failure('retry', `${path} changed while it was read`);
}

/** Lends a small file's bytes to `use`; returns nothing for a large file. */
function withSmall<Result>(path: string, use: (bytes: Buffer, entry: Entry) => Result): Result | undefined {
  const fd = openSync(path, READ_FLAGS);
  try {
    const entry = regularFile(fd, path);
    if (entry.size > SMALL_FILE_BYTES) return undefined;
    let length = 0;
    for (let read = 1; read > 0 && length < entry.size; length += read) {
      read = readSync(fd, scratch, length, entry.size - length, length);
    }
    checkUnchanged(fd, path, entry);
    return use(scratch.subarray(0, length), entry);
  } finally {
    closeSync(fd);
  }
}

export function readSmall(place: Place, confinement: Confinement): Uint8Array | undefined {
  return withSmall(locate(place, confinement), (bytes) => new Uint8Array(bytes));
}

export function hashSmall(request: HashRequest, confinement: Confinement): Hashed | undefined {
  return withSmall(locate(request, confinement), (bytes, entry) => ({
    entry,
    digest: digestOf(request.algorithm, bytes),
  }));
}

export async function hashLarge(request: HashRequest, confinement: Confinement): Promise<Hashed> {
  const file = await open(locate(request, confinement), READ_FLAGS);
  try {
    const entry = regularFile(file.fd, request.path);
    if (entry.size > (request.limit ?? Infinity)) return { entry, digest: '' };
    const hasher = createHasher(request.algorithm);
    for await (const chunk of file.createReadStream({ autoClose: false, highWaterMark: CHUNK_BYTES })) {
      hasher.update(chunk as Buffer);
    }
    checkUnchanged(file.fd, request.path, entry);
    return { entry, digest: hasher.digest('base64') };
  } finally {
    await file.close();
  }
}
