import { setTimeout as sleep } from 'node:timers/promises';

/** A busy flow makes up for stalls this long, as between two segments. One that was idle gets no burst. */
const CATCH_UP_MS = 1000;
const SLICE_MS = 25;

/** Spreads bytes or messages over time, at no more than a given number a second. */
export class Pace {
  /** 0 is no limit. It may change at any time. */
  rate: number;
  readonly #stopping: AbortSignal;
  readonly #within: Pace | undefined;
  #freeAt = 0;
  #usedAt = -Infinity;
  /** The time that was charged since the flow was last idle. */
  #busyMs = 0;
  #line: Promise<unknown> = Promise.resolve();

  /** All that have a rate and are `within` the same pace also keep, together, to its rate. */
  constructor(rate: number, stopping: AbortSignal, within?: Pace) {
    this.#within = within;
    this.rate = rate;
    this.#stopping = stopping;
  }

  /**
   * Resolves, in the order of the calls, when that much may go. All who wait here share as much as one
   * stream gets. What is no longer wanted by its turn costs nothing.
   */
  admit(amount: number, isWanted: () => boolean = () => true): Promise<void> {
    const turn = this.#line.then(async () => {
      for (let left = amount; left > 0 && this.rate > 0 && isWanted();) left -= await this.#spend(left);
    });
    this.#line = turn.catch(() => {});
    return turn;
  }

  /** Passes chunks on in slices small enough for even a slow flow to show steady progress. */
  async *stream(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      for (let start = 0; start < chunk.length;) {
        const length = this.rate > 0 ? await this.#spend(chunk.length - start) : chunk.length - start;
        yield chunk.subarray(start, (start += length));
      }
    }
  }

  /** Waits for one slice of `wanted`, and resolves with its size. */
  async #spend(wanted: number): Promise<number> {
    this.#stopping.throwIfAborted();
    const within = this.#within?.rate ? this.#within : undefined;
    const rate = Math.min(this.rate, within?.rate ?? Infinity);
    const amount = Math.min(wanted, Math.ceil((rate * SLICE_MS) / 1000));
    const now = performance.now();
    const start = Math.max(this.#book(amount, now), within ? within.#book(amount, now) : 0);
    if (start - now >= 1) await sleep(start - now, undefined, { signal: this.#stopping });
    return amount;
  }

  /** Takes the next free stretch of time, and returns its start. */
  #book(amount: number, now: number): number {
    if (now - Math.max(this.#usedAt, this.#freeAt) > CATCH_UP_MS) this.#busyMs = 0;
    const start = Math.max(this.#freeAt, now - Math.min(SLICE_MS + this.#busyMs / 2, CATCH_UP_MS));
    const cost = (1000 * amount) / this.rate;
    this.#freeAt = start + cost;
    this.#busyMs += cost;
    this.#usedAt = now;
    return start;
  }
}
