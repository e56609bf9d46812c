import { hash } from 'node:crypto';
import { statSync, truncateSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { entryOf } from '../../src/core/disk/entry.ts';
import { Pipeline } from '../../src/core/flow/pipeline.ts';
import { Receiver } from '../../src/core/flow/receiver.ts';
import { fromV03 } from '../../src/core/message/codec.ts';
import { SegmentSender } from '../../src/core/segments/segment-sender.ts';
import { describeUncut } from '../../src/core/segments/uncut.ts';
import { nextTime } from './data-server.js';
import { MIB } from './large-files.js';
import { write } from './pitcher.js';
import { Receiving } from './receiving.js';

/**
 * Sends a sparse file to a flow that has a copy already. Only the hashing is made up: the sender,
 * the receiver and their ledger are real. Each quarter of the segments is measured.
 * @returns {Promise<{ quarters: any, announced: any[] }>}
 */
export async function keepBooks(t, size) {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const flow = await Receiving.start(t);
  const { context } = flow.flow;
  const { segmentSize } = context.config.options;
  const [original, copy] = [flow.path('huge'), flow.path('inbox/huge')].map((path) => write(path, ''));
  for (const path of [original, copy]) truncateSync(path, size);

  const quarter = Math.floor(size / segmentSize / 4);
  const quarters = [];
  let [compared, messageBytes, cpu] = [0, 0, process.cpuUsage()];
  context.disk.hashRange = async ({ path, offset }) => {
    if (path === copy && ++compared % quarter === 0) {
      const { user, system } = process.cpuUsage(cpu);
      collect();
      quarters.push({
        cpuMs: (user + system) / 1000 / quarter,
        heapMiB: process.memoryUsage().heapUsed / MIB,
        messageBytes,
      });
      cpu = process.cpuUsage();
    }
    return { entry: entryOf(statSync(path)), digest: hash('sha256', `${offset}`, 'base64') };
  };
  const announced = [];
  const pipeline = new Pipeline(context, {
    place: flow.flow.pipeline.place,
    receiver: new Receiver(context, { takesSegments: true, exclusive: false }),
    announcer: { add: (message) => announced.push(message) },
  });
  const pump = {
    roundTrip: async () => 0,
    async announceAlone(message) {
      messageBytes = message.length;
      await pipeline.take({ message: fromV03(message), exchange: '' });
      return { code: 201 };
    },
  };
  const { extra } = await describeUncut(context.disk, original, segmentSize);
  const message = { pubTime: nextTime(), baseUrl: flow.web.url, relPath: 'huge', id: 'once', size, extra };
  await new SegmentSender(context, pump, true).send({ path: original, message, exchange: '' });
  return { quarters, announced };
}
