import { join } from 'node:path';
import { runPitcher, startPitcher, writeConfig } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import { atMost, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince } from '../wait.ts';

export async function bundles(rig: Rig): Promise<Row[]> {
  const count = rig.scaled(20);
  await using running = new AsyncDisposableStack();
  const near = running.use(await startBenchPump(rig, 'near'));
  const far = running.use(await startBenchPump(rig, 'far', `upstream ${await near.link('far', 'feeder')}`));
  const admin = rig.folder();
  const [trustLine, via] = [
    await runPitcher(admin, ['config', 'keygen']),
    await near.link('admin', 'source'),
  ];
  for (let index = 0; index < count; index++) {
    const [home, data] = [rig.folder(), rig.folder()];
    const link = await (index % 2 === 0 ? near : far).link(`node${index}`, 'subscriber');
    writeConfig(
      home,
      'default',
      `broker ${link}\n${trustLine}\ntrustConfigFolder ${data}\ndeclare env DATA=${data}`,
    );
    writeConfig(home, 'subscribe/main', `directory ${data}`);
    running.use(await startPitcher(home, ['--server']));
  }
  let change = 0;
  const results = await interleave(rig.runs, [{ name: 'Pitcher' }], async () => {
    const bundle = rig.folder();
    writeConfig(bundle, 'subscribe/main', `directory \${DATA}/${change++}`);
    const start = startClock();
    const output = await runPitcher(admin, [
      'config',
      'publish',
      join(bundle, 'config'),
      '--via',
      via,
      '--wait',
      '--json',
    ]);
    const seconds = secondsSince(start);
    const { nodes } = JSON.parse(output) as { nodes: { state: string }[] };
    if (nodes.filter(({ state }) => state === 'current').length !== count)
      throw new Error('not every node applied it');
    return { seconds };
  });
  return results.map(({ medians }) =>
    atMost(`A config change, until ${count} nodes on two pumps run it, s`, medians.seconds, 2),
  );
}
