import type { Action, Target } from './change.ts';
import type { Entry } from './entry.ts';
import type { HashedRange, RangeRequest } from './ranges.ts';
import type { Hashed, HashRequest, Place } from './reading.ts';
import { DiskThread } from './thread.ts';

/**
 * File work, done in batches on one thread. Plain system calls there cost a fraction of Node's
 * asynchronous ones, and a slow disk does not stall the buses.
 */
export class Disk {
  readonly #thread = new DiskThread();
  /** Ranges of large files get a thread of their own, so that small files never wait for them. */
  readonly #bulk = new DiskThread();
  readonly #inspect = this.#thread.queue('inspect', 4, 500);
  readonly #readSmall = this.#thread.queue('readSmall', 4, 256);
  readonly #hashSmall = this.#thread.queue('hashSmall', 3, 128);
  readonly #hashLarge = this.#thread.queue('hashLarge', 8, 1);
  readonly #hashRange = this.#bulk.queue('hashRange', 2, 1);
  readonly #commit = this.#thread.queue('commit', 2, 500);
  readonly #openForWriting = this.#thread.queue('openForWriting', 1, 1);

  /** Starts the thread now, so that the first file does not wait for it. */
  warm(): void {
    this.#thread.warm();
  }

  warmForRanges(): void {
    this.#bulk.warm();
  }

  /** Does not follow a link. */
  inspect(path: string): Promise<Entry | undefined> {
    return this.#inspect.add(path);
  }

  /** Resolves with nothing if the file is not small. A missing file fails with code 404. */
  readSmall(place: Place): Promise<Uint8Array | undefined> {
    return this.#readSmall.add(place);
  }

  /** Fails if the file changes meanwhile. */
  async hash(request: HashRequest): Promise<Hashed> {
    return (await this.#hashSmall.add(request)) ?? this.#hashLarge.add(request);
  }

  hashRange(request: RangeRequest): Promise<HashedRange> {
    return this.#hashRange.add(request);
  }

  /** Resolves once the change is durable, with the stamp of what is now at the path. */
  commit(target: Target, action: Action): Promise<string | undefined> {
    return this.#commit.add({ target, action });
  }

  async openForWriting(paths: readonly string[]): Promise<Set<string>> {
    return new Set(paths.length > 0 ? await this.#openForWriting.add(paths) : []);
  }

  async close(): Promise<void> {
    await Promise.all([this.#thread.close(), this.#bulk.close()]);
  }
}
