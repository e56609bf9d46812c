import { createHash, hash, randomBytes } from 'node:crypto';
import {
  appendFileSync,
  createReadStream,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { untilNoneRemain } from './wait.ts';

export const SMALL_BYTES = 4096;
const FILES_PER_FOLDER = 200;
const MIB = 1024 * 1024;

export interface Sample {
  readonly relPath: string;
  readonly size: number;
  /** In base64. */
  readonly sha512: string;
}

function store(root: string, relPath: string, bytes: Buffer): Sample {
  mkdirSync(dirname(join(root, relPath)), { recursive: true });
  writeFileSync(join(root, relPath), bytes);
  return { relPath, size: bytes.length, sha512: hash('sha512', bytes, 'base64') };
}

export function smallPath(folder: string, index: number): string {
  return `${folder}/d${Math.floor(index / FILES_PER_FOLDER)}/f${index}.dat`;
}

export function makeSmallFiles(root: string, folder: string, count: number): Sample[] {
  return Array.from({ length: count }, (_, index) =>
    store(root, smallPath(folder, index), randomBytes(SMALL_BYTES)),
  );
}

export function makeLargeFile(root: string, relPath: string, mebibytes: number): Sample {
  store(root, relPath, Buffer.alloc(0));
  const digest = createHash('sha512');
  for (let written = 0; written < mebibytes; written++) {
    const bytes = randomBytes(MIB);
    digest.update(bytes);
    appendFileSync(join(root, relPath), bytes);
  }
  return { relPath, size: mebibytes * MIB, sha512: digest.digest('base64') };
}

/** Copies every `step`th regular file below `from`. */
export function copyTree(from: string, root: string, folder: string, step: number): Sample[] {
  return readdirSync(from, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .filter((_, index) => index % step === 0)
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => store(root, join(folder, relative(from, path)), readFileSync(path)));
}

export function hasSize(path: string, size: number): boolean {
  return statSync(path, { throwIfNoEntry: false })?.size === size;
}

/** Looks only at the first file still missing, so the whole wait costs about one stat for each file. */
export function untilDelivered(root: string, samples: readonly Sample[], check: () => void): Promise<void> {
  const missing = samples.toReversed();
  const remaining = (): number => {
    for (
      let next = missing.at(-1);
      next && hasSize(`${root}/${next.relPath}`, next.size);
      next = missing.at(-1)
    ) {
      missing.pop();
    }
    return missing.length;
  };
  return untilNoneRemain('files', remaining, check);
}

export async function verifyFiles(root: string, samples: readonly Sample[]): Promise<void> {
  for (const { relPath, size, sha512 } of samples) {
    const path = join(root, relPath);
    const digest = createHash('sha512');
    if (size <= MIB) digest.update(readFileSync(path));
    else for await (const chunk of createReadStream(path)) digest.update(chunk as Buffer);
    if (digest.digest('base64') !== sha512) throw new Error(`${path} has the wrong bytes`);
  }
}
