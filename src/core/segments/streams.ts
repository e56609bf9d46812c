import { addAbortListener } from 'node:events';

export const MOST_STREAMS = 12;
const FEWEST_STREAMS = 2;
/** On a distant link each stream waits on its own window, so one more is opened for each such delay. */
const MS_A_STREAM = 5;
const DELAYS_HEARD = 16;
const ROUND_MS = 1000;
const WORTH_MORE = 1.15;
const NO_LOSS = 0.95;
const RESTING_ROUNDS = 5;

interface Waiter extends PromiseWithResolvers<void> {
  readonly rank: number;
}

/** The ranges that began and ended at one width. */
interface Round {
  readonly start: number;
  bytes: number;
  /** Their times, added up. */
  ms: number;
  ranges: number;
}

/** Told by a range's transfer how it goes. */
export interface Meter {
  /** How long the other side took to answer. */
  answered(ms: number): void;
  moved(bytes: number): void;
}

/**
 * Finds how many ranges to move at once on one link. More hide its delay; on a full link they only
 * make each range late for its next hop. It starts from the delay, then tries more and fewer in turn.
 */
export class Streams {
  width = FEWEST_STREAMS;
  readonly #now: () => number;
  #waiting: Waiter[] = [];
  #running = 0;
  #delays: number[] = [];
  #round: Round | undefined;
  /** What there was before the width that is being tried. */
  #trial: { readonly width: number; readonly rate: number } | undefined;
  #widens = true;
  #rest = 0;

  constructor(now = (): number => performance.now()) {
    this.#now = now;
  }

  /** The lowest `rank` goes first, so that a large file never waits for a huge one. */
  async run<Result>(
    rank: number,
    signal: AbortSignal,
    work: (meter: Meter) => Promise<Result>,
  ): Promise<Result> {
    signal.throwIfAborted();
    const waiter = { rank, ...Promise.withResolvers<void>() };
    this.#waiting.splice(this.#waiting.findLastIndex((each) => each.rank <= rank) + 1, 0, waiter);
    this.#admit();
    {
      using _ = addAbortListener(signal, () => {
        this.#waiting = this.#waiting.filter((each) => each !== waiter);
        waiter.reject(signal.reason);
      });
      await waiter.promise;
    }
    const began = this.#now();
    const round = (this.#round ??= { start: began, bytes: 0, ms: 0, ranges: 0 });
    let bytes = 0;
    try {
      return await work({ answered: (ms) => this.answered(ms), moved: (more) => (bytes += more) });
    } finally {
      this.#running--;
      round.bytes += bytes;
      round.ms += this.#now() - began;
      round.ranges++;
      this.#review(round);
      this.#admit();
    }
  }

  /** The least of the first few delays sets the width to start from. */
  answered(ms: number): void {
    if (this.#delays.length === DELAYS_HEARD || this.#delays.push(ms) < FEWEST_STREAMS) return;
    this.#setWidth(Math.round(Math.min(...this.#delays) / MS_A_STREAM));
    this.#round = this.#trial = undefined;
    this.#admit();
  }

  #admit(): void {
    for (; this.#running < this.width && this.#waiting.length > 0; this.#running++)
      this.#waiting.shift()?.resolve();
  }

  #review(round: Round): void {
    const now = this.#now();
    // Only a link that always has work shows what it can do.
    if (this.#waiting.length === 0) return void (this.#round = undefined);
    if (round !== this.#round || round.ranges < this.width || now - round.start < ROUND_MS) return;
    this.#round = undefined;
    // By whole ranges, since a new stream's first bytes only fill buffers, and would look like a gain.
    const rate = (this.width * round.bytes) / round.ms;
    const trial = this.#trial;
    this.#trial = undefined;
    if (trial && rate < trial.rate * (this.#widens ? WORTH_MORE : NO_LOSS))
      return this.#turnBack(trial.width);
    if (this.#rest-- > 0) return;
    const { width } = this;
    this.#setWidth(this.#widens ? Math.ceil(width * 1.5) : Math.floor(width / 1.5));
    if (this.width === width) this.#widens = !this.#widens;
    else this.#trial = { width, rate };
  }

  #turnBack(width: number): void {
    this.width = width;
    this.#widens = !this.#widens;
    this.#rest = RESTING_ROUNDS;
  }

  #setWidth(width: number): void {
    this.width = Math.max(FEWEST_STREAMS, Math.min(width, MOST_STREAMS));
  }
}
