import { existsSync, readdirSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startMeteredLink } from '../../test/support/metered-link.js';
import { keepBooks } from '../../test/support/synthetic-file.js';
import { subscribeConfig } from '../download.ts';
import { makeLargeFile, type Sample, untilDelivered, verifyFiles } from '../files.ts';
import { pitcher, startPitcher, writeConfig } from '../pitcher.ts';
import { type BenchPump, startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import type { Running } from '../side.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { memoryMiB } from '../usage.ts';
import { secondsSince, untilNoneRemain } from '../wait.ts';

const MIB = 2 ** 20;
const CAPPED_MIB_A_SECOND = 64;
const MOST_OF_ONE_HOP = 1.3;
const FIRST_BYTES_SECONDS = 1;
const MEMORY_LIMIT_MIB = 256;

/** A source, some pumps in a row, and perhaps a subscriber. Disposing of it removes what they stored. */
interface Chain extends AsyncDisposable {
  readonly nodes: readonly Running[];
  /** The source's own. */
  readonly config: string;
  /** Where the source's files end up. */
  readonly end: string;
}

async function startChain(rig: Rig, pumps: number, hasSubscriber: boolean, cap = Infinity): Promise<Chain> {
  const stack = new AsyncDisposableStack();
  const nodes: Running[] = [];
  const folder = (): string => stack.adopt(rig.folder(), (path) => rmSync(path, { recursive: true }));
  const linkTo = async (pump: BenchPump, ...login: Parameters<BenchPump['link']>): Promise<string> => {
    const link = await pump.link(...login);
    return cap === Infinity ? link : stack.use(await startMeteredLink(pump.port, cap)).via(link);
  };
  let pump = stack.use(await startBenchPump({ ...rig, folder }, 'pump1'));
  const config = `post_broker ${await linkTo(pump, 'alice', 'source')}\npost_baseDir ${rig.webRoot}`;
  for (nodes.push(pump); nodes.length < pumps; nodes.push(pump)) {
    const name = `pump${nodes.length + 1}`;
    pump = stack.use(
      await startBenchPump({ ...rig, folder }, name, `upstream ${await linkTo(pump, name, 'feeder')}`),
    );
  }
  const home = hasSubscriber ? folder() : pump.home;
  const tree = join(home, hasSubscriber ? 'inbox' : 'state/public');
  if (hasSubscriber) {
    const input = `broker ${await linkTo(pump, 'bob', 'subscriber')}`;
    nodes.push(stack.use(await pitcher.start(home, 'subscribe', subscribeConfig(input, tree))));
  }
  return { nodes, config, end: join(tree, 'alice'), [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

async function timeChain(rig: Rig, chain: Chain, sample: Sample): Promise<{ seconds: number }> {
  const start = startClock();
  await pitcher.post(rig.folder(), chain.config, [join(rig.webRoot, sample.relPath)]);
  await untilDelivered(chain.end, [sample], () => chain.nodes.forEach((node) => node.check()));
  const seconds = secondsSince(start);
  await verifyFiles(chain.end, [sample]);
  return { seconds };
}

/** Three capped links, against the first of them alone. */
export async function largeHops(rig: Rig): Promise<Row[]> {
  const mebibytes = rig.scaled(1024);
  const sample = makeLargeFile(rig.webRoot, 'segments/hops.dat', mebibytes);
  const ways = [
    { name: 'Pitcher, three hops', pumps: 2 },
    { name: 'Pitcher, one hop', pumps: 1 },
  ];
  const results = await interleave(rig.runs, ways, async ({ pumps }) => {
    await using chain = await startChain(rig, pumps, pumps > 1, CAPPED_MIB_A_SECOND * MIB);
    return await timeChain(rig, chain, sample);
  });
  rmSync(join(rig.webRoot, sample.relPath));
  const label = `${mebibytes} MiB through two pumps, each link capped at ${CAPPED_MIB_A_SECOND} MiB/s, s`;
  const row = compare(label, results, 'seconds', 'lower', 1 / MOST_OF_ONE_HOP);
  return [{ ...row, target: `≤ ${MOST_OF_ONE_HOP}× one hop's time` }];
}

function hasBytes(folder: string): boolean {
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.some((name) => (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0) > 0);
}

/** From the launch of `post`. The file is sparse, and the post is stopped once its first bytes have arrived. */
export async function largeFirstBytes(rig: Rig): Promise<Row[]> {
  const mebibytes = rig.scaled(10 * 1024);
  const path = join(rig.webRoot, 'first-bytes.dat');
  writeFileSync(path, '');
  truncateSync(path, mebibytes * MIB);
  const results = await interleave(rig.runs, [pitcher], async () => {
    await using chain = await startChain(rig, 1, true);
    const home = rig.folder();
    writeConfig(home, 'post/bench', chain.config);
    const start = startClock();
    await using post = await startPitcher(home, ['post', '-c', 'post/bench', path], false);
    await untilNoneRemain('first bytes', () => Number(!hasBytes(chain.end)), post.check);
    return { seconds: secondsSince(start) };
  });
  rmSync(path);
  const row = compare(
    `First bytes at a subscriber after posting ${mebibytes} MiB, s`,
    results,
    'seconds',
    'lower',
  );
  return [{ ...row, target: `< ${FIRST_BYTES_SECONDS} s`, met: row.ours < FIRST_BYTES_SECONDS }];
}

/** The source is a watch, whose process outlasts the transfer. */
export async function largeMemory(rig: Rig): Promise<Row[]> {
  const mebibytes = rig.scaled(2048);
  const sample = makeLargeFile(rig.webRoot, 'watched/memory.dat', mebibytes);
  const results = await interleave(rig.runs, [pitcher], async () => {
    await using chain = await startChain(rig, 2, true);
    const config = `${chain.config}\npath ${join(rig.webRoot, 'watched')}\npost_on_start on`;
    await using source = await pitcher.start(rig.folder(), 'watch', config);
    const nodes = [source, ...chain.nodes];
    await untilDelivered(chain.end, [sample], () => nodes.forEach((node) => node.check()));
    const peaks = nodes.map(({ pids }) => memoryMiB(pids, 'VmHWM'));
    await verifyFiles(chain.end, [sample]);
    return { peak: Math.max(...peaks), least: Math.min(...peaks) };
  });
  rmSync(join(rig.webRoot, sample.relPath));
  const row = compare(
    `Peak memory of any node, ${mebibytes} MiB through two pumps, MiB`,
    results,
    'peak',
    'lower',
  );
  return [{ ...row, target: `≤ ${MEMORY_LIMIT_MIB} MiB`, met: row.ours <= MEMORY_LIMIT_MIB }];
}

/** Both ends' bookkeeping for a file whose bytes are never read: its last quarter against its second. */
export async function largeBookkeeping(rig: Rig): Promise<Row[]> {
  const gibibytes = rig.scaled(1024);
  await using stack = new AsyncDisposableStack();
  const { quarters } = await keepBooks(
    { after: (close: () => Promise<void>) => stack.defer(close) },
    gibibytes * 1024 * MIB,
  );
  const results = [
    { name: 'last quarter', medians: quarters[3] },
    { name: 'second quarter', medians: quarters[1] },
  ];
  const subject = `Last quarter of a synthetic file of ${gibibytes} GiB`;
  return [
    compare(`${subject}, CPU ms a segment`, results, 'cpuMs', 'lower'),
    compare(`${subject}, live heap, MiB`, results, 'heapMiB', 'lower'),
    compare(`${subject}, message, bytes`, results, 'messageBytes', 'lower'),
  ];
}
