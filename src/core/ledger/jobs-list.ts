import type { SchedulerName } from '../config/job-line.ts';
import type { JobState } from './jobs.ts';
import type { Ledger } from './ledger.ts';

export interface ListedJob {
  readonly clientId: string;
  readonly engineId: string;
  readonly jobId: string | null;
  readonly state: JobState;
  readonly path: string;
  readonly flow: string;
  readonly scheduler: SchedulerName;
  readonly run: number;
  readonly created: string;
  readonly error: string | null;
}

export interface JobFilter {
  readonly flow?: string | undefined;
  readonly state?: string | undefined;
  /** A client ID, an engine ID or a job ID. */
  readonly id?: string | undefined;
}

/** The jobs of every flow, oldest first. */
export function listJobs(ledger: Ledger, { flow, state, id }: JobFilter = {}): ListedJob[] {
  const sql = `
    SELECT client_id AS clientId, engine_id AS engineId, job_id AS jobId, state, path, name AS flow, scheduler,
      run, strftime('%Y-%m-%dT%H:%M:%fZ', created / 1000.0, 'unixepoch') AS created, error
    FROM jobs JOIN flows ON flows.id = flow
    WHERE name = coalesce(?1, name) AND state = coalesce(?2, state)
      AND (?3 IS NULL OR ?3 IN (client_id, engine_id, job_id))
    ORDER BY jobs.id`;
  return ledger.all(sql, flow ?? null, state ?? null, id ?? null);
}

/** Whether a flow has jobs to submit or to report, whatever its config now says. */
export function hasOpenJobs(ledger: Ledger, flow: number): boolean {
  const sql = `SELECT 1 FROM jobs INDEXED BY jobs_open WHERE flow = ?1 AND state IN ('pending', 'held')
    UNION ALL SELECT 1 FROM jobs INDEXED BY jobs_untold WHERE flow = ?1 AND untold LIMIT 1`;
  return ledger.get(sql, flow) !== undefined;
}
