import { InFlight } from '../../async/in-flight.ts';
import type { Disk } from '../../disk/disk.ts';
import { type Entry, isSameState } from '../../disk/entry.ts';

const ROUND = 1000;
const TICK_MS = 50;
const SHORTEST_RECHECK_MS = 250;
// File times come from a clock that ticks only every few milliseconds.
const CLOCK_SLACK_MS = 20;

/**
 * Why a file may be complete at once: a name event with no write after it, the same straight after a
 * temporary name went, or a folder that came whole.
 */
type Arrival = 'named' | 'renamed' | 'moved';

interface Candidate {
  /** An event told of it. Two writes within one tick of the clock can leave the same size and times. */
  readonly told: boolean;
  readonly arrival?: Arrival | undefined;
  /** Its state when the wait began, if known. */
  readonly entry?: Entry | undefined;
}

interface Waiting extends Candidate {
  readonly due: number;
}

type Files = Pick<Disk, 'inspect' | 'openForWriting'>;

export interface SettlingListener {
  /** Whether this state of the path has been dealt with already. */
  isKnown(path: string, entry: Entry | undefined): boolean;
  /** The path is complete, or gone. Resolving with false means to look again later. Never fails. */
  settled(path: string, entry: Entry | undefined, isStale: () => boolean): Promise<boolean>;
}

/** Decides when a changed path is complete: renamed into place, or quiet and open for writing nowhere. */
export class Settling {
  readonly inFlight = new InFlight();
  readonly #disk: Files;
  readonly #quietMs: number;
  readonly #listener: SettlingListener;
  /** In order of due time. */
  readonly #waiting = new Map<string, Waiting>();
  readonly #urgent = new Set<string>();
  readonly #busy = new Map<string, Candidate>();
  #timer: NodeJS.Timeout | undefined;
  #examining = false;
  #stopped = false;
  #trusting = true;

  constructor(disk: Files, quietMs: number, listener: SettlingListener) {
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

  /** An event starts the path's wait anew. */
  changed(path: string, arrival: Arrival | undefined): void {
    this.#wait(path, { told: true, arrival });
  }

  /** A scan found the path changed. It does not disturb a wait, unless it knows better than another scan. */
  found(path: string, entry: Entry | undefined, arrivedWhole: boolean): void {
    const earlier = this.#waiting.get(path) ?? this.#busy.get(path);
    if (earlier && (earlier.told || earlier.arrival || !arrivedWhole)) return;
    this.#wait(path, { told: false, arrival: arrivedWhole ? 'moved' : undefined, entry });
  }

  /** After lost events, the lack of a write proves nothing. That holds for the rest of this turn's events too. */
  distrustArrivals(): void {
    for (const path of this.#urgent) this.#wait(path, { told: true });
    this.#trusting = false;
    setImmediate(() => (this.#trusting = true));
  }

  stop(): void {
    this.#stopped = true;
    this.#waiting.clear();
    clearTimeout(this.#timer);
  }

  #wait(path: string, { told, arrival: claimed, entry }: Candidate, waitMs = this.#quietMs): void {
    if (this.#stopped) return;
    const arrival = this.#trusting ? claimed : undefined;
    this.#waiting.delete(path);
    this.#waiting.set(path, { told, arrival, entry, due: performance.now() + waitMs });
    if (!arrival) this.#urgent.delete(path);
    else if (this.#urgent.add(path).size === 1) setImmediate(this.#examineUrgent);
    this.#timer ??= setTimeout(() => void this.#examineDue(), TICK_MS);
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
      const mustRead = candidate.told && entry?.kind === 'file';
      if (this.#stopped || this.#waiting.has(path) || (!mustRead && this.#listener.isKnown(path, entry)))
        return this.#release(path);
      const verdict = urgent ? judgeArrival(candidate, entry) : this.#judgeQuiet(candidate, entry);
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
    this.#busy.set(path, candidate);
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
    if (this.#stopped || this.#waiting.has(path)) return this.#release(path);
    const settled = this.#listener.settled(path, entry, () => this.#waiting.has(path));
    this.inFlight.track(settled.then((done) => (done ? this.#release(path) : this.#again(path, undefined))));
  }

  /** Ends a look at the path. What arrived there meanwhile is looked at now. */
  #release(path: string): void {
    this.#busy.delete(path);
    const next = this.#waiting.get(path);
    if (next?.arrival) this.#wait(path, next);
  }

  #again(
    path: string,
    entry: Entry | undefined,
    waitMs = Math.max(this.#quietMs, SHORTEST_RECHECK_MS),
  ): void {
    if (!this.#waiting.has(path))
      this.#wait(path, { told: this.#busy.get(path)?.told ?? false, entry }, waitMs);
    this.#release(path);
  }
}

type Verdict = 'complete' | 'unless open' | 'unsettled';

/**
 * A file just created has its two times equal and a write event on its way. A renamed one has a later
 * change time, unless it was written within the same tick of the clock, which only Linux's clock allows.
 */
function judgeArrival({ arrival }: Candidate, entry: Entry | undefined): Verdict {
  if (!entry) return 'unsettled';
  if (entry.kind !== 'file') return 'complete';
  if (arrival === 'renamed') return 'complete';
  if (arrival === 'moved') return 'unless open';
  if (entry.ctime > entry.mtime) return 'complete';
  if (process.platform !== 'linux' || entry.size === 0) return 'unsettled';
  // A write shows its bytes before its event comes.
  return 'unless open';
}
