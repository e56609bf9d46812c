import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync } from 'node:fs';
import { describe, test } from 'node:test';
import { NotSubmitted } from '../../src/core/jobs/scheduler.ts';
import { openScheduler } from '../../src/core/jobs/schedulers.ts';
import { ODD_NAMES, Recorder } from './job-recorder.js';
import { Site, until } from './pitcher.js';

const number = (id) => id.split('.')[0];

/**
 * What every Scheduler must do. `prepare(site)` gives the `env` for its commands and, for a cluster,
 * `details(id)` with a job's `queue` and `rerunnable`, and `broken(fault)`: an `env` in which it is `down`
 * or will `hang`. A cluster has a queue named `short`, and `flags` are the words that it uses.
 */
export function schedulerConformance(kind, { prepare, flags, label = kind }) {
  async function open(t, ...directives) {
    const site = new Site(t);
    const cluster = await prepare(site);
    const recorder = new Recorder(site, ...directives);
    const connect = (env = cluster.env, timeoutMs = 60_000, signal = t.signal) =>
      openScheduler(kind, site.path('state'), { env, timeoutMs, signal });
    const scheduler = connect();
    const name = `p${randomUUID().replaceAll('-', '').slice(0, 14)}`;
    const options = flags?.quiet ?? [];
    const job = { name, command: [recorder.script, '/data/file'], environment: {}, options, hold: true };
    const states = async () => (await scheduler.find(name)).map(({ state }) => state);
    const ended = () => until('its end', async () => (await states()).every((state) => state === 'ended'));
    const listed = async () => (await scheduler.list()).filter((each) => each.name === name);
    return { site, cluster, recorder, connect, scheduler, job, states, ended, listed };
  }

  describe(`scheduler: ${label}`, { concurrency: 3 }, () => {
    test('a held job is found by name, waits, and runs once when released', async (t) => {
      const { recorder, connect, scheduler, job, states, ended, listed } = await open(t);
      assert.deepEqual(await states(), []);
      const unblock = recorder.block();
      const id = await scheduler.submit(job);
      for (const found of [await connect().find(job.name), await listed()]) {
        const shown = found.map((each) => ({ ...each, id: number(each.id) }));
        assert.deepEqual(shown, [{ id: number(id), name: job.name, state: 'held' }]);
      }
      assert.deepEqual(recorder.runs, []);

      await connect().release(id);
      await recorder.until(1);
      await scheduler.release(id).catch(() => {});
      assert.deepEqual(await states(), ['active']);
      assert.equal((await listed()).length, 1);
      unblock();
      await ended();
      await scheduler.release(id).catch(() => {});
      await ended();
      assert.deepEqual([await listed(), recorder.files], [[], ['/data/file']]);
    });

    test('a job with no hold runs by itself, in our working directory', async (t) => {
      const { recorder, scheduler, job, ended } = await open(t);
      await scheduler.submit({ ...job, hold: false });
      await ended();
      assert.deepEqual(
        recorder.runs.map(({ cwd }) => cwd),
        [process.cwd()],
      );
    });

    test('a cancelled job never runs', async (t) => {
      const { recorder, scheduler, job, ended, listed } = await open(t);
      const id = await scheduler.submit(job);
      await scheduler.cancel(id);
      await scheduler.release(id).catch(() => {});
      await ended();
      assert.deepEqual([await listed(), recorder.runs], [[], []]);
    });

    test('arguments and variables stay plain text', async (t) => {
      const { recorder, scheduler, job, ended } = await open(t);
      const directives = 'x\n#SBATCH --bad\n#BSUB -bad\n#PBS -bad\r\n\n';
      const args = [...ODD_NAMES, '', directives];
      const environment = { PITCHER_PATH: args.join('/') };
      await scheduler.release(
        await scheduler.submit({ ...job, command: [recorder.script, ...args], environment }),
      );
      await ended();
      assert.deepEqual(
        recorder.runs.map((run) => [run.args, run.path]),
        [[args, environment.PITCHER_PATH]],
      );
      assert.ok(!existsSync('injected'));
    });

    if (!flags) return;

    test('twins are both found, and each is dealt with alone', async (t) => {
      const { recorder, scheduler, job, states, ended } = await open(t);
      const [first, twin] = [await scheduler.submit(job), await scheduler.submit(job)];
      assert.deepEqual(await states(), ['held', 'held']);
      await scheduler.cancel(twin);
      await scheduler.release(first);
      await ended();
      assert.equal(recorder.runs.length, 1);
    });

    test('jobs that are released together all run, even beside one that has ended', async (t) => {
      const { recorder, scheduler, job, ended } = await open(t);
      const ids = [await scheduler.submit(job), await scheduler.submit(job), await scheduler.submit(job)];
      await scheduler.cancel(ids[1]);
      await Promise.allSettled(ids.map((id) => scheduler.release(id)));
      await ended();
      assert.equal(recorder.runs.length, 2);
    });

    test('options reach the scheduler, and it may not rerun the job', async (t) => {
      const { cluster, scheduler, job } = await open(t);
      const id = await scheduler.submit({ ...job, options: [flags.queue, 'short'] });
      const { queue, rerunnable } = cluster.details(id);
      await scheduler.cancel(id);
      assert.deepEqual([queue, rerunnable], ['short', false]);
    });

    test('a batch script keeps its directives but not its name, and need not be executable', async (t) => {
      const directives = [`${flags.queue} short`, ...flags.overruled].map(
        (words) => `${flags.prefix} ${words}`,
      );
      const { cluster, recorder, scheduler, job, states, ended } = await open(t, ...directives);
      chmodSync(recorder.script, 0o644);
      const id = await scheduler.submit(job);
      const { queue, rerunnable } = cluster.details(id);
      assert.deepEqual([queue, rerunnable, await states()], ['short', false, ['held']]);
      await scheduler.release(id);
      await ended();
      assert.deepEqual(recorder.files, ['/data/file']);
    });

    test('a directive that would hide the job, or wait for it, is refused', async (t) => {
      const { scheduler, job, states } = await open(t, `${flags.prefix} ${flags.unfit}`);
      await assert.rejects(scheduler.submit(job), { policy: 'refuse', message: /cannot have/ });
      assert.deepEqual(await states(), []);
    });

    test('a bad queue or option is a final refusal that gives the cause', async (t) => {
      const { scheduler, job, states } = await open(t);
      for (const options of [[flags.queue, 'nowhere'], ['--nonsense']]) {
        const error = await scheduler.submit({ ...job, options }).catch((failure) => failure);
        assert.ok(error instanceof NotSubmitted, error);
        assert.equal(error.policy, 'refuse');
        assert.match(error.message, /queue|partition|option/);
      }
      assert.deepEqual(await states(), []);
    });

    test('commands that are not installed are named, and tried again', async (t) => {
      const { site, connect, job } = await open(t);
      const scheduler = connect({ PATH: site.folder('empty') });
      await assert.rejects(scheduler.submit(job), { policy: 'retry', message: /not on the PATH/ });
      await assert.rejects(scheduler.find(job.name), /not on the PATH/);
    });

    test('a scheduler that is down gives errors, never empty answers', async (t) => {
      const { cluster, connect, job } = await open(t);
      const scheduler = connect(await cluster.broken('down'));
      const calls = [
        scheduler.submit(job),
        scheduler.find(job.name),
        scheduler.list(),
        scheduler.release('101'),
      ];
      await Promise.all(calls.map((call) => assert.rejects(call, { policy: 'retry' })));
    });

    test('a hang ends at the time-out, and leaves a submission in doubt', async (t) => {
      const { cluster, connect, job } = await open(t);
      const env = await cluster.broken('hang');
      const scheduler = connect(env, 500);
      await assert.rejects(scheduler.find(job.name), /gave no answer/);
      await assert.rejects(scheduler.submit(job), (error) => !(error instanceof NotSubmitted));
      await assert.rejects(connect(env, 60_000, AbortSignal.timeout(300)).list(), /stopped|abort/);
    });
  });
}
