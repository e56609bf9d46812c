import { availableParallelism } from 'node:os';
import { pause, waitAtMost } from '../async/waiting.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import type { SchedulerName } from '../config/job-line.ts';
import { describe } from '../errors.ts';
import type { Services } from '../flow/context.ts';
import { JobRecords, type Limit } from '../ledger/jobs.ts';
import { type Lock, tryLock } from '../ledger/lock.ts';
import { fileFault } from './file-check.ts';
import { troubleNote } from './notes.ts';
import { environmentOf } from './request.ts';
import { openScheduler } from './schedulers.ts';
import { Submitter } from './submitter.ts';

// Other processes add rows, and tell nobody.
const POLL_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const STOP_GRACE_MS = 3000;
/** Gaps between surveys. They grow while nothing happens, since clusters resent being polled. */
const SURVEY_MS = { least: 1000, whileFull: 5000, most: 300_000 };
const LOCAL_SURVEY_MS = { least: 25, whileFull: 1000, most: 1000 };
const LOCAL_JOBS_LEAST = 4;

export interface DispatchSettings extends Pick<Services, 'stateDir' | 'ledger' | 'disk'> {
  readonly config: FlowConfig;
  /** The flow's number in the ledger. */
  readonly id: number;
  /** Called after each round, with what stands in the way, if anything does. */
  readonly onRound?: (trouble: string | undefined) => void;
  /** The one row that a command has come to submit. */
  readonly only?: number;
}

export function limitOf({ options }: FlowConfig, scheduler: SchedulerName): Limit {
  if (options.jobsMax > 0) return { max: options.jobsMax };
  // Nothing else queues local jobs.
  return {
    max: scheduler === 'local' ? Math.max(LOCAL_JOBS_LEAST, availableParallelism()) : Infinity,
    scheduler,
  };
}

/** Keeps one flow's jobs on one scheduler moving, for as long as it owns them. */
export class Dispatcher {
  readonly #name: SchedulerName;
  readonly #settings: DispatchSettings;
  readonly #records: JobRecords;
  readonly #limit: Limit;
  readonly #submitter: Submitter;
  readonly #stopping = new AbortController();
  readonly #killing = new AbortController();
  readonly #running: Promise<void>;
  #lock: Lock | undefined;
  #wake: (() => void) | undefined;
  #surveyedAt = -Infinity;
  #busyAt = performance.now();
  /** When a submission may last have been left on its way. */
  #doubtAt = performance.now();
  #trouble: string | undefined;

  constructor(name: SchedulerName, settings: DispatchSettings) {
    const { stateDir, ledger, disk, config, id } = settings;
    const { timeout, retry_ttl } = config.options;
    const commands = { timeoutMs: timeout, signal: this.#killing.signal, env: process.env };
    this.#name = name;
    this.#settings = settings;
    this.#records = new JobRecords(ledger, id);
    this.#limit = limitOf(config, name);
    this.#submitter = new Submitter({
      records: this.#records,
      name,
      scheduler: openScheduler(name, stateDir, commands),
      limit: this.#limit,
      retryMs: retry_ttl || Infinity,
      now: Date.now,
      environmentOf: (row) => environmentOf(config.name, row),
      fileFault: (row) => fileFault(disk, row),
    });
    this.#running = this.#run();
  }

  /** Says that there is a new row. */
  wake(): void {
    this.#wake?.();
  }

  /** Lets a quick command finish, and kills a slow one. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.wake();
    await waitAtMost(STOP_GRACE_MS, this.#running);
    this.#killing.abort();
    await waitAtMost(STOP_GRACE_MS, this.#running);
    this.#lock?.release();
    this.#lock = undefined;
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    for (let failures = 0; !signal.aborted;) {
      try {
        const moved = await this.#round();
        failures = 0;
        if (!moved) await this.#idle();
      } catch (error) {
        if (signal.aborted) return;
        this.#finishRound(describe(error));
        // No job is offered until a survey shows that the scheduler answers.
        this.#surveyedAt = -Infinity;
        await pause(Math.min(POLL_MS * 2 ** failures++, LONGEST_RETRY_MS), signal);
      }
    }
  }

  /** Resolves with whether there was anything to do. */
  async #round(): Promise<boolean> {
    const { stateDir, config, only } = this.#settings;
    if (!this.#lock) {
      this.#lock = tryLock(stateDir, `${config.name} jobs on ${this.#name}`);
      if (!this.#lock) return false;
      this.#trouble = troubleNote(this.#settings.ledger, this.#settings.id, this.#name).read() ?? undefined;
      await this.#records.makeAllDue();
    }
    if (performance.now() - this.#surveyedAt >= this.#surveyGap()) {
      await this.#submitter.survey();
      this.#surveyedAt = performance.now();
    }
    const rows = this.#stopping.signal.aborted ? [] : this.#submitter.next(only);
    const troubles = await Promise.all(rows.map((row) => this.#submitter.advance(row)));
    if (rows.length > 0) this.#busyAt = performance.now();
    if (troubles.some((trouble) => trouble !== undefined)) this.#doubtAt = performance.now();
    if (rows.length > 0 && troubles.every((trouble) => trouble !== undefined)) throw new Error(troubles[0]);
    this.#finishRound(this.#records.trouble(this.#name));
    return rows.length > 0;
  }

  #finishRound(trouble: string | undefined): void {
    const { ledger, id, onRound } = this.#settings;
    if (trouble !== this.#trouble) void troubleNote(ledger, id, this.#name).save(trouble ?? null);
    this.#trouble = trouble;
    onRound?.(trouble);
  }

  /** A survey is urgent only to free a slot, or to catch a late submission. */
  #surveyGap(): number {
    const isLocal = this.#name === 'local';
    const { least, whileFull, most } = isLocal ? LOCAL_SURVEY_MS : SURVEY_MS;
    const isFull = this.#records.room(this.#limit) <= 0;
    const quiet = performance.now() - (isFull || isLocal ? this.#busyAt : this.#doubtAt);
    return Math.min(Math.max(least, quiet / 4), isFull ? whileFull : most);
  }

  #idle(): Promise<void> {
    if (this.#stopping.signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.min(POLL_MS, this.#surveyGap()));
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
