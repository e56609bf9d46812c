import { hash } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Users } from '../../server/pump/users.ts';
import { openLink } from '../../src/core/bus/link.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import type { Broker } from '../../src/core/config/flow-config.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { PumpClient } from '../../src/core/link/client.ts';
import { decode } from '../../src/core/message/codec.ts';
import { eventOf } from '../../src/core/tracking/report-outbox.ts';
import { REPORT, trailOf } from '../../src/core/tracking/report.ts';
import { PumpTransport } from '../../src/core/transport/pump.ts';
import type { RemoteFile } from '../../src/core/transport/transport.ts';
import { makeSmallFiles } from '../files.ts';
import { runPitcher, writeConfig } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import type { Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { cpuSeconds, memoryMiB } from '../usage.ts';
import { secondsSince } from '../wait.ts';

const FILES = 50;
const JOINING_AT_ONCE = 50;
const RETRY_MS = 400;
const TRIES = 20;
const TIMEOUT_MS = 120_000;

/** Does all that a subscriber does at a pump, with the same client code, but keeps no file or ledger. */
async function subscribe(broker: Broker, stack: AsyncDisposableStack, verified: () => void): Promise<void> {
  const link = await openLink(broker, new AbortController().signal, { node: 'bench' });
  const client = new PumpClient(broker, TIMEOUT_MS);
  const transport = new PumpTransport(client);
  stack.defer(() => {
    client.reset(new Error('the run is over'));
    void link.close();
  });
  // All share one address, from which the pump takes only so many new connections at once.
  const fetchBytes = (file: RemoteFile, triesLeft = TRIES): Promise<Uint8Array> =>
    transport.read(file).catch(async (error: unknown) => {
      if (triesLeft === 0) throw error;
      await sleep(RETRY_MS);
      return fetchBytes(file, triesLeft - 1);
    });
  const settings = { expireMs: 0, messageTtlMs: 0, durable: true, declare: true, bind: true };
  const bindings = [{ exchange: 'xpublic', pattern: 'v03.#' }];
  await link.subscribe(
    { queue: 'q', bindings, formerQueues: [], formerBindings: [], ...settings },
    ({ message: wire, ack }) => {
      const message = decode(wire);
      const trail = trailOf(message);
      const take = async (): Promise<void> => {
        if (!trail || hash('sha512', await fetchBytes(message), 'base64') !== message.identity?.value) return;
        verified();
        ack();
        await link.report([
          {
            ...trail,
            leg: [],
            node: 'bench',
            user: broker.user,
            events: [eventOf(message, REPORT.delivered, 'delivered')],
          },
        ]);
      };
      // What fails is missing from the count.
      take().catch(() => {});
    },
  );
}

async function serve(
  rig: Rig,
  count: number,
): Promise<Record<'served' | 'one' | 'rate' | 'cpu' | 'memory', number>> {
  await using pump = await startBenchPump(rig, 'hub');
  const source = rig.folder();
  const link = await pump.link('alice', 'source');
  writeConfig(source, 'post/bench', `post_broker ${link}\npost_baseDir ${rig.webRoot}\ndeadman 1m`);
  await using stack = new AsyncDisposableStack();
  const users = new Users(stack.adopt(new Ledger(join(pump.home, 'state')), (ledger) => ledger.close()));
  const counts = Array.from({ length: count }, () => 0);
  const joins = counts.map((_, index) => {
    const user = `reader${index}`;
    const broker = brokerAt({ ...parseBrokerAddress(link), user, secret: users.add(user, 'subscriber') });
    return () => subscribe(broker, stack, () => (counts[index] = (counts[index] ?? 0) + 1));
  });
  while (joins.length > 0) await Promise.all(joins.splice(0, JOINING_AT_ONCE).map((each) => each()));
  const timePost = async (folder: string): Promise<number> => {
    const start = startClock();
    await runPitcher(source, ['post', '-c', 'post/bench', '--wait', join(rig.webRoot, folder)]);
    return secondsSince(start);
  };
  const one = await timePost('crowd-one');
  const before = cpuSeconds(pump.pids);
  const rate = (count * FILES) / (await timePost('crowd'));
  return {
    served: counts.filter((each) => each >= FILES + 1).length,
    one,
    rate,
    cpu: cpuSeconds(pump.pids) - before,
    memory: memoryMiB(pump.pids, 'VmHWM'),
  };
}

export async function crowd(rig: Rig): Promise<Row[]> {
  const count = rig.scaled(1000);
  makeSmallFiles(rig.webRoot, 'crowd-one', 1);
  makeSmallFiles(rig.webRoot, 'crowd', FILES);
  const [result] = await interleave(rig.runs, [{ name: 'Pitcher' }], () => serve(rig, count));
  const { served = 0, one = NaN, rate = NaN, memory = NaN } = result?.medians ?? {};
  return [
    {
      label: `Subscribers connected to one pump that got every file`,
      ours: served,
      target: `${count}`,
      met: served === count,
    },
    { label: `post --wait of one file to all ${count}, s`, ours: one },
    { label: `post --wait of ${FILES} files to all ${count}, deliveries/s`, ours: rate },
    { label: `That pump's peak memory, MiB`, ours: memory },
  ];
}
