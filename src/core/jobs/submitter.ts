import type { SchedulerName } from '../config/job-line.ts';
import { describe } from '../errors.ts';
import type { JobRecords, JobRow, Limit } from '../ledger/jobs.ts';
import { NotSubmitted, type Scheduler, type Sighting } from './scheduler.ts';

const AT_ONCE = 8;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 300_000;
// One failure before a long stop is no reason to give up after it.
const FEWEST_TRIES = 10;
const IN_DOUBT = 'it may have been submitted, but the scheduler does not show it; see "pitcher jobs resolve"';
const UNSEEN = 'the scheduler no longer showed it when its release was checked';

export interface SubmitterParts {
  readonly records: JobRecords;
  readonly name: SchedulerName;
  readonly scheduler: Scheduler;
  readonly limit: Limit;
  /** How long to keep offering a job to a scheduler that answers look-ups but does not take it. */
  readonly retryMs: number;
  readonly now: () => number;
  readonly environmentOf: (row: JobRow) => Record<string, string>;
  /** Why the row's file is not fit to start a job on, if it is not. */
  readonly fileFault: (row: JobRow) => Promise<string | undefined>;
}

/** PBS may spell one job's server in two ways, and our own job must never pass for a twin. */
function isStored({ id }: Sighting, { jobId }: JobRow): boolean {
  return id.split('.')[0] === jobId?.split('.')[0];
}

/**
 * At-most-once submission to one scheduler. It keeps nothing in memory, and may be killed at any point
 * or raced by another: a held job runs only once its ID is stored, and a row stores one ID for good.
 */
export class Submitter {
  readonly #parts: SubmitterParts;

  constructor(parts: SubmitterParts) {
    this.#parts = parts;
  }

  /** The rows to advance next. Given `only`, no other row gets a free slot. */
  next(only?: number): JobRow[] {
    const { records, name, limit, now } = this.#parts;
    const begun = records.due(name, true, now(), AT_ONCE);
    const room = Math.min(records.room(limit), AT_ONCE - begun.length);
    if (room <= 0) return begun;
    return [...begun, ...records.due(name, false, now(), room, only)];
  }

  /** Takes a row as far as it can go. Resolves with the cause if it has to wait for another try. */
  async advance(row: JobRow): Promise<string | undefined> {
    const { records, now } = this.#parts;
    try {
      const submitted = row.state === 'pending' ? await this.#obtain(row) : undefined;
      const stored = records.get(row.id);
      if (stored?.state === 'held') await this.#release(stored, submitted);
      else if (stored && submitted) await this.#cancelStrays(stored, [submitted]);
      return undefined;
    } catch (error) {
      const wait = Math.min(FIRST_RETRY_MS * 2 ** row.failures, LONGEST_RETRY_MS);
      await records.postpone(row.id, describe(error), now(), now() + wait);
      return describe(error);
    }
  }

  /** Frees the slots of jobs that have ended, and deals with submissions that landed late. */
  async survey(): Promise<void> {
    const { records, name, scheduler } = this.#parts;
    // Read first: a job released after the listing would seem to have ended.
    const running = records.running(name);
    const jobs = await scheduler.list();
    const alive = new Set(jobs.map((job) => job.name));
    const ended = running.filter(({ engineId }) => !alive.has(engineId));
    await Promise.all(
      ended.map(({ id, engineId }) => {
        const failure = scheduler.startFailure?.(engineId);
        const row = failure === undefined ? undefined : records.get(id);
        return row && failure ? records.close(row, 'failed', failure) : records.markEnded(id);
      }),
    );
    for (const job of jobs) {
      const row = records.named(job.name);
      if (row?.state === 'unknown') await records.store(row.id, job.id, 'released');
      // LSF can leave a new job out of its answers for a while.
      else if (row?.state === 'released' && row.error === UNSEEN && isStored(job, row))
        await this.#release(row, job);
      else if (row) await this.#cancelStrays(row, [job]);
    }
  }

  /** Gives the row a job ID, or closes it. Resolves with the held job, if it has just submitted one. */
  async #obtain(row: JobRow): Promise<Sighting | undefined> {
    const { records, scheduler, limit, retryMs, now, fileFault } = this.#parts;
    const { hold } = row.spec;
    // Without a hold there is one try, which is not to be spent on a scheduler that does not answer.
    const found = row.tries > 0 || !hold ? await scheduler.find(row.engineId) : [];
    // One that somebody released by hand must be the one that counts.
    const job = found.find(({ state }) => state !== 'held') ?? found[0];
    if (job) {
      await records.store(row.id, job.id, hold ? 'held' : 'released');
    } else if (row.tries > 0 && !hold) {
      // It may have run and been forgotten, or be on its way still.
      await records.close(row, 'unknown', IN_DOUBT);
    } else {
      const expired =
        row.failingSince !== null && row.failures >= FEWEST_TRIES && now() - row.failingSince > retryMs;
      const fault = expired ? `abandoned after ${row.failures} tries: ${row.error}` : await fileFault(row);
      if (fault !== undefined) await records.close(row, 'failed', fault);
      else if (await records.claim(row, limit)) return this.#submit({ ...row, tries: row.tries + 1 });
    }
    return undefined;
  }

  async #submit(row: JobRow): Promise<Sighting | undefined> {
    const { records, scheduler, environmentOf } = this.#parts;
    const { engineId: name, path, spec } = row;
    const { hold, options } = spec;
    let id: string;
    try {
      const command = [...spec.command, path];
      id = await scheduler.submit({
        name,
        command,
        environment: environmentOf(row),
        options,
        hold,
      });
    } catch (error) {
      if (!(error instanceof NotSubmitted)) throw error;
      if (error.policy === 'refuse' && (await records.close(row, 'failed', error.message))) return undefined;
      await records.unclaim(row.id);
      throw error;
    }
    await records.store(row.id, id, hold ? 'held' : 'released');
    return hold ? { id, name, state: 'held' } : undefined;
  }

  async #release(row: JobRow, submitted: Sighting | undefined): Promise<void> {
    const { records, scheduler, fileFault } = this.#parts;
    // Schedulers reuse IDs, so an old one is released only if it still has our name.
    const isFresh = submitted && isStored(submitted, row);
    const found = isFresh ? [submitted] : await scheduler.find(row.engineId);
    const own = found.filter((job) => isStored(job, row));
    const held = own.find(({ state }) => state === 'held');
    const fault = held && (await fileFault(row));
    if (fault === undefined) {
      if (held) await scheduler.release(held.id);
      await records.markReleased(row.id, own.length > 0 ? null : UNSEEN);
    } else {
      await records.close(row, 'failed', fault);
    }
    await this.#cancelStrays(records.get(row.id) ?? row, found);
  }

  /** Cancels the held jobs that the row can no longer release. */
  async #cancelStrays(row: JobRow, found: readonly Sighting[]): Promise<void> {
    for (const job of found) {
      const isStray = row.state === 'failed' || (row.jobId !== null && !isStored(job, row));
      // A held job does no harm, and the next survey tries again.
      if (row.spec.hold && job.state === 'held' && isStray)
        await this.#parts.scheduler.cancel(job.id).catch(() => {});
    }
  }
}
