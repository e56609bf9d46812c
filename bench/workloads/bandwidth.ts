import { join } from 'node:path';
import { subscribeConfig } from '../download.ts';
import {
  makeLargeFile,
  makeSmallFiles,
  type Sample,
  SMALL_BYTES,
  untilDelivered,
  verifyFiles,
} from '../files.ts';
import { pitcher } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import type { Row } from '../table.ts';
import { interleave } from '../trials.ts';
import { secondsSince } from '../wait.ts';

const MIB = 2 ** 20;
const SECONDS = 25;
const TOLERANCE = 5;

interface Trial {
  readonly name: string;
  readonly limiter: 'source' | 'pump' | 'subscriber';
  readonly folder: string;
  readonly samples: readonly Sample[];
  readonly limit: number;
}

/** The clock runs from the arrival of a first tiny file, so that start-up does not count as slowness. */
async function carry(
  rig: Rig,
  { limiter, folder, samples, limit }: Trial,
  starter: readonly Sample[],
): Promise<number> {
  const line = (who: Trial['limiter'], option: string): string => `${option} ${who === limiter ? limit : 0}`;
  await using pump = await startBenchPump(rig, 'hub', line('pump', 'sourceByteRateMax'));
  const home = rig.folder();
  const inbox = join(home, 'inbox/alice');
  const input = `broker ${await pump.link('bob', 'subscriber')}\n${line('subscriber', 'byteRateMax')}`;
  await using subscriber = await pitcher.start(
    home,
    'subscribe',
    subscribeConfig(input, join(home, 'inbox')),
  );
  const config = `post_broker ${await pump.link('alice', 'source')}\npost_baseDir ${rig.webRoot}\n${line('source', 'byteRateMax')}\nsegmentSize 2MiB`;
  const posting = pitcher.post(
    rig.folder(),
    config,
    ['bandwidth-start', folder].map((each) => join(rig.webRoot, each)),
  );
  await untilDelivered(inbox, starter, subscriber.check);
  const start = performance.now();
  await Promise.all([posting, untilDelivered(inbox, samples, subscriber.check)]);
  const rate = samples.reduce((sum, { size }) => sum + size, 0) / secondsSince(start);
  await verifyFiles(inbox, samples);
  return (100 * rate) / limit;
}

export async function bandwidth(rig: Rig): Promise<Row[]> {
  const seconds = Math.max(2, rig.scaled(SECONDS));
  const starter = makeSmallFiles(rig.webRoot, 'bandwidth-start', 1);
  const loads = [
    {
      what: 'small files',
      folder: 'bandwidth-small',
      limit: MIB / 2,
      samples: makeSmallFiles(rig.webRoot, 'bandwidth-small', (seconds * MIB) / 2 / SMALL_BYTES),
    },
    {
      what: 'one segmented file',
      folder: 'bandwidth-large',
      limit: 2 * MIB,
      samples: [makeLargeFile(rig.webRoot, 'bandwidth-large/file', 2 * seconds)],
    },
  ];
  const trials = (['source', 'pump', 'subscriber'] as const).flatMap((limiter) =>
    loads.map((load) => ({
      ...load,
      limiter,
      name: `${load.limit / MIB} MiB/s set at the ${limiter}, ${load.what}`,
    })),
  );
  // They need little CPU, and side by side each can run for long enough to make its first and last hop small.
  const [result] = await interleave(rig.runs, [{ name: 'Pitcher' }], async () =>
    Object.fromEntries(
      await Promise.all(trials.map(async (trial) => [trial.name, await carry(rig, trial, starter)] as const)),
    ),
  );
  return Object.entries(result?.medians ?? {}).map(([name, percent]) => ({
    label: `Bandwidth limit of ${name}, % of the limit`,
    ours: percent,
    target: `100 ± ${TOLERANCE}`,
    met: Math.abs(percent - 100) <= TOLERANCE,
  }));
}
