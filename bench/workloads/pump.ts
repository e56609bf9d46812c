import { join } from 'node:path';
import { type Download, drainQueue, timeDownload } from '../download.ts';
import { makeSmallFiles, type Sample } from '../files.ts';
import { pitcher, startPitcher } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import type { Running } from '../side.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

async function drainPump(rig: Rig, samples: readonly Sample[]): Promise<Download> {
  await using server = await startBenchPump(rig, 'hub');
  const sourceLink = await server.link('alice', 'source');
  const subscriberLink = await server.link('bob', 'subscriber');

  const home = rig.folder();
  const inbox = join(home, 'inbox');
  const subscribe = (): Promise<Running> => startPitcher(home, ['subscribe', inbox, '--via', subscriberLink]);
  // The first run only binds the queue.
  await (await subscribe())[Symbol.asyncDispose]();
  const config = `post_broker ${sourceLink}\npost_baseDir ${rig.webRoot}`;
  await pitcher.post(rig.folder(), config, [join(rig.webRoot, 'pump')]);
  server.check();
  return await timeDownload(subscribe, join(inbox, 'alice'), samples);
}

export async function pump(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'pump', rig.scaled(20_000));
  const routes = [
    { name: 'Pitcher on its pump', drain: () => drainPump(rig, samples) },
    { name: 'Pitcher on RabbitMQ and nginx', drain: () => drainQueue(rig, pitcher, samples) },
  ];
  const results = await interleave(rig.runs, routes, (route) => route.drain());
  return [compare(`Drain ${samples.length} files through the pump, files/s`, results, 'rate', 'higher', 1)];
}
