import { jobsOf } from '../config/flow-config.ts';
import { type JobSpec, type SchedulerName, SCHEDULERS } from '../config/job-line.ts';
import type { FlowContext } from '../flow/context.ts';
import { JobRecords, type JobRow } from '../ledger/jobs.ts';
import type { Announcement } from '../message/announcement.ts';
import { REPORT, type Reporter } from '../tracking/report.ts';
import { Dispatcher } from './dispatcher.ts';
import { rememberConfig } from './notes.ts';
import { messagesOf, requestOf } from './request.ts';

const TELL_AT_ONCE = 500;

function verdict({ state, spec, jobId, error }: JobRow): [code: number, text: string] {
  if (state === 'released')
    return [
      REPORT.jobStarted,
      `${spec.scheduler} job ${jobId ?? 'of unknown ID'}${error === null ? '' : ` (${error})`}`,
    ];
  return [REPORT.jobFailed, `${spec.scheduler} job ${state}: ${error}`];
}

/** A flow's jobs. Deliveries only write rows here, so they never wait for a scheduler. */
export class JobStage {
  readonly #context: FlowContext;
  readonly #reporter: Reporter | undefined;
  readonly #records: JobRecords;
  readonly #dispatchers = new Map<SchedulerName, Dispatcher>();
  #telling = false;

  constructor(context: FlowContext, reporter: Reporter | undefined) {
    const { ledger, id, config, conditions } = context;
    this.#context = context;
    this.#reporter = reporter;
    this.#records = new JobRecords(ledger, id);
    rememberConfig(ledger, id, config);
    const named = new Set(jobsOf(config).map((job) => job.scheduler));
    // Rows keep the job that they were made with, whatever the config has become.
    for (const name of SCHEDULERS.filter((each) => named.has(each) || this.#records.hasWork(each))) {
      const onRound = (trouble: string | undefined): void => {
        if (trouble === undefined) conditions.clear(`${name} jobs`);
        else conditions.set(`${name} jobs`, 'held', trouble);
        this.#tell();
      };
      this.#dispatchers.set(name, new Dispatcher(name, { ...context, onRound }));
    }
    this.#tell();
  }

  /** Records the job of a file that is in place, within the current commit group. */
  add(spec: JobSpec, message: Announcement, path: string, stamp: string): void {
    const { ledger, config, log } = this.#context;
    const job = requestOf(config.name, spec, message, path, stamp);
    const earlier = this.#records.repeatedBy(job.request);
    if (earlier && earlier.checksum !== job.checksum) {
      const reason = `no job: the key ${job.clientId} was used for other content`;
      log.error(`${path}: ${reason}`);
      return this.#reporter?.report(message, REPORT.jobFailed, reason);
    }
    ledger
      .commit(() => this.#records.ask({ ...job, request: earlier?.request ?? job.request }))
      .then(
        () => this.#dispatchers.get(spec.scheduler)?.wake(),
        () => {},
      );
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#dispatchers.values()].map((dispatcher) => dispatcher.stop()));
  }

  /** Outcomes are told from the ledger, since a command may have brought them about. */
  #tell(): void {
    if (this.#telling) return;
    const rows = this.#records.untold(TELL_AT_ONCE);
    if (rows.length === 0) return;
    this.#telling = true;
    const told = rows.map((row) => {
      const [code, text] = verdict(row);
      this.#context.log.write(code === REPORT.jobStarted ? 'info' : 'error', `${row.path}: ${text}`);
      for (const message of messagesOf(row)) this.#reporter?.report(message, code, text);
      return this.#records.markTold(row);
    });
    void Promise.allSettled(told).then(() => (this.#telling = false));
  }
}
