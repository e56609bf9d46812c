import { InFlight } from '../../async/in-flight.ts';
import type { Disk } from '../../disk/disk.ts';
import { type Entry, isSameState } from '../../disk/entry.ts';

const ROUND = 1000;
const TICK_MS = 50;
const SHORTEST_RECHECK_MS = 250;
const ONE_WRITE_BYTES = 64 * 1024;
const LONE_ROUND = 8;
// File times come from a clock that ticks only every few milliseconds.
const CLOCK_SLACK_MS = 20;

/** Why a file may be complete at once: a name event with no write after it, or a folder that came whole. */
type Arrival = 'named' | 'moved';

interface Candidate {
  readonly due: number;
  readonly arrival: Arrival | undefined;
  /** Its state when the wait began, if known. */
  readonly entry: Entry | undefined;
}

export interface SettlingListener {
  /** Whether this state of the path has been dealt with already. */
  isKnown(path: string, entry: Entry | undefined): boolean;
  /** The path is complete, or gone. Resolving with false means to look again later. Never fails. */
  settled(path: string, entry: Entry | undefined, isStale: () => boolean): Promise<boolean>;
}

/** Decides when a changed path is complete: renamed into place, or quiet and open for writing nowhere. */
export class Settling {
  readonly inFlight = new InFlight();
  readonly #disk: Disk;
  readonly #quietMs: number;
  readonly #listener: SettlingListener;
  /** In order of due time. */
  readonly #waiting = new Map<string, Candidate>();
  readonly #urgent = new Set<string>();
  readonly #busy = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #examining = false;
  #stopped = false;

  constructor(disk: Disk, quietMs: number, listener: SettlingListener) {
    this.#disk = disk;
    this.#quietMs = quietMs;
    this.#listener = listener;
  }

  get size(): number {
    return this.#waiting.size;
  }

  has(path: string): boolean {
    return this.#waiting.has(path) || this.#busy.has(path);
  }

  /** Starts the path's wait anew. */
  touch(path: string, arrival?: Arrival, entry?: Entry, waitMs = this.#quietMs): void {
    if (this.#stopped) return;
    this.#waiting.delete(path);
    this.#waiting.set(path, { due: performance.now() + waitMs, arrival, entry });
    if (!arrival) this.#urgent.delete(path);
    else if (this.#urgent.add(path).size === 1) setImmediate(this.#examineUrgent);
    this.#timer ??= setTimeout(() => void this.#examineDue(), TICK_MS);
  }

  /** After lost events, the lack of a write proves nothing. */
  distrustArrivals(): void {
    this.#urgent.clear();
  }

  stop(): void {
    this.#stopped = true;
    this.#waiting.clear();
    clearTimeout(this.#timer);
  }

  readonly #examineUrgent = (): void => {
    const paths = [...this.#urgent].slice(0, ROUND);
    for (const path of paths) this.#urgent.delete(path);
    if (this.#urgent.size > 0) void this.inFlight.atMost(ROUND).then(() => setImmediate(this.#examineUrgent));
    this.inFlight.track(this.#examine(paths, true));
  };

  async #examineDue(): Promise<void> {
    if (this.#examining) return;
    this.#examining = true;
    const started = performance.now();
    const paths: string[] = [];
    for (const [path, { due }] of this.#waiting) {
      if (due > started || paths.length === ROUND) break;
      paths.push(path);
    }
    await this.#examine(paths, false);
    // Looking for writers can be slow on a busy host, so it gets a bounded share of the time.
    const rest = paths.length === ROUND ? 0 : Math.max(TICK_MS, 4 * (performance.now() - started));
    await this.inFlight.atMost(ROUND);
    this.#examining = false;
    this.#timer = this.#waiting.size > 0 ? setTimeout(() => void this.#examineDue(), rest) : undefined;
  }

  async #examine(paths: string[], urgent: boolean): Promise<void> {
    const taken = paths.flatMap((path) => this.#take(path) ?? []);
    const entries = await Promise.allSettled(taken.map(({ path }) => this.#disk.inspect(path)));
    const doubtful: [string, Entry][] = [];
    taken.forEach(({ path, candidate }, index) => {
      const result = entries[index];
      if (result?.status !== 'fulfilled') return this.#again(path, undefined);
      const entry = result.value;
      if (this.#stopped || this.#waiting.has(path) || this.#listener.isKnown(path, entry))
        return this.#busy.delete(path);
      const verdict = urgent
        ? judgeArrival(candidate, entry, taken.length)
        : this.#judgeQuiet(candidate, entry);
      if (verdict === 'unsettled') return this.#again(path, entry, urgent ? this.#quietMs : undefined);
      return verdict === 'unless open' && entry ? doubtful.push([path, entry]) : this.#hand(path, entry);
    });
    const open = await this.#disk.openForWriting(doubtful.map(([path]) => path)).catch(() => undefined);
    for (const [path, entry] of doubtful) {
      if (open?.has(path) === false) this.#hand(path, entry);
      else this.#again(path, entry);
    }
  }

  #take(path: string): { path: string; candidate: Candidate } | undefined {
    const candidate = this.#waiting.get(path);
    if (!candidate) return undefined;
    if (this.#busy.has(path)) {
      // It is looked at as soon as the earlier look is over.
      this.#waiting.delete(path);
      this.#waiting.set(path, { ...candidate, due: performance.now() + TICK_MS });
      return undefined;
    }
    this.#waiting.delete(path);
    this.#busy.add(path);
    return { path, candidate };
  }

  #judgeQuiet({ entry: before }: Candidate, entry: Entry | undefined): Verdict {
    if (entry?.kind !== 'file') return 'complete';
    // Writers on other hosts raise no events, so the file's own times must agree.
    const quiet = before
      ? isSameState(before, entry)
      : Date.now() - entry.ctime >= this.#quietMs - CLOCK_SLACK_MS;
    return quiet ? 'unless open' : 'unsettled';
  }

  #hand(path: string, entry: Entry | undefined): void {
    if (this.#stopped) return;
    const settled = this.#listener.settled(path, entry, () => this.#waiting.has(path));
    this.inFlight.track(
      settled.then((done) => {
        if (!done) return this.#again(path, undefined);
        this.#busy.delete(path);
        const arrival = this.#waiting.get(path)?.arrival;
        if (arrival) this.touch(path, arrival);
      }),
    );
  }

  #again(
    path: string,
    entry: Entry | undefined,
    waitMs = Math.max(this.#quietMs, SHORTEST_RECHECK_MS),
  ): void {
    this.#busy.delete(path);
    if (!this.#waiting.has(path)) this.touch(path, undefined, entry, waitMs);
  }
}

type Verdict = 'complete' | 'unless open' | 'unsettled';

/**
 * A file just created has its two times equal and a write event on its way. A renamed one has a later
 * change time, unless it was written within the same tick of the clock, which only Linux's clock allows.
 */
function judgeArrival({ arrival }: Candidate, entry: Entry | undefined, round: number): Verdict {
  if (!entry) return 'unsettled';
  if (entry.kind !== 'file') return 'complete';
  if (arrival === 'moved') return 'unless open';
  if (entry.ctime > entry.mtime) return 'complete';
  if (process.platform !== 'linux' || entry.size === 0) return 'unsettled';
  // A long write shows bytes before its event comes.
  return entry.size <= ONE_WRITE_BYTES && round <= LONE_ROUND ? 'complete' : 'unless open';
}
