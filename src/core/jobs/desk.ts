import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pause } from '../async/waiting.ts';
import { type FlowConfig, jobsOf } from '../config/flow-config.ts';
import type { JobSpec } from '../config/job-line.ts';
import { stampOf } from '../disk/entry.ts';
import { Failure, refusal } from '../errors.ts';
import type { Services } from '../flow/context.ts';
import { flowId } from '../ledger/flows.ts';
import { JobRecords, type JobRow } from '../ledger/jobs.ts';
import { RuleList } from '../placement/rule-list.ts';
import { Dispatcher, limitOf } from './dispatcher.ts';
import { fileFault } from './file-check.ts';
import { rememberConfig, troubleNote } from './notes.ts';
import { namesOfKey } from './request.ts';
import type { Sighting } from './scheduler.ts';
import { openScheduler } from './schedulers.ts';

const POLL_MS = 10;
const PATIENCE_MS = 15_000;

/** What a user says of a job in doubt: it ran, perhaps with this ID; it did not; or it no longer matters. */
export type Resolution = { readonly ran: string | true } | 'not run' | 'drop';

function specFor(config: FlowConfig, path: string): JobSpec {
  const jobs = jobsOf(config);
  const [first] = jobs;
  if (!first) throw refusal(`${config.name} has no job line`);
  if (jobs.every((job) => JSON.stringify(job) === JSON.stringify(first))) return first;
  const rule = new RuleList(config.rules).find(`file://${path.replaceAll('\\', '/')}`)?.rule;
  const job = rule ? rule.accept && rule.job : config.options.acceptUnmatched && config.unmatched.job;
  if (!job) throw refusal(`${config.name} has several jobs, and its accept lines give none to ${path}`);
  return job;
}

/** What users ask of one flow's jobs. Each works beside the running flow, or without it. */
export class JobDesk {
  readonly #services: Services;
  readonly #config: FlowConfig;
  readonly #signal: AbortSignal;
  readonly #id: number;
  readonly #records: JobRecords;

  constructor(services: Services, config: FlowConfig, signal: AbortSignal) {
    const { ledger } = services;
    if (config.options.dry_run) throw refusal(`${config.name} has dry_run on, so it submits no jobs`);
    this.#services = services;
    this.#config = config;
    this.#signal = signal;
    this.#id = ledger.transaction(() => flowId(ledger, config.name));
    this.#records = new JobRecords(ledger, this.#id);
  }

  /** Resolves with the key's job once it is released. Any number of calls make one job. */
  async submit(key: string, file: string): Promise<JobRow> {
    const { ledger, disk } = this.#services;
    const path = resolve(file);
    const spec = specFor(this.#config, path);
    const names = namesOfKey(key);
    // A job may remove its file, and a repeat must still get its answer.
    const hashed = existsSync(path) ? await disk.hash({ path, algorithm: 'sha256' }) : undefined;
    const checksum = hashed && `sha256,${hashed.digest}`;
    if (hashed && checksum) {
      const job = { ...names, spec, path, stamp: stampOf(hashed.entry), checksum, messages: null };
      rememberConfig(ledger, this.#id, this.#config);
      await ledger.commit(() => this.#records.ask(job));
    }
    const row = this.#records.find(names.request);
    if (!row) throw refusal(`there is no file ${path}`, 404);
    if (row.path !== path) throw refusal(`the key ${key} was used for another file, ${row.path}`, 409);
    if (checksum && checksum !== row.checksum)
      throw refusal(`${path} has changed since it was submitted with the key ${key}`, 409);
    return this.#see(row);
  }

  /** Runs a job once more, under a new engine ID. */
  async rerun(engineId: string): Promise<JobRow> {
    const row = this.#named(engineId);
    const latest = this.#records.find(row.request) ?? row;
    if (latest.state === 'unknown')
      throw refusal(`job ${latest.engineId} may have run; settle that with "pitcher jobs resolve"`);
    if (latest.state === 'pending' || latest.state === 'held')
      throw refusal(`job ${latest.engineId} has yet to start`);
    if ((await this.#lookUp(latest)).some(({ state }) => state === 'active'))
      throw refusal(`job ${latest.jobId} is still queued or running`);
    return this.#runAgain(latest);
  }

  /** Settles an `unknown` job, or drops a waiting one. What the scheduler shows outranks a claim that it did not run. */
  async resolve(engineId: string, resolution: Resolution | undefined): Promise<JobRow> {
    const row = this.#named(engineId);
    // A pending job with no hold may be on its way to the scheduler.
    const canDrop = row.state === 'pending' && (row.spec.hold || row.tries === 0);
    if (row.state !== 'unknown' && !(canDrop && resolution === 'drop'))
      throw refusal(`job ${engineId} is ${row.state}, so there is nothing to resolve`);
    if (resolution === 'drop') {
      if (!(await this.#records.close(row, 'failed', 'it was dropped by hand')))
        throw refusal(`job ${engineId} was submitted just now`);
    } else if (typeof resolution === 'object') {
      if (resolution.ran === true) await this.#records.close(row, 'released', null);
      else await this.#records.store(row.id, resolution.ran, 'released');
    } else {
      const [job] = await this.#lookUp(row);
      if (job) await this.#records.store(row.id, job.id, 'released');
      else if (!resolution)
        throw refusal(
          `${row.spec.scheduler} shows no job named ${engineId}; give --ran, --not-run or --drop`,
        );
      else if (await this.#records.close(row, 'failed', 'it was declared not to have run'))
        return this.#runAgain(row);
    }
    return this.#named(engineId);
  }

  async #runAgain(row: JobRow): Promise<JobRow> {
    const { ledger, disk } = this.#services;
    const fault = await fileFault(disk, row);
    if (fault !== undefined) throw refusal(`${row.path} is no longer the file that the job was for`);
    // The flags that made it fail may have been mended since.
    const isSame = ({ scheduler, command }: JobSpec): boolean =>
      scheduler === row.spec.scheduler && command.join('\0') === row.spec.command.join('\0');
    const current = jobsOf(this.#config).filter(isSame);
    const spec =
      current.find((job) => JSON.stringify(job) === JSON.stringify(row.spec)) ?? current[0] ?? row.spec;
    await ledger.commit(() => this.#records.insert({ ...row, spec }, row.run + 1));
    return this.#see(this.#records.find(row.request) ?? row);
  }

  /** Waits for the row's outcome, and does the work itself unless another process owns it. */
  async #see(row: JobRow): Promise<JobRow> {
    const isOpen = ({ state }: JobRow): boolean => state === 'pending' || state === 'held';
    const seen = isOpen(row) ? await this.#dispatchWhile(row, isOpen) : row;
    if (seen.state !== 'released') throw refusal(`job ${seen.engineId} is ${seen.state}: ${seen.error}`);
    return seen;
  }

  async #dispatchWhile(first: JobRow, isOpen: (row: JobRow) => boolean): Promise<JobRow> {
    const config = this.#config;
    const { scheduler } = first.spec;
    const trouble = troubleNote(this.#services.ledger, this.#id, scheduler);
    await this.#records.makeAllDue();
    const dispatcher = new Dispatcher(scheduler, { ...this.#services, config, id: this.#id, only: first.id });
    let [row, wellAt, saidFull] = [first, performance.now(), false];
    try {
      for (; isOpen(row); row = this.#records.get(row.id) ?? row) {
        const cause = this.#signal.aborted ? 'stopped' : (row.error ?? trouble.read() ?? undefined);
        if (cause === undefined) wellAt = performance.now();
        if (this.#signal.aborted || performance.now() - wellAt > PATIENCE_MS) {
          const advice =
            'It is recorded: the running flow submits it, as does "pitcher jobs submit" with its key';
          throw new Failure('retry', `job ${row.engineId} has not started (${cause}). ${advice}.`);
        }
        if (!saidFull && row.tries === 0 && this.#records.room(limitOf(config, scheduler)) <= 0) {
          this.#services.logs.for(config.name).info('waiting for an active job to end: see jobsMax');
          saidFull = true;
        }
        await pause(POLL_MS, this.#signal);
      }
      return row;
    } finally {
      await dispatcher.stop();
    }
  }

  #named(engineId: string): JobRow {
    const row = this.#records.named(engineId);
    if (!row) throw refusal(`${this.#config.name} has no job ${engineId}`, 404);
    return row;
  }

  #lookUp({ spec, engineId }: JobRow): Promise<Sighting[]> {
    const commands = { timeoutMs: this.#config.options.timeout, signal: this.#signal, env: process.env };
    return openScheduler(spec.scheduler, this.#services.stateDir, commands).find(engineId);
  }
}
