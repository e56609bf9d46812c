import { randomInt } from 'node:crypto';
import type { SQLInputValue } from 'node:sqlite';
import type { JobSpec, SchedulerName } from '../config/job-line.ts';
import type { Ledger } from './ledger.ts';

export type JobState = 'pending' | 'held' | 'released' | 'unknown' | 'failed';

/** A request for a job. */
export interface NewJob {
  /** A digest of the client ID and its scope. Equal requests have equal ones. */
  readonly request: string;
  readonly clientId: string;
  /** For a file that was posted with a key: the request that it would have made with none. */
  readonly unkeyed?: string;
  readonly spec: JobSpec;
  readonly path: string;
  /** The file as it was when verified. */
  readonly stamp: string;
  /** `method,value`, if the file has a true checksum. */
  readonly checksum: string | null;
  /** The v03 announcements that asked for it, one a line. */
  readonly messages: string | null;
}

export interface JobRow extends NewJob {
  readonly id: number;
  /** Counts up with each rerun of the request. */
  readonly run: number;
  readonly engineId: string;
  readonly jobId: string | null;
  readonly state: JobState;
  /** Submissions that may have reached the scheduler. */
  readonly tries: number;
  readonly failures: number;
  readonly failingSince: number | null;
  readonly error: string | null;
}

/** The most jobs that may be active: on one scheduler, or on all. */
export interface Limit {
  readonly max: number;
  readonly scheduler?: SchedulerName;
}

export const ENGINE_ID = /^p[a-z\d]{14}$/;

const COLUMNS = `id, request, run, client_id AS clientId, engine_id AS engineId, job_id AS jobId, state, spec,
  path, stamp, checksum, messages, tries, failures, failing_since AS failingSince, error`;
const OPEN = "state IN ('pending', 'held')";
const TELL = 'untold = messages NOT NULL';

/** 72 random bits, in the longest name that every scheduler takes. */
function newEngineId(): string {
  const half = (): string =>
    randomInt(36 ** 7)
      .toString(36)
      .padStart(7, '0');
  return `p${half()}${half()}`;
}

/**
 * One flow's map of client ID, engine ID and job ID. Every change states what it expects of the row,
 * so one made on stale knowledge does nothing. Those that return a promise resolve once durable.
 */
export class JobRecords {
  readonly #ledger: Ledger;
  readonly #flow: number;

  constructor(ledger: Ledger, flow: number) {
    this.#ledger = ledger;
    this.#flow = flow;
  }

  get(id: number): JobRow | undefined {
    return this.#select('WHERE flow = ? AND id = ?', id)[0];
  }

  named(engineId: string): JobRow | undefined {
    return this.#select('WHERE flow = ? AND engine_id = ?', engineId)[0];
  }

  /** The request's latest run. */
  find(request: string): JobRow | undefined {
    return this.#select('WHERE flow = ? AND request = ? ORDER BY run DESC LIMIT 1', request)[0];
  }

  /** The request that a file with no key repeats: its own, or the one that it made with a key. */
  repeatedBy(request: string): JobRow | undefined {
    const keyed = 'SELECT request FROM jobs INDEXED BY jobs_unkeyed WHERE flow = ? AND unkeyed = ? LIMIT 1';
    const own = this.find(request);
    const other = own ? undefined : this.#ledger.get<{ request: string }>(keyed, this.#flow, request);
    return other ? this.find(other.request) : own;
  }

  /** Rows with a step to take now, oldest first: those that have a slot, or those that want one. */
  due(scheduler: SchedulerName, active: boolean, now: number, count: number, only?: number): JobRow[] {
    const where = `WHERE flow = ? AND scheduler = ? AND active = ? AND ${OPEN} AND due <= ?`;
    if (only !== undefined) return this.#select(`${where} AND id = ?`, scheduler, +active, now, only);
    return this.#select(`INDEXED BY jobs_open ${where} ORDER BY id LIMIT ?`, scheduler, +active, now, count);
  }

  /** Released jobs that have not been seen to end. */
  running(scheduler: SchedulerName): { id: number; engineId: string }[] {
    const sql = `SELECT id, engine_id AS engineId FROM jobs INDEXED BY jobs_active
      WHERE flow = ? AND scheduler = ? AND active AND state = 'released'`;
    return this.#ledger.all(sql, this.#flow, scheduler);
  }

  /** Whether any row has a step to take, now or later, or holds a slot. */
  hasWork(scheduler: SchedulerName): boolean {
    const sql = `SELECT 1 FROM jobs INDEXED BY jobs_open WHERE flow = ?1 AND scheduler = ?2 AND ${OPEN}
      UNION ALL SELECT 1 FROM jobs INDEXED BY jobs_active WHERE flow = ?1 AND scheduler = ?2 AND active LIMIT 1`;
    return this.#ledger.get(sql, this.#flow, scheduler) !== undefined;
  }

  /** Why some job waits for another try, if one does. */
  trouble(scheduler: SchedulerName): string | undefined {
    const sql = `SELECT error FROM jobs INDEXED BY jobs_troubled
      WHERE flow = ? AND scheduler = ? AND ${OPEN} AND error NOT NULL LIMIT 1`;
    return this.#ledger.get<{ error: string }>(sql, this.#flow, scheduler)?.error;
  }

  room({ max, scheduler }: Limit): number {
    if (max === Infinity) return max;
    const sql = `SELECT count(*) AS count FROM jobs INDEXED BY jobs_active
      WHERE flow = ? AND active AND scheduler = coalesce(?, scheduler)`;
    return max - (this.#ledger.get<{ count: number }>(sql, this.#flow, scheduler ?? null)?.count ?? 0);
  }

  /** Rows whose outcome the source has yet to be told. */
  untold(count: number): JobRow[] {
    return this.#select('INDEXED BY jobs_untold WHERE flow = ? AND untold LIMIT ?', count);
  }

  /** Writes within the caller's commit, unless the request has that run already. */
  insert({ request, unkeyed, clientId, spec, path, stamp, checksum, messages }: NewJob, run = 1): boolean {
    const sql = `INSERT INTO jobs
      (flow, request, unkeyed, run, client_id, engine_id, scheduler, spec, path, stamp, checksum, messages, created)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (flow, request, run) DO NOTHING`;
    const names = [this.#flow, request, unkeyed ?? null, run, clientId, newEngineId()];
    const details = [spec.scheduler, JSON.stringify(spec), path, stamp, checksum, messages, Date.now()];
    return this.#ledger.run(sql, ...names, ...details).changes > 0;
  }

  /** Writes within the caller's commit. A repeat of a request runs nothing, but is answered too. */
  ask(job: NewJob): void {
    const row = this.insert(job) || job.messages === null ? undefined : this.find(job.request);
    if (!row) return;
    const sql = `UPDATE jobs SET path = ?2, stamp = ?3, untold = NOT ${OPEN},
      messages = CASE WHEN instr(messages, ?1) THEN messages
        WHEN untold OR state NOT IN ('released', 'failed') THEN messages || char(10) || ?1 ELSE ?1 END
      WHERE id = ?4`;
    const { path, stamp } = job.path === row.path ? job : row;
    this.#ledger.run(sql, job.messages, path, stamp, row.id);
  }

  /** Takes a slot and notes a submission about to be made. False if another came first, or there is no room. */
  async claim({ id, tries }: JobRow, limit: Limit): Promise<boolean> {
    const sql = `UPDATE jobs SET tries = tries + 1, active = 1
      WHERE id = ? AND state = 'pending' AND tries = ? AND (active OR ?)`;
    let claimed = false;
    await this.#ledger.commit(() => {
      claimed = this.#ledger.run(sql, id, tries, +(this.room(limit) > 0)).changes > 0;
    });
    return claimed;
  }

  /** Undoes a claim whose submission surely made no job. */
  unclaim(id: number): Promise<boolean> {
    const change = "tries = tries - 1, active = tries > 1, state = 'pending', untold = 0";
    return this.#update(id, change, "state IN ('pending', 'unknown')");
  }

  /** The one write that chooses which job is the row's. */
  store(id: number, jobId: string, state: 'held' | 'released'): Promise<boolean> {
    const change = `job_id = ?, state = ?, active = 1, error = NULL, due = 0, ${TELL} AND ?`;
    return this.#update(id, change, "state IN ('pending', 'unknown')", jobId, state, +(state === 'released'));
  }

  /** `doubt` stays with the row until it is marked again. */
  markReleased(id: number, doubt: string | null): Promise<boolean> {
    const change = `state = 'released', error = ?, ${TELL}`;
    return this.#update(id, change, "(state = 'held' OR (state = 'released' AND error NOT NULL))", doubt);
  }

  /** Frees the job's slot. */
  markEnded(id: number): Promise<boolean> {
    return this.#update(id, 'active = 0', "state = 'released'");
  }

  /** Takes the row out of the protocol, if it is still as `row` says. */
  close(
    { id, state, tries }: JobRow,
    outcome: 'failed' | 'unknown' | 'released',
    reason: string | null,
  ): Promise<boolean> {
    const change = `state = ?, error = ?, active = 0, ${TELL}`;
    return this.#update(id, change, 'state = ? AND tries = ?', outcome, reason, state, tries);
  }

  postpone(id: number, error: string, now: number, due: number): Promise<boolean> {
    const change = 'error = ?, failures = failures + 1, failing_since = coalesce(failing_since, ?), due = ?';
    return this.#update(id, change, OPEN, error, now, due);
  }

  /** A restart often follows a repair, so nothing sits out its backoff. */
  makeAllDue(): Promise<void> {
    const sql = `UPDATE jobs INDEXED BY jobs_troubled SET due = 0 WHERE flow = ? AND ${OPEN} AND error NOT NULL`;
    return this.#ledger.commit(() => this.#ledger.run(sql, this.#flow));
  }

  markTold({ id, state, messages }: JobRow): Promise<boolean> {
    return this.#update(id, 'untold = 0', 'state = ? AND messages = ?', state, messages);
  }

  async #update(id: number, change: string, expected: string, ...values: SQLInputValue[]): Promise<boolean> {
    const sql = `UPDATE jobs SET ${change} WHERE ${expected} AND id = ?`;
    let changed = false;
    await this.#ledger.commit(() => (changed = this.#ledger.run(sql, ...values, id).changes > 0));
    return changed;
  }

  #select(rest: string, ...values: SQLInputValue[]): JobRow[] {
    return this.#ledger
      .all<Omit<JobRow, 'spec'> & { spec: string }>(
        `SELECT ${COLUMNS} FROM jobs ${rest}`,
        this.#flow,
        ...values,
      )
      .map((row) => ({ ...row, spec: JSON.parse(row.spec) as JobSpec }));
  }
}
