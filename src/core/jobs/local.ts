import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { extname, join } from 'node:path';
import { Failure } from '../errors.ts';
import type { CommandSettings } from './commands.ts';
import { LocalFolder, queuedNames } from './local-folder.ts';
import type { Scheduler, Sighting } from './scheduler.ts';

const RUNNER = join(import.meta.dirname, `job-runner${extname(import.meta.filename)}`);

/** Runs commands on this computer. A job's ID is its name, so it has no twins. */
export function local(stateDir: string, { timeoutMs, signal, env }: CommandSettings): Scheduler {
  const folderOf = (name: string): LocalFolder => new LocalFolder(stateDir, name);
  const sightings = (name: string): Sighting[] => {
    const state = folderOf(name).state();
    return state ? [{ id: name, name, state }] : [];
  };
  const release = async (name: string): Promise<void> => {
    if (folderOf(name).state() !== 'held') return;
    const runner = spawn(process.execPath, [RUNNER, stateDir, name], {
      env: { ...env, ELECTRON_RUN_AS_NODE: '1' },
      stdio: ['ignore', 'pipe', 'ignore'],
      detached: true,
      windowsHide: true,
    });
    const limit = {
      signal: AbortSignal.any([signal, AbortSignal.timeout(Math.min(timeoutMs, 2 ** 31 - 1))]),
    };
    try {
      await once(runner, 'spawn');
      // A slow runner is left alone: killing it could cut off a job that has just started.
      await once(runner.stdout, 'readable', limit).catch(() => {});
    } finally {
      runner.stdout?.destroy();
      runner.unref();
    }
    if (folderOf(name).state() === 'held') throw new Failure('retry', `${RUNNER} did not start the job`);
  };
  return {
    async submit({ name, command, environment, hold }) {
      await folderOf(name).enqueue({ command, environment, cwd: process.cwd() });
      if (!hold) await release(name);
      return name;
    },
    find: (name) => Promise.try(sightings, name),
    async list() {
      const jobs = (await queuedNames(stateDir)).flatMap(sightings);
      for (const { name, state } of jobs) if (state === 'ended') await folderOf(name).dequeue();
      return jobs.filter(({ state }) => state !== 'ended');
    },
    release,
    async cancel(name) {
      const lock = await folderOf(name).start();
      if (lock)
        await folderOf(name)
          .end({ error: 'it was cancelled' })
          .finally(() => lock.release());
    },
    startFailure: (name) => folderOf(name).ending()?.error,
  };
}
