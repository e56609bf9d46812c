import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import type { Confinement } from './confinement.ts';
import { type Entry, entryOf } from './entry.ts';
import { createHasher, type Hasher } from './hasher.ts';
import { type HashRequest, locate, READ_FLAGS } from './reading.ts';

export interface RangeRequest extends HashRequest {
  readonly offset: number;
  readonly size: number;
  /** An existing file into which the bytes are also written, at the same offset. */
  readonly copyTo?: string | undefined;
  /** Makes this one step of a longer checksum. A step of no bytes ends it, and gives the digest. */
  readonly series?: number | undefined;
}

export interface HashedRange {
  /** The file's state afterwards, if any of it was to be read. */
  readonly entry: Entry | undefined;
  /** In base64. */
  readonly digest: string;
}

// Small enough to be still in the processor's cache when it is hashed.
const scratch = Buffer.allocUnsafeSlow(256 * 1024);
const unfinished = new Map<number, Hasher>();

/** Hashes as much of a range as the file has. */
export function hashRange(request: RangeRequest, confinement: Confinement): HashedRange {
  const { algorithm, series, size } = request;
  const hasher = (series === undefined ? undefined : unfinished.get(series)) ?? createHasher(algorithm);
  const goesOn = series !== undefined && size > 0;
  if (goesOn) unfinished.set(series, hasher);
  else if (series !== undefined) unfinished.delete(series);
  const entry = size > 0 ? feed(hasher, locate(request, confinement), request) : undefined;
  return { entry, digest: goesOn ? '' : hasher.digest('base64') };
}

function feed(hasher: Hasher, path: string, { offset, size, copyTo }: RangeRequest): Entry {
  const fd = openSync(path, READ_FLAGS);
  let copy: number | undefined;
  try {
    if (copyTo !== undefined) copy = openSync(copyTo, constants.O_WRONLY | constants.O_NOFOLLOW);
    for (let done = 0, read = 1; read > 0 && done < size; done += read) {
      read = readSync(fd, scratch, 0, Math.min(scratch.length, size - done), offset + done);
      hasher.update(scratch.subarray(0, read));
      for (let written = 0; copy !== undefined && written < read;)
        written += writeSync(copy, scratch, written, read - written, offset + done + written);
    }
    return entryOf(fstatSync(fd));
  } finally {
    closeSync(fd);
    if (copy !== undefined) closeSync(copy);
  }
}
