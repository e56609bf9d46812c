import { existsSync } from 'node:fs';
import { open, readdir, realpath, rm, stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Confinement, isWithin } from '../disk/confinement.ts';
import type { Disk } from '../disk/disk.ts';
import { type Entry, entryOf, isSameState } from '../disk/entry.ts';
import { READ_FLAGS } from '../disk/reading.ts';
import { describe, Failure, refusal } from '../errors.ts';
import { Gate } from './gate.ts';
import {
  type ByteRange,
  type ChunkReader,
  type Listed,
  type RemoteFile,
  tooLong,
  type Transport,
} from './transport.ts';

const STREAMS = 4;
const CHUNK_BYTES = 2 ** 20;

function folderOf(baseUrl: string): string {
  try {
    return fileURLToPath(baseUrl);
  } catch (error) {
    throw refusal(`${baseUrl} names no local folder: ${describe(error)}`);
  }
}

function listed(name: string, { kind, size, mtime, mode }: Entry): Listed[] {
  if (kind === 'link') return [{ name, kind: 'file', rough: '' }];
  return kind === 'special' ? [] : [{ name, kind, size, mtime, mode }];
}

/** Reads `file:` URLs, and only below the folders that the config names. */
export class FileTransport implements Transport {
  readonly #disk: Disk;
  readonly #roots: readonly string[];
  readonly #gate: Gate;

  constructor(disk: Disk, roots: readonly string[], streams = STREAMS) {
    this.#gate = new Gate('the file system', streams);
    this.#disk = disk;
    this.#roots = roots.map((root) => resolve(root));
  }

  async read(file: RemoteFile): Promise<Uint8Array> {
    const bytes = await this.#disk.readSmall(this.#place(file));
    if (!bytes) throw tooLong(file.size);
    return bytes;
  }

  stream(file: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.range(file, { offset: 0, size: Infinity }, signal, reader);
  }

  readonly range = async (
    file: RemoteFile,
    { offset, size }: ByteRange,
    signal: AbortSignal,
    reader: ChunkReader,
  ): Promise<void> => {
    const { root, path } = this.#place(file);
    await this.#gate.run(async () => {
      const handle = await open(new Confinement().resolve(root, path), READ_FLAGS);
      try {
        if (!(await handle.stat()).isFile()) throw new Failure('retry', `${path} is not a regular file`);
        const chunks = handle.createReadStream({
          start: offset,
          end: offset + size - 1,
          autoClose: false,
          highWaterMark: CHUNK_BYTES,
          signal,
        });
        await reader(this.#gate.watch(chunks.on('error', () => {})));
      } finally {
        await handle.close();
      }
    }, signal);
  };

  readonly remove = async (file: RemoteFile, copy: string): Promise<void> => {
    const { root, path } = this.#place(file);
    if (!existsSync(path) || new Confinement().resolve(root, path) === (await realpath(copy))) return;
    // The source may have written a new version since the one that was announced.
    const [original, kept] = await Promise.all([
      this.#disk.hash({ root, path, algorithm: 'sha256' }),
      this.#disk.hash({ path: copy, algorithm: 'sha256' }),
    ]);
    const now = await this.#disk.inspect(await realpath(path));
    if (original.digest !== kept.digest || !now || !isSameState(original.entry, now))
      throw new Error(`${path} has changed since it was announced`);
    await rm(path, { force: true });
  };

  readonly list = async (folder: RemoteFile): Promise<Listed[]> => {
    const { root, path } = this.#place(folder);
    const names = await readdir(new Confinement().resolve(root, path));
    const entries = await Promise.all(names.map((name) => this.#disk.inspect(join(path, name))));
    return names.flatMap((name, index) => (entries[index] ? listed(name, entries[index]) : []));
  };

  readonly stat = async (file: RemoteFile): Promise<Listed | undefined> => {
    const { root, path } = this.#place(file);
    if (!existsSync(path)) return undefined;
    return listed(basename(path), entryOf(await stat(new Confinement().resolve(root, path))))[0];
  };

  #place({ baseUrl, relPath, retrievePath }: RemoteFile): { root: string; path: string } {
    const path = resolve(join(folderOf(baseUrl), retrievePath ?? relPath));
    const root = this.#roots.find((each) => isWithin(each, path));
    if (root === undefined)
      throw refusal(`${path} is not below the config's baseDir, so its file: URL is not read`);
    return { root, path };
  }
}
