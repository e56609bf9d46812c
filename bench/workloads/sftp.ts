import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { subscribeConfig, timeDownload } from '../download.ts';
import { makeLargeFile, makeSmallFiles, type Sample, verifyFiles } from '../files.ts';
import { pitcher } from '../pitcher.ts';
import type { Rig } from '../rig.ts';
import type { Side } from '../side.ts';
import { FOR_THROUGHPUT } from '../sr3.ts';
import { type Ssh, startSsh } from '../ssh.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince } from '../wait.ts';

const DIRECTIONS = ['Get', 'Send'] as const;
/** A large batch would leave most of sr3's processes with nothing to do. */
const SHARING = `${FOR_THROUGHPUT}\nbatch 4\nprefetch 4`;

interface Route {
  readonly rig: Rig;
  readonly ssh: Ssh;
  readonly host: 'near' | 'far';
  readonly direction: (typeof DIRECTIONS)[number];
}

/** One drain of files that are announced in RabbitMQ, by a subscriber or a sender. */
async function transfer(
  { rig, ssh, host, direction }: Route,
  side: Side,
  samples: readonly Sample[],
): Promise<Record<'rate' | 'seconds', number>> {
  await using queue = await rig.queue();
  const home = ssh.home();
  const directory = join(home, 'inbox');
  const config = subscribeConfig(queue.input, directory);
  if (direction === 'Get') {
    // sr3 hands scp whatever follows the host in baseUrl as part of its name.
    const whole = samples.map((sample) => ({
      ...sample,
      relPath: join(rig.webRoot, sample.relPath).slice(1),
    }));
    await queue.fill(ssh.url(host), whole);
    return await timeDownload(() => side.start(home, 'subscribe', config), directory, whole);
  }
  await queue.fill(rig.webUrl, samples);
  const sending = `baseDir ${rig.webRoot}\nsendTo ${ssh.url(host)}\n${config}`;
  return await timeDownload(() => side.start(home, 'sender', sending), directory, samples);
}

/** OpenSSH's own client, which neither checks nor syncs what it copies. */
async function copyWithSftp(
  { rig, ssh, host, direction }: Route,
  folder: string,
  samples: readonly Sample[],
): Promise<Record<'rate' | 'seconds', number>> {
  const [home, directory] = [rig.folder(), rig.folder()];
  mkdirSync(join(directory, folder));
  writeFileSync(
    join(home, 'batch'),
    `${direction === 'Get' ? 'get' : 'put'} -r ${join(rig.webRoot, folder)} ${directory}\n`,
  );
  const start = startClock();
  await promisify(execFile)('sftp', ['-q', '-F', ssh.configFile, '-b', join(home, 'batch'), host]);
  const seconds = secondsSince(start);
  await verifyFiles(directory, samples);
  return { seconds, rate: samples.length / seconds };
}

async function bothWays(rig: Rig, host: Route['host'], row: (route: Route) => Promise<Row>): Promise<Row[]> {
  await using ssh = await startSsh(rig);
  const rows: Row[] = [];
  for (const direction of DIRECTIONS) rows.push(await row({ rig, ssh, host, direction }));
  return rows;
}

export function sftpSmall(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'sftp-small', rig.scaled(600));
  return bothWays(rig, 'far', async (route) => {
    const results = await interleave(rig.runs, rig.sides([16], SHARING), (side) =>
      transfer(route, side, samples),
    );
    return compare(
      `${route.direction} ${samples.length} 4 KiB files by SFTP at 50 ms, files/s`,
      results,
      'rate',
      'higher',
      10,
    );
  });
}

export function sftpLarge(rig: Rig): Promise<Row[]> {
  const mebibytes = rig.scaled(1024);
  const samples = [makeLargeFile(rig.webRoot, 'sftp-large/file.dat', mebibytes)];
  return bothWays(rig, 'far', async (route) => {
    const withScp = `${FOR_THROUGHPUT}\naccelThreshold 1m\naccelScpCommand /usr/bin/scp -F ${route.ssh.configFile} %s %d`;
    const results = await interleave(rig.runs, rig.sides([1], withScp), (side) =>
      transfer(route, side, samples),
    );
    return compare(
      `${route.direction} ${mebibytes} MiB by SFTP at 50 ms (sr3 with scp), s`,
      results,
      'seconds',
      'lower',
      2.5,
    );
  });
}

export function sftpLoopback(rig: Rig): Promise<Row[]> {
  const folder = 'sftp-loopback';
  const samples = makeSmallFiles(rig.webRoot, folder, rig.scaled(20_000));
  return bothWays(rig, 'near', async (route) => {
    const contenders = [
      { name: pitcher.name, run: () => transfer(route, pitcher, samples) },
      { name: 'sftp -r', run: () => copyWithSftp(route, folder, samples) },
    ];
    const results = await interleave(rig.runs, contenders, ({ run }) => run());
    return compare(
      `${route.direction} ${samples.length} 4 KiB files by SFTP on loopback, files/s`,
      results,
      'rate',
      'higher',
      1,
    );
  });
}
