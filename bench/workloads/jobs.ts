import { copyFileSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { flowId } from '../../src/core/ledger/flows.ts';
import { hasOpenJobs } from '../../src/core/ledger/jobs-list.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { subscribeConfig } from '../download.ts';
import { makeSmallFiles, type Sample } from '../files.ts';
import { pitcher } from '../pitcher.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { ownCpuSeconds } from '../usage.ts';
import { secondsSince, untilNoneRemain } from '../wait.ts';

const FLOW = 'subscribe/bench';
const LIMIT_MS = 5;
/** The cost counts as flat if a full ledger makes it at most this much more. */
const FLAT_GROWTH = 1.25;

/** Finished jobs, with keys as scattered and rows as long as real ones. */
const HISTORY = `
  WITH RECURSIVE numbers (n) AS (SELECT 1 WHERE ?2 > 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?2)
  INSERT INTO jobs (flow, request, run, client_id, engine_id, job_id, state, scheduler, spec, path, stamp,
    checksum, messages, created)
  SELECT ?1, lower(hex(randomblob(16))), 1, lower(hex(randomblob(16))), 'p' || lower(hex(randomblob(7))), n,
    'released', 'slurm', '{}', '/data/' || n, '', hex(zeroblob(48)), hex(zeroblob(160)), 0
  FROM numbers`;

function ledgerWith(rig: Rig, rows: number): string {
  const stateDir = rig.folder();
  const ledger = new Ledger(stateDir);
  ledger.run('PRAGMA cache_size = -200000');
  ledger.run(HISTORY, flowId(ledger, FLOW), rows);
  ledger.close();
  return join(stateDir, 'ledger.db');
}

/** Slurm commands that answer at once, so that what is left is Pitcher's and the cost of starting them. */
function instantSlurm(bin: string): Disposable {
  const sbatch = `#!/bin/sh\necho >>'${join(bin, 'submitted')}'\necho $$\n`;
  writeFileSync(join(bin, 'sbatch'), sbatch, { mode: 0o755 });
  for (const name of ['scontrol', 'squeue']) symlinkSync('/bin/true', join(bin, name));
  const path = process.env['PATH'] ?? '';
  process.env['PATH'] = `${bin}${delimiter}${path}`;
  return { [Symbol.dispose]: () => (process.env['PATH'] = path) };
}

async function trial(
  rig: Rig,
  samples: readonly Sample[],
  history: string,
): Promise<Record<'ms' | 'cpu', number>> {
  await using queue = await rig.queue();
  await queue.fill(rig.webUrl, samples);
  const [home, bin] = [rig.folder(), rig.folder()];
  const stateDir = join(home, 'state');
  mkdirSync(stateDir);
  copyFileSync(history, join(stateDir, 'ledger.db'));
  using cleanup = new DisposableStack();
  cleanup.use(instantSlurm(bin));
  cleanup.defer(() => rmSync(stateDir, { recursive: true }));
  const ledger = cleanup.adopt(new Ledger(stateDir), (each) => each.close());
  const newest = (): number => ledger.get<{ id: number | null }>('SELECT max(id) AS id FROM jobs')?.id ?? 0;
  const [before, id] = [newest(), flowId(ledger, FLOW)];
  const config = `job slurm /bin/true\n${subscribeConfig(queue.input, join(home, 'inbox'))}`;

  const start = startClock();
  await using flow = await pitcher.start(home, 'subscribe', config);
  const remaining = (): number => before + samples.length - newest() + Number(hasOpenJobs(ledger, id));
  await untilNoneRemain('jobs', remaining, flow.check);
  const ms = (secondsSince(start) * 1000) / samples.length;
  const cpu = (ownCpuSeconds(flow.pids) * 1000) / samples.length;

  const sql = "SELECT count(*) AS count FROM jobs WHERE id > ? AND state = 'released'";
  const released = ledger.get<{ count: number }>(sql, before)?.count;
  const submitted = readFileSync(join(bin, 'submitted')).length;
  if (released !== samples.length || submitted !== samples.length)
    throw new Error(`${samples.length} files gave ${submitted} submissions and ${released} releases`);
  return { ms, cpu };
}

export async function jobs(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'jobs', rig.scaled(1000));
  const ledgers = [rig.scaled(1_000_000), 0].map((rows) => ({
    name: `${rows} earlier jobs`,
    file: ledgerWith(rig, rows),
  }));
  const results = await interleave(rig.runs, ledgers, ({ file }) => trial(rig, samples, file));
  const row = (label: string, metric: 'ms' | 'cpu'): Row => {
    const ours = results[1]?.medians[metric] ?? Number.NaN;
    return { label, ours, target: `< ${LIMIT_MS} ms`, met: ours < LIMIT_MS };
  };
  return [
    row(`Download ${samples.length} files and submit each to an instant Slurm stand-in, ms a job`, 'ms'),
    row("Its CPU, less the stand-in's, ms a job", 'cpu'),
    compare(`The same after ${results[0]?.name}, ms a job`, results, 'ms', 'lower', 1 / FLAT_GROWTH),
  ];
}
