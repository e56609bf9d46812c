import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Sample, untilDelivered, verifyFiles } from './files.ts';
import type { Rig } from './rig.ts';
import type { Running, Side } from './side.ts';
import { startClock } from './trials.ts';
import { cpuSeconds } from './usage.ts';
import { secondsSince } from './wait.ts';

/** Lets the last commits and acknowledgements count as CPU time. */
const SETTLE_MS = 250;

export type Download = Record<'seconds' | 'rate' | 'cpu', number>;

export function subscribeConfig(input: string, directory: string): string {
  return `${input}\nmirror on\ndirectory ${directory}\naccept .*`;
}

/** Times a subscriber from its launch until all the files are in `directory`, then checks their bytes. */
export async function timeDownload(
  launch: () => Promise<Running>,
  directory: string,
  samples: readonly Sample[],
): Promise<Download> {
  const start = startClock();
  await using subscriber = await launch();
  await untilDelivered(directory, samples, subscriber.check);
  const seconds = secondsSince(start);
  await sleep(SETTLE_MS);
  const cpu = cpuSeconds(subscriber.pids);
  await verifyFiles(directory, samples);
  return { seconds, rate: samples.length / seconds, cpu };
}

/** One drain of files that are announced in RabbitMQ and served by nginx. */
export async function drainQueue(
  rig: Rig,
  side: Side,
  samples: readonly Sample[],
  webUrl = rig.webUrl,
): Promise<Download> {
  await using queue = await rig.queue();
  await queue.fill(webUrl, samples);
  const home = rig.folder();
  const directory = join(home, 'inbox');
  const config = subscribeConfig(queue.input, directory);
  const download = await timeDownload(() => side.start(home, 'subscribe', config), directory, samples);
  // Removing one file disturbs no later run, and large ones would fill the disk.
  if (samples.length === 1) rmSync(directory, { recursive: true });
  return download;
}
