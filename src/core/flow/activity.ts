import type { Options } from '../config/options.ts';
import type { Log, LogLevel } from '../log.ts';
import type { Announcement } from '../message/announcement.ts';
import { parseTime } from '../message/time.ts';
import { Transfers } from './transfers.ts';

/** Files since the flow started. */
export interface Counts {
  delivered: number;
  announced: number;
  /** Filtered out, duplicated, superseded or already in place. */
  skipped: number;
  failed: number;
  /** Of the files delivered; in a flow that downloads nothing, of those announced. */
  bytes: number;
}

export interface Rates {
  readonly filesPerSecond: number;
  readonly bytesPerSecond: number;
  /** How old the latest file's announcement was when the flow was done with it. */
  readonly lagSeconds: number | undefined;
}

interface Sample {
  readonly at: number;
  readonly files: number;
  readonly bytes: number;
}

const RATE_MS = 10_000;
const LINES_A_SECOND = 20;
const PER_FILE_EVENTS = ['after_accept', 'after_work', 'after_post', 'post'];

/** Counts and logs what happens to files. In a flood it sums up, unless `logEvents` asks for each file. */
export class Activity {
  readonly counts: Counts = { delivered: 0, announced: 0, skipped: 0, failed: 0, bytes: 0 };
  readonly transfers = new Transfers();
  lastError: string | undefined;
  onDelivered: ((message: Announcement, path: string) => void) | undefined;
  /** Such as `lagging`: the thresholds of its config that the flow is past. */
  concerns: readonly string[] = [];
  readonly #log: Log;
  readonly #everyFile: boolean;
  readonly #successes: boolean;
  readonly #skips: boolean;
  readonly #lines = new Map<string, number>();
  readonly #downloads: boolean;
  #samples: Sample[] = [];
  #latest: { at: number; pubTime: string } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(log: Log, { logEvents, logReject, sleep, download }: Options) {
    this.#downloads = download;
    this.#log = log;
    this.#everyFile = log.debugging || PER_FILE_EVENTS.some((event) => logEvents.has(event));
    // A single pass ends with a summary instead.
    this.#successes = this.#everyFile || sleep >= 0;
    this.#skips = log.debugging || logReject || logEvents.has('reject') || logEvents.has('nodupe');
  }

  delivered(message: Announcement, path: string): void {
    this.counts.bytes += message.size ?? 0;
    this.#done('delivered', message, path);
    this.onDelivered?.(message, path);
  }

  /** Counts a file that this flow brought, and that another stores and logs. */
  brought(message: Announcement): void {
    this.counts.bytes += message.size ?? 0;
    this.#count('delivered', message);
  }

  announced(message: Announcement): void {
    if (!this.#downloads) this.counts.bytes += message.size ?? 0;
    this.#done('announced', message, message.relPath);
  }

  /** Over the last few seconds. */
  rates(): Rates {
    const now = performance.now();
    const [then = this.#sample(now)] = this.#samples.filter(({ at }) => now - at <= RATE_MS);
    const seconds = Math.max(now - then.at, 1000) / 1000;
    const { files, bytes } = this.#sample(now);
    return {
      filesPerSecond: (files - then.files) / seconds,
      bytesPerSecond: (bytes - then.bytes) / seconds,
      lagSeconds: this.#latest && Math.max(0, this.#latest.at - parseTime(this.#latest.pubTime)) / 1000,
    };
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

  #done(what: 'delivered' | 'announced', message: Announcement, path: string): void {
    this.#count(what, message);
    if (this.#successes) this.#line('info', what, path);
  }

  #count(what: 'delivered' | 'announced', { pubTime }: Announcement): void {
    const now = performance.now();
    if (now - (this.#samples.at(-1)?.at ?? -Infinity) >= 1000) {
      this.#samples = [...this.#samples.filter(({ at }) => now - at <= RATE_MS), this.#sample(now)];
    }
    this.counts[what]++;
    this.#latest = { at: Date.now(), pubTime };
  }

  #sample(at: number): Sample {
    const { delivered, announced, bytes } = this.counts;
    return { at, files: this.#downloads ? delivered : announced, bytes };
  }

  #line(level: LogLevel, verb: string, text: string): void {
    const count = this.#everyFile ? 0 : (this.#lines.get(verb) ?? 0) + 1;
    this.#lines.set(verb, count);
    this.#timer ??= setTimeout(this.flush, 1000).unref();
    if (count <= LINES_A_SECOND) this.#log.write(level, `${verb} ${text}`);
  }
}
