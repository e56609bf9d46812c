import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { refusal } from '../../src/core/errors.ts';
import { JobDesk, type Resolution } from '../../src/core/jobs/desk.ts';
import { configFileNote, troubleNote } from '../../src/core/jobs/notes.ts';
import { type Ending, LocalFolder } from '../../src/core/jobs/local-folder.ts';
import { flowId } from '../../src/core/ledger/flows.ts';
import { type JobFilter, type ListedJob, listJobs } from '../../src/core/ledger/jobs-list.ts';
import type { JobRow } from '../../src/core/ledger/jobs.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { printable } from '../../src/core/printable.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';
import { withServices } from './running.ts';
import { stopSignal } from './signals.ts';

const HEADINGS = ['CLIENT ID', 'ENGINE ID', 'JOB ID', 'STATE', 'PATH', 'NOTE'];
const TAIL_BYTES = 2048;
const LOST = 'it was cut off, and left no exit code';

interface ShownJob extends ListedJob, Omit<Ending, 'error'> {
  readonly outputFile?: string;
  /** Only its end. */
  readonly output?: string;
}

function tail(path: string): string {
  const fd = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(TAIL_BYTES);
    const length = readSync(fd, bytes, 0, TAIL_BYTES, Math.max(0, fstatSync(fd).size - TAIL_BYTES));
    return bytes.toString('utf8', 0, length);
  } finally {
    closeSync(fd);
  }
}

/** A local job may have ended while no node ran, so its own files are asked. */
function withResult(stateDir: string, job: ListedJob): ShownJob {
  if (job.scheduler !== 'local') return job;
  const folder = new LocalFolder(stateDir, job.engineId);
  const ending = folder.state() === 'ended' ? (folder.ending() ?? { error: LOST }) : undefined;
  const output = existsSync(folder.output) && { outputFile: folder.output, output: tail(folder.output) };
  return { ...job, ...ending, error: job.error ?? ending?.error ?? null, ...output };
}

/** While a scheduler is down its jobs are not even tried, so their rows give no cause. */
function withCause(ledger: Ledger, job: ListedJob): ListedJob {
  if (job.error !== null || job.state !== 'pending') return job;
  return { ...job, error: troubleNote(ledger, flowId(ledger, job.flow), job.scheduler).read() ?? null };
}

function cells({
  clientId,
  engineId,
  jobId,
  state,
  path,
  error,
  exitCode,
  signal,
  outputFile,
}: ShownJob): string[] {
  const notes = [error, exitCode !== undefined && `exit code ${exitCode}`, signal, outputFile];
  return [clientId, engineId, jobId ?? '-', state, path, notes.filter(Boolean).join(', ')].map(printable);
}

export function list(call: Invocation, name: string | undefined, filter: JobFilter): Promise<void> {
  return withLedger(call, (ledger) => {
    // A flow's jobs outlast its config.
    const isKnown = ledger.get('SELECT 1 FROM flows WHERE name = ?', name ?? '') !== undefined;
    const flow = name === undefined || isKnown ? name : loadFlowConfig(name, call.home).name;
    const jobs = listJobs(ledger, { ...filter, flow }).map((job) =>
      withResult(call.home.stateDir, withCause(ledger, job)),
    );
    const output = filter.id === undefined ? undefined : jobs.at(-1)?.output?.trimEnd();
    const table = call.json ? [] : columns([HEADINGS, ...jobs.map(cells)]);
    const lines = [...table, ...(output ? ['', ...output.split(/\r?\n/).map(printable)] : [])];
    print(call, jobs, jobs.length > 0 ? lines : ['no jobs']);
  });
}

async function atDesk(
  call: Invocation,
  config: FlowConfig,
  work: (desk: JobDesk) => Promise<JobRow>,
): Promise<void> {
  const signal = stopSignal();
  const settings = { ...config.options, logStdout: false };
  const { clientId, engineId, jobId, state, path } = await withServices(
    call,
    settings,
    undefined,
    (services) => work(new JobDesk(services, config, signal)),
  );
  print(call, { clientId, engineId, jobId, state, path }, [printable(jobId ?? state)]);
}

/** Acts on the one job that `id` names. Of a request's several runs, that is the latest. */
function onJob(
  call: Invocation,
  id: string,
  work: (desk: JobDesk, engineId: string) => Promise<JobRow>,
): Promise<void> {
  return withLedger(call, (ledger) => {
    const jobs = listJobs(ledger, { id });
    const job = jobs.at(-1);
    if (!job) throw refusal(`no job has the ID ${id}`, 404);
    if (
      jobs.some(({ flow, path }) => flow !== job.flow || path !== job.path) ||
      new Set(jobs.map(({ run }) => run)).size < jobs.length
    )
      throw refusal(`several jobs have the ID ${id}; give an engine ID from "pitcher jobs list"`);
    const file = configFileNote(ledger, flowId(ledger, job.flow)).read();
    const config = loadFlowConfig(file ?? job.flow, call.home);
    return atDesk(call, config, (desk) => work(desk, job.engineId));
  });
}

export function submit(call: Invocation, name: string, key: string, file: string): Promise<void> {
  return atDesk(call, loadFlowConfig(name, call.home), (desk) => desk.submit(key, file));
}

export function resolve(call: Invocation, id: string, resolution: Resolution | undefined): Promise<void> {
  return onJob(call, id, (desk, engineId) => desk.resolve(engineId, resolution));
}

export function rerun(call: Invocation, id: string): Promise<void> {
  return onJob(call, id, (desk, engineId) => desk.rerun(engineId));
}
