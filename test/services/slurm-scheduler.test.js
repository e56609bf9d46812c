import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { after, test } from 'node:test';
import { openScheduler } from '../../src/core/jobs/schedulers.ts';
import { Site, textOf, until } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { schedulerConformance } from '../support/scheduler-conformance.js';
import { startSlurm } from '../support/slurm.js';

const slurm = await startSlurm();
const silent = createServer((socket) => socket.on('error', () => {}).resume()).listen(0, '127.0.0.1');
await once(silent, 'listening');
after(() => Promise.all([slurm.stop(), silent[Symbol.asyncDispose]()]));

const cluster = {
  // A user's own defaults must not hide jobs from a look-up.
  env: { ...slurm.env, SQUEUE_PARTITION: 'short', SQUEUE_STATES: 'running', SBATCH_JOB_NAME: 'mine' },
  details(id) {
    const text = slurm.run('scontrol', 'show', 'job', id);
    return { queue: /Partition=(\w+)/.exec(text)[1], rerunnable: /Requeue=(\d)/.exec(text)[1] === '1' };
  },
  broken: async (fault) =>
    fault === 'down' ? slurm.envFor(await freePort(), 2) : slurm.envFor(silent.address().port),
};

schedulerConformance('slurm', {
  prepare: () => cluster,
  flags: {
    prefix: '#SBATCH',
    queue: '-p',
    overruled: ['--job-name=mine', '--requeue'],
    unfit: '--wait',
    quiet: ['--output=/dev/null'],
  },
});

test('an array is one job, and its tasks get exported functions such as module', async (t) => {
  const site = new Site(t);
  const env = { ...slurm.env, 'BASH_FUNC_module%%': '() { echo "module $*"; }' };
  const scheduler = openScheduler('slurm', site.dir, { env, timeoutMs: 60_000, signal: t.signal });
  const name = 'p0123456789abcd';
  const options = ['--array=1-2', `--output=${site.path("it's %a")}`];
  const command = ['bash', '-c', 'module load $SLURM_ARRAY_TASK_ID'];
  const id = await scheduler.submit({ name, command, environment: {}, options, hold: true });
  assert.deepEqual(await scheduler.find(name), [{ id, name, state: 'held' }]);
  await scheduler.release(id);
  await until('its end', async () =>
    (await scheduler.find(name)).every((job) => job.state === 'ended' && job.id === id),
  );
  assert.deepEqual(
    [textOf(site.path("it's 1")), textOf(site.path("it's 2"))],
    ['module load 1\n', 'module load 2\n'],
  );
});
