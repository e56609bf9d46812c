import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { describe } from '../src/core/errors.ts';
import { type Rig, startRig } from './rig.ts';
import { markdown, type Row } from './table.ts';
import { bandwidth } from './workloads/bandwidth.ts';
import { bundles } from './workloads/bundles.ts';
import { crowd } from './workloads/crowd.ts';
import { drain } from './workloads/drain.ts';
import { hops } from './workloads/hops.ts';
import { jobs } from './workloads/jobs.ts';
import { large, largeDistant } from './workloads/large.ts';
import { latency } from './workloads/latency.ts';
import { memory } from './workloads/memory.ts';
import { poll } from './workloads/poll.ts';
import { mqtt } from './workloads/mqtt.ts';
import { post } from './workloads/post.ts';
import { privateFiles } from './workloads/private.ts';
import { pump } from './workloads/pump.ts';
import { reports } from './workloads/reports.ts';
import { largeBookkeeping, largeFirstBytes, largeHops, largeMemory } from './workloads/segments.ts';
import { sftpLarge, sftpLoopback, sftpSmall } from './workloads/sftp.ts';
import { shovel } from './workloads/shovel.ts';
import { trace } from './workloads/trace.ts';
import { tree } from './workloads/tree.ts';
import { window } from './workloads/window.ts';

const WORKLOADS: Record<string, (rig: Rig) => Promise<Row[]>> = {
  drain,
  post,
  shovel,
  latency,
  pump,
  mqtt,
  large,
  'large-distant': largeDistant,
  'large-hops': largeHops,
  'large-first-bytes': largeFirstBytes,
  'large-memory': largeMemory,
  'large-bookkeeping': largeBookkeeping,
  tree,
  memory,
  'sftp-small': sftpSmall,
  'sftp-large': sftpLarge,
  'sftp-loopback': sftpLoopback,
  poll,
  reports,
  hops,
  private: privateFiles,
  bandwidth,
  crowd,
  trace,
  jobs,
  bundles,
  window,
};
const NAMES = Object.keys(WORKLOADS);

const RULES = `Each time runs from the launch of the program, start-up included, until the last file has its final name and
size, the last message is in its queue, or the post has exited. Latency runs from one rename to that file's arrival.
Results are checked after the clock stops. CPU is the program's own, with its threads and children. Pitcher has its
default settings; sr3 is tuned, and shown with its best number of processes for each row. Ratios above 1 favour Pitcher.`;

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0.');
  return Number(text);
}

function workloadNames(text: string): string[] {
  const names = text.split(',');
  if (!names.every((name) => NAMES.includes(name)))
    throw new InvalidArgumentError(`Choose from ${NAMES.join(', ')}.`);
  return names;
}

const { sr3, only, runs, scale } = new Command('npm run bench --')
  .option('--sr3 <path>', 'an sr3 checkout to compare with')
  .option('--only <names>', 'workloads, joined by commas', workloadNames, NAMES)
  .option('--runs <count>', 'runs to take the median of', (text) => Math.ceil(positive(text)), 3)
  .option('--scale <factor>', 'multiplies counts, sizes and idle time', positive, 1)
  .parse()
  .opts<{ sr3?: string; only: string[]; runs: number; scale: number }>();

// Exiting in the ordinary way removes the scratch folders.
process.once('SIGINT', () => process.exit(130));

await using rig = await startRig({ checkout: sr3 && resolve(sr3), runs, scale });
const rows: Row[] = [];
for (const [name, workload] of Object.entries(WORKLOADS)) {
  if (!only.includes(name)) continue;
  console.error(name);
  try {
    rows.push(...(await workload(rig)));
  } catch (error) {
    console.error(`${name} failed: ${describe(error)}`);
    process.exitCode = 1;
  }
}
const machine = `${availableParallelism()} ${process.arch} cores, Node ${process.versions.node}`;
console.log(`\n${markdown(rows)}\n\n${machine}; medians of ${runs}, at scale ${scale}.\n${RULES}`);
