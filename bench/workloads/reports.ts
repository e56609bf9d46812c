import { join } from 'node:path';
import { subscribeConfig } from '../download.ts';
import { makeSmallFiles, type Sample, untilDelivered, verifyFiles } from '../files.ts';
import { pitcher } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince } from '../wait.ts';

/** `lines` go into the configs of both ends. */
export async function carry(
  rig: Rig,
  folder: string,
  samples: readonly Sample[],
  lines: string,
): Promise<{ rate: number }> {
  await using pump = await startBenchPump(rig, 'hub');
  const home = rig.folder();
  const input = `broker ${await pump.link('bob', 'subscriber')}\n${lines}`;
  await using subscriber = await pitcher.start(
    home,
    'subscribe',
    subscribeConfig(input, join(home, 'inbox')),
  );
  const config = `post_broker ${await pump.link('alice', 'source')}\npost_baseDir ${rig.webRoot}\n${lines}`;
  const start = startClock();
  await pitcher.post(rig.folder(), config, [join(rig.webRoot, folder)]);
  await untilDelivered(join(home, 'inbox/alice'), samples, subscriber.check);
  const rate = samples.length / secondsSince(start);
  await verifyFiles(join(home, 'inbox/alice'), samples);
  return { rate };
}

export async function reports(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'reports', rig.scaled(20_000));
  const settings = ['on', 'off'].map((report) => ({ name: `Pitcher, report ${report}`, report }));
  const results = await interleave(rig.runs, settings, ({ report }) =>
    carry(rig, 'reports', samples, `report ${report}`),
  );
  return [
    compare(
      `${samples.length} files, source to pump to subscriber, files/s`,
      results,
      'rate',
      'higher',
      0.85,
    ),
  ];
}
