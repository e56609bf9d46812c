import type { Disk } from '../disk/disk.ts';
import type { HashRequest } from '../disk/reading.ts';

const LONGEST_STEP = 32 * 2 ** 20;
let nextSeries = 0;

/** Hashes a file on another thread, from its start, as far as its writers have left no gap. */
export class TrailingHash implements AsyncDisposable {
  readonly #disk: Disk;
  readonly #request: HashRequest & { readonly series: number };
  readonly #rangeSize: number;
  /** The bytes written so far of each range that the hash has not passed. */
  readonly #written = new Map<number, number>();
  #hashed = 0;
  #following: Promise<void> | undefined;
  #failure: unknown;

  constructor(disk: Disk, request: HashRequest, rangeSize: number) {
    this.#disk = disk;
    this.#request = { ...request, series: nextSeries++ };
    this.#rangeSize = rangeSize;
    disk.warmForRanges();
  }

  wrote(index: number, bytes: number): void {
    this.#written.set(index, bytes);
    if (this.#ready() > 0) this.#following ??= this.#follow();
  }

  /** For when all has been written. */
  async digest(): Promise<string> {
    await this.#following;
    if (this.#failure) throw this.#failure;
    return (await this.#disk.hashRange({ ...this.#request, offset: 0, size: 0 })).digest;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#written.clear();
    this.#failure = undefined;
    await this.digest().catch(() => {});
  }

  #ready(): number {
    const written = this.#written.get(Math.floor(this.#hashed / this.#rangeSize)) ?? 0;
    return this.#failure ? 0 : Math.min(written - (this.#hashed % this.#rangeSize), LONGEST_STEP);
  }

  async #follow(): Promise<void> {
    for (let size = this.#ready(); size > 0; size = this.#ready()) {
      await this.#disk
        .hashRange({ ...this.#request, offset: this.#hashed, size })
        .catch((error: unknown) => (this.#failure = error));
      if ((this.#hashed += size) % this.#rangeSize === 0)
        this.#written.delete(this.#hashed / this.#rangeSize - 1);
    }
    this.#following = undefined;
  }
}
