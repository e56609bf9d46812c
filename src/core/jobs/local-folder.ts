import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { mkdir, open, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { systemCode } from '../errors.ts';
import { ENGINE_ID } from '../ledger/jobs.ts';
import { isLocked, type Lock, tryLock } from '../ledger/lock.ts';
import type { Sighting, Submission } from './scheduler.ts';

export interface LocalJob extends Pick<Submission, 'command' | 'environment'> {
  readonly cwd: string;
}

/** How a local job ended. */
export interface Ending {
  readonly exitCode?: number | undefined;
  readonly signal?: string | undefined;
  /** Why its command never started. */
  readonly error?: string | undefined;
}

const PRIVATE = { recursive: true, mode: 0o700 } as const;

async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  await using folder = await open(path);
  await folder.sync();
}

async function save(path: string, value: unknown): Promise<void> {
  const temporary = `${path}.${randomUUID()}`;
  await mkdir(dirname(path), PRIVATE);
  await writeFile(temporary, JSON.stringify(value), { flush: true });
  await rename(temporary, path);
  await syncFolder(dirname(path));
}

/** The names of the local jobs that are not known to have ended. */
export async function queuedNames(stateDir: string): Promise<string[]> {
  const queue = join(stateDir, 'jobs', 'queue');
  return existsSync(queue) ? (await readdir(queue)).filter((name) => ENGINE_ID.test(name)) : [];
}

/** All that is known of one local job. It is in files, so that it outlives every process. */
export class LocalFolder {
  readonly output: string;
  readonly #folder: string;
  readonly #queued: string;
  readonly #started: string;
  readonly #ended: string;

  constructor(stateDir: string, name: string) {
    this.#folder = join(stateDir, 'jobs', name);
    this.#queued = join(stateDir, 'jobs', 'queue', name);
    this.#started = join(this.#folder, 'started');
    this.#ended = join(this.#folder, 'ended.json');
    this.output = join(this.#folder, 'output.txt');
  }

  /** Nothing, if there is no such job. One whose runner died has ended, with no `ending`. */
  state(): Sighting['state'] | undefined {
    const queued = existsSync(this.#queued);
    if (!existsSync(this.#started)) return queued ? 'held' : undefined;
    return !existsSync(this.#ended) && isLocked(this.#folder, 'runner') ? 'active' : 'ended';
  }

  ending(): Ending | undefined {
    return existsSync(this.#ended) ? (JSON.parse(readFileSync(this.#ended, 'utf8')) as Ending) : undefined;
  }

  enqueue(job: LocalJob): Promise<void> {
    return save(this.#queued, job);
  }

  job(): LocalJob {
    return JSON.parse(readFileSync(this.#queued, 'utf8')) as LocalJob;
  }

  /** Succeeds once in the job's life, power cuts included. The job is active while the lock is held. */
  async start(): Promise<Lock | undefined> {
    const lock = tryLock(this.#folder, 'runner');
    if (!lock) return undefined;
    try {
      await writeFile(this.#started, '', { flag: 'wx', flush: true });
    } catch (error) {
      lock.release();
      if (systemCode(error) === 'EEXIST') return undefined;
      throw error;
    }
    await Promise.all([this.#folder, dirname(this.#folder)].map(syncFolder));
    return lock;
  }

  async end(ending: Ending): Promise<void> {
    await save(this.#ended, ending);
    await this.dequeue();
  }

  dequeue(): Promise<void> {
    return rm(this.#queued, { force: true });
  }
}
