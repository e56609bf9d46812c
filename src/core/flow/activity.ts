import type { Options } from '../config/options.ts';
import type { Log, LogLevel } from '../log.ts';

/** Files since the flow started. */
export interface Counts {
  delivered: number;
  announced: number;
  /** Filtered out, duplicated, superseded or already in place. */
  skipped: number;
  failed: number;
}

const LINES_A_SECOND = 20;
const PER_FILE_EVENTS = ['after_accept', 'after_work', 'after_post', 'post'];

/** Counts and logs what happens to files. In a flood it sums up, unless `logEvents` asks for each file. */
export class Activity {
  readonly counts: Counts = { delivered: 0, announced: 0, skipped: 0, failed: 0 };
  lastError: string | undefined;
  readonly #log: Log;
  readonly #everyFile: boolean;
  readonly #successes: boolean;
  readonly #skips: boolean;
  readonly #lines = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(log: Log, { logEvents, logReject, sleep }: Options) {
    this.#log = log;
    this.#everyFile = log.debugging || PER_FILE_EVENTS.some((event) => logEvents.has(event));
    // A single pass ends with a summary instead.
    this.#successes = this.#everyFile || sleep >= 0;
    this.#skips = log.debugging || logReject || logEvents.has('reject') || logEvents.has('nodupe');
  }

  done(what: 'delivered' | 'announced', path: string): void {
    this.counts[what]++;
    if (this.#successes) this.#line('info', what, path);
  }

  skipped(path: string, why: string): void {
    this.counts.skipped++;
    if (this.#skips) this.#log.info(`skipped ${path}: ${why}`);
  }

  /** The first failure of a file that will be tried again. */
  deferred(path: string, cause: string): void {
    this.lastError = `${path}: ${cause}`;
    this.#line('warning', 'will retry', this.lastError);
  }

  failed(path: string, cause: string): void {
    this.counts.failed++;
    this.lastError = `${path}: ${cause}`;
    this.#log.error(this.lastError);
  }

  readonly flush = (): void => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const [verb, count] of this.#lines) {
      if (count > LINES_A_SECOND) this.#log.info(`${verb} ${count - LINES_A_SECOND} more files`);
    }
    this.#lines.clear();
  };

  #line(level: LogLevel, verb: string, text: string): void {
    const count = this.#everyFile ? 0 : (this.#lines.get(verb) ?? 0) + 1;
    this.#lines.set(verb, count);
    this.#timer ??= setTimeout(this.flush, 1000).unref();
    if (count <= LINES_A_SECOND) this.#log.write(level, `${verb} ${text}`);
  }
}
