import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { startNginx } from '../test/support/nginx.js';
import { startRabbit } from '../test/support/rabbitmq.js';
import { pitcher } from './pitcher.ts';
import { Queue } from './queue.ts';
import type { Side } from './side.ts';
import { FOR_THROUGHPUT, sr3 } from './sr3.ts';

export interface Settings {
  readonly checkout: string | undefined;
  readonly runs: number;
  readonly scale: number;
}

/** The servers and scratch space that all workloads share. */
export interface Rig {
  readonly runs: number;
  /** The folder that nginx serves at `webUrl`. */
  readonly webRoot: string;
  readonly webUrl: string;
  scaled(count: number): number;
  /** A new empty folder. */
  folder(): string;
  queue(): Promise<Queue>;
  /** Pitcher, then sr3 with each number of processes if there is a checkout. */
  sides(processCounts: readonly number[], tuning?: string): Side[];
}

export async function startRig({ checkout, runs, scale }: Settings): Promise<Rig & AsyncDisposable> {
  // Nothing is deleted before the end: a file system is slower to create files just after many deletions.
  const scratch = mkdtempSync(join(tmpdir(), 'pitcher-bench-'));
  process.once('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  const webRoot = join(scratch, 'web');
  mkdirSync(webRoot);
  const rabbit = await startRabbit();
  const nginx = await startNginx(webRoot);
  const connection = await connect(rabbit.url('alice'), { noDelay: true });
  const channel = await connection.createConfirmChannel();
  return {
    runs,
    webRoot,
    webUrl: nginx.url,
    scaled: (count) => Math.ceil(count * scale),
    folder: () => mkdtempSync(join(scratch, 'run-')),
    queue: () => Queue.declare(channel, rabbit.url('alice')),
    sides: (processCounts, tuning = FOR_THROUGHPUT) => [
      pitcher,
      ...(checkout === undefined ? [] : processCounts.map((count) => sr3(checkout, count, tuning))),
    ],
    async [Symbol.asyncDispose]() {
      await connection.close();
      await Promise.all([rabbit.kill(), nginx.stop()]);
    },
  };
}
