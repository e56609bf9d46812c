import { mkdirSync, mkdtempSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { subscribeConfig } from '../download.ts';
import { makeSmallFiles } from '../files.ts';
import { timeRenames, WARM_UP_RENAMES } from '../renames.ts';
import type { Rig } from '../rig.ts';
import type { Side } from '../side.ts';
import { FOR_LATENCY } from '../sr3.ts';
import { compare, type Row } from '../table.ts';
import { interleave, percentile, startClock } from '../trials.ts';

/** sr3 gives no sign that it is watching. */
const START_MS = 3000;

async function trial(rig: Rig, side: Side): Promise<Record<'p50' | 'p99' | 'idleP99' | 'idleFirst', number>> {
  const home = rig.folder();
  const outbox = mkdtempSync(join(rig.webRoot, 'outbox-'));
  const folders = { staging: rig.folder(), outbox, inbox: join(home, 'inbox', basename(outbox)) };
  mkdirSync(folders.inbox, { recursive: true });
  const count = rig.scaled(300);
  const samples = makeSmallFiles(folders.staging, 'staged', WARM_UP_RENAMES + 2 * count);

  await using queue = await rig.queue();
  await using subscriber = await side.start(
    home,
    'subscribe',
    subscribeConfig(queue.input, join(home, 'inbox')),
  );
  const config = `${queue.output}\npost_baseUrl ${rig.webUrl}\npost_baseDir ${rig.webRoot}\npath ${outbox}`;
  await using watcher = await side.start(rig.folder(), 'watch', config);
  await sleep(START_MS);
  subscriber.check();
  watcher.check();
  startClock();

  await timeRenames(folders, samples.splice(0, WARM_UP_RENAMES));
  const busy = await timeRenames(folders, samples.splice(0, count));
  await sleep(rig.scaled(60_000));
  const idle = await timeRenames(folders, samples);
  return {
    p50: percentile(busy, 50),
    p99: percentile(busy, 99),
    idleP99: percentile(idle, 99),
    idleFirst: idle[0] ?? Number.NaN,
  };
}

export async function latency(rig: Rig): Promise<Row[]> {
  const results = await interleave(rig.runs, rig.sides([1], FOR_LATENCY), (side) => trial(rig, side));
  return [
    compare(`Rename to delivered, p50 of ${rig.scaled(300)}, ms`, results, 'p50', 'lower'),
    compare('Its p99', results, 'p99', 'lower', 10),
    compare(`Its p99 after ${rig.scaled(60)} s idle`, results, 'idleP99', 'lower', 10),
    compare('The first rename after that idle time', results, 'idleFirst', 'lower'),
  ];
}
