import { join } from 'node:path';
import { startMosquitto } from '../../test/support/mosquitto.js';
import { type Download, drainQueue, subscribeConfig, timeDownload } from '../download.ts';
import { makeSmallFiles, type Sample } from '../files.ts';
import { pitcher } from '../pitcher.ts';
import type { Rig } from '../rig.ts';
import type { Running } from '../side.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

async function drainMosquitto(rig: Rig, samples: readonly Sample[]): Promise<Download> {
  const mosquitto = await startMosquitto();
  await using _ = { [Symbol.asyncDispose]: mosquitto.kill };
  const home = rig.folder();
  const inbox = join(home, 'inbox');
  const config = subscribeConfig(`broker ${mosquitto.url()}`, inbox);
  const subscribe = (): Promise<Running> => pitcher.start(home, 'subscribe', config);
  // The first run only makes the session.
  await (await subscribe())[Symbol.asyncDispose]();
  const posting = `post_broker ${mosquitto.url()}\npost_baseUrl ${rig.webUrl}\npost_baseDir ${rig.webRoot}`;
  await pitcher.post(rig.folder(), `${posting}\nfileEvents create`, [join(rig.webRoot, 'mqtt')]);
  return await timeDownload(subscribe, inbox, samples);
}

export async function mqtt(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'mqtt', rig.scaled(20_000));
  const routes = [
    { name: 'Pitcher on Mosquitto', drain: () => drainMosquitto(rig, samples) },
    { name: 'Pitcher on RabbitMQ', drain: () => drainQueue(rig, pitcher, samples) },
  ];
  const results = await interleave(rig.runs, routes, (route) => route.drain());
  return [
    compare(`Drain ${samples.length} files over MQTT, files/s`, results, 'rate', 'higher', 0.8),
    compare('Its CPU seconds', results, 'cpu', 'lower'),
  ];
}
