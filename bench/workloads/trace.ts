import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { PostRecords } from '../../src/core/ledger/posts.ts';
import { REPORT, type ReportEvent } from '../../src/core/tracking/report.ts';
import { pitcher, runPitcher } from '../pitcher.ts';
import { startBenchPump } from '../pumps.ts';
import type { Rig } from '../rig.ts';
import { atMost, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';

const SLICE = 50_000;
const FOLDER_FILES = 100;
const FAILS_ONE_IN = 10_000;

function nameOf(number: number): string {
  return `run-${Math.floor(number / FOLDER_FILES)}/${number}.nc`;
}

/** Records files as a source does, each accepted by a pump and then reported on by one subscriber. */
function fill(stateDir: string, count: number): void {
  const ledger = new Ledger(stateDir);
  const records = new PostRecords(ledger);
  const bob = { key: 'b', user: 'bob', node: 'laptop', state: 'up' } as const;
  ledger.run('PRAGMA cache_size = -1000000');
  for (let from = 0; from < count; from += SLICE) {
    const posts = Array.from({ length: Math.min(SLICE, count - from) }, (_, index) => {
      const name = nameOf(from + index);
      return {
        flow: 1,
        id: randomUUID(),
        relPath: `alice/${name}`,
        localPath: `/data/${name}`,
        key: null,
        scope: null,
        deadman: 0,
      };
    });
    const events = (codeOf: (index: number) => number): ReportEvent[] =>
      posts.map(({ id, relPath }, index) => [id, relPath, codeOf(index), Date.now(), 'done']);
    const outcome = (index: number): number =>
      index % FAILS_ONE_IN === 0 ? REPORT.abandoned : REPORT.delivered;
    ledger.transaction(() => {
      for (const post of posts) records.add(post);
      records.hear({
        leg: [],
        route: ['hub'],
        node: 'hub',
        user: 'hub',
        owed: [bob],
        events: events(() => REPORT.accepted),
      });
      records.hear({
        leg: [bob.key],
        route: ['hub'],
        node: bob.node,
        user: bob.user,
        events: events(outcome),
      });
      records.refresh(SLICE);
    });
  }
  ledger.close();
}

export async function trace(rig: Rig): Promise<Row[]> {
  const count = rig.scaled(1_000_000);
  await using pump = await startBenchPump(rig, 'hub');
  const home = rig.folder();
  fill(join(home, 'state'), count);
  const file = join(rig.folder(), 'latest');
  writeFileSync(file, 'latest');
  await pitcher.post(home, `post_broker ${await pump.link('alice', 'source')}`, [file]);
  const queries = [
    { name: `Trace one file of ${count}, ms`, args: [`/data/${nameOf(count >> 1)}`], found: 1 },
    { name: `Trace a folder of ${FOLDER_FILES}, ms`, args: ['alice/run-0'], found: FOLDER_FILES },
    { name: 'Trace --failed, ms', args: ['--failed'], found: Math.ceil(count / FAILS_ONE_IN) },
  ];
  const results = await interleave(rig.runs, queries, async ({ name, args, found }) => {
    const start = startClock();
    const output = await runPitcher(home, ['trace', '--json', ...args]);
    const ms = performance.now() - start;
    if ((JSON.parse(output) as unknown[]).length !== found)
      throw new Error(`${name}: wrong number of traces`);
    return { ms };
  });
  return results.map(({ name, medians }) => atMost(name, medians.ms, 300));
}
