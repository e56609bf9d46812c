import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isMarkedAsUntransferable } from 'node:worker_threads';
import { Batcher } from '../async/batcher.ts';
import { type ByteRange, tooLong, wrongBytes } from '../transport/transport.ts';
import type { Attributes, Target } from './change.ts';
import type { Disk } from './disk.ts';
import { syncFolders } from './syncing.ts';
import { TEMPORARY_FLAGS, temporaryMode } from './temporary.ts';

const WRITE_BYTES = 2 * 2 ** 20;

export interface WriteWatcher {
  /** Told of each chunk as it comes. */
  came(bytes: number): void;
  /** Told how much of the range is in the file. */
  readonly wrote?: ((bytes: number) => void) | undefined;
}

/** A sparse file that is filled range by range. Only `create` makes it, so one that was removed is noticed. */
export class PartialFile {
  readonly path: string;
  // One at a time, since each takes up a thread that small files need too.
  readonly #syncs = new Batcher<undefined, undefined>(
    { concurrency: 1, items: Infinity },
    async (waiting) => {
      await using file = await this.#open();
      await file.datasync();
      return waiting;
    },
  );

  constructor(path: string) {
    this.path = path;
  }

  /** Starts it anew, empty. */
  async create(disk: Disk, target: Target, attributes: Attributes): Promise<void> {
    await disk.commit({ ...target, temporary: this.path }, { kind: 'prepare' });
    await (await open(this.path, TEMPORARY_FLAGS, temporaryMode(attributes))).close();
    const error = await syncFolders([dirname(this.path)]);
    if (error) throw error;
  }

  /** Fails unless exactly that many bytes come. None is ever written outside the range. The chunks are used up. */
  async write(range: ByteRange, chunks: AsyncIterable<Uint8Array>, watcher: WriteWatcher): Promise<void> {
    await using file = await this.#open();
    let [parts, came, sent]: [Uint8Array[], number, number] = [[], 0, 0];
    let writing = Promise.resolve();
    const flush = async (): Promise<void> => {
      await writing;
      const upTo = came;
      writing = writeAll(file, parts, range.offset + sent).then(() => watcher.wrote?.(upTo));
      writing.catch(() => {});
      [parts, sent] = [[], upTo];
    };
    try {
      for await (const chunk of chunks) {
        if ((came += chunk.length) > range.size) throw tooLong(range.size);
        parts.push(chunk);
        watcher.came(chunk.length);
        if (came - sent >= WRITE_BYTES) await flush();
      }
      if (came < range.size) throw wrongBytes(`wrong size: ${came} bytes came, ${range.size} were announced`);
      await flush();
    } finally {
      await writing;
    }
  }

  /** Makes all that has been written durable. */
  sync(): Promise<void> {
    return this.#syncs.add(undefined);
  }

  #open(): Promise<FileHandle> {
    return open(this.path, constants.O_WRONLY | constants.O_NOFOLLOW);
  }
}

async function writeAll(file: FileHandle, parts: Uint8Array[], position: number): Promise<void> {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  if (length === 0) return;
  const { bytesWritten } = await file.writev(parts, position);
  // A disk that fills takes a part, and names the cause only at the next write.
  if (bytesWritten < length)
    await writeAll(file, [Buffer.concat(parts).subarray(bytesWritten)], position + bytesWritten);
  parts.forEach(free);
}

/** Left to the collector, chunks cost a full collection every few dozen megabytes: a fifth of all the work. */
function free({ buffer, byteLength }: Uint8Array): void {
  if (byteLength === buffer.byteLength && buffer instanceof ArrayBuffer && !isMarkedAsUntransferable(buffer))
    buffer.transfer(0);
}
