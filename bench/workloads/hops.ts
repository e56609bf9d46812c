import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { makeSmallFiles } from '../files.ts';
import { startPitcher } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import { timeRenames, WARM_UP_RENAMES } from '../renames.ts';
import type { Rig } from '../rig.ts';
import { atMost, type Row } from '../table.ts';
import { interleave, percentile, startClock } from '../trials.ts';

async function trial(rig: Rig, pumps: number): Promise<{ p50: number }> {
  await using running = new AsyncDisposableStack();
  const first = running.use(await startBenchPump(rig, 'pump1'));
  let last = first;
  for (let number = 2; number <= pumps; number++) {
    last = running.use(
      await startBenchPump(rig, `pump${number}`, `upstream ${await last.link('next', 'feeder')}`),
    );
  }
  const inbox = rig.folder();
  const folders = { staging: rig.folder(), outbox: rig.folder(), inbox: join(inbox, 'alice') };
  mkdirSync(folders.inbox);
  running.use(
    await startPitcher(rig.folder(), ['subscribe', inbox, '--via', await last.link('bob', 'subscriber')]),
  );
  running.use(
    await startPitcher(rig.folder(), ['watch', folders.outbox, '--via', await first.link('alice', 'source')]),
  );
  const samples = makeSmallFiles(folders.staging, 'staged', WARM_UP_RENAMES + rig.scaled(200));
  startClock();
  return { p50: percentile((await timeRenames(folders, samples)).slice(WARM_UP_RENAMES), 50) };
}

export async function hops(rig: Rig): Promise<Row[]> {
  const chains = [1, 3].map((pumps) => ({ name: `${pumps} pumps`, pumps }));
  const results = await interleave(rig.runs, chains, ({ pumps }) => trial(rig, pumps));
  const [one = Number.NaN, three = Number.NaN] = results.map(({ medians }) => medians.p50);
  return [
    { label: 'Rename to delivered through one pump, p50, ms', ours: one },
    atMost('Each added pump, ms', (three - one) / 2, 10),
  ];
}
