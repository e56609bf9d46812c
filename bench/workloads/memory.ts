import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../test/support/ports.js';
import { subscribeConfig } from '../download.ts';
import { pitcher, startPitcher, writeConfig } from '../pitcher.ts';
import { madeUpSamples } from '../queue.ts';
import type { Rig } from '../rig.ts';
import type { Side } from '../side.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';
import { memoryMiB } from '../usage.ts';
import { untilNoneRemain } from '../wait.ts';

const FLOWS = 10;
const IDLE_LIMIT_MIB = 120;
/** Memory counts as flat if ten times the backlog takes at most this much more. */
const FLAT_GROWTH = 1.25;
const SETTLE_MS = 5000;

async function idle(rig: Rig, side: Side): Promise<{ mebibytes: number }> {
  await using queue = await rig.queue();
  const home = rig.folder();
  const config = subscribeConfig(queue.input, join(home, 'inbox'));
  const isOurs = side === pitcher;
  if (isOurs) for (let flow = 0; flow < FLOWS; flow++) writeConfig(home, `subscribe/idle${flow}`, config);
  await using flows = await (isOurs
    ? startPitcher(home, ['--server'])
    : side.start(home, 'subscribe', config));
  await untilNoneRemain('consumers', async () => FLOWS - (await queue.consumers()), flows.check);
  await sleep(SETTLE_MS);
  // RSS would count the pages that sr3's processes share ten times over.
  return { mebibytes: memoryMiB(flows.pids, isOurs ? 'VmRSS' : 'Pss') };
}

async function peakWhileShovelling(rig: Rig, count: number): Promise<number> {
  await using from = await rig.queue();
  await using to = await rig.queue();
  await from.fill(rig.webUrl, madeUpSamples(count));
  await using flow = await pitcher.start(rig.folder(), 'shovel', `${from.input}\n${to.output}`);
  await untilNoneRemain('messages', async () => count - (await to.depth()), flow.check);
  return memoryMiB(flow.pids, 'VmHWM');
}

async function peakWhileRetrying(rig: Rig, count: number): Promise<number> {
  await using queue = await rig.queue();
  await queue.fill(`http://127.0.0.1:${await freePort()}/`, madeUpSamples(count));
  const home = rig.folder();
  await using flow = await pitcher.start(
    home,
    'subscribe',
    subscribeConfig(queue.input, join(home, 'inbox')),
  );
  await untilNoneRemain('messages', () => queue.depth(), flow.check);
  await sleep(SETTLE_MS);
  const peak = memoryMiB(flow.pids, 'VmHWM');
  await flow[Symbol.asyncDispose]();
  const unacknowledged = await queue.depth();
  if (unacknowledged > 0) throw new Error(`${unacknowledged} announcements never became retries`);
  return peak;
}

async function backlog(rig: Rig, where: string, peak: typeof peakWhileRetrying): Promise<Row> {
  const sizes = [rig.scaled(1_000_000), rig.scaled(100_000)].map((count) => ({
    name: `${count} ${where}`,
    count,
  }));
  const results = await interleave(1, sizes, async ({ count }) => ({ mebibytes: await peak(rig, count) }));
  return compare(
    `Peak RSS with ${sizes[0]?.name}, MiB, one run`,
    results,
    'mebibytes',
    'lower',
    1 / FLAT_GROWTH,
  );
}

export async function memory(rig: Rig): Promise<Row[]> {
  const results = await interleave(rig.runs, rig.sides([FLOWS]), (side) => idle(rig, side));
  const row = compare(`${FLOWS} idle flows, MiB (RSS; PSS for sr3)`, results, 'mebibytes', 'lower');
  return [
    { ...row, target: `≤ ${IDLE_LIMIT_MIB} MiB`, met: row.ours <= IDLE_LIMIT_MIB },
    await backlog(rig, 'queued in RabbitMQ', peakWhileShovelling),
    await backlog(rig, 'waiting for retry', peakWhileRetrying),
  ];
}
