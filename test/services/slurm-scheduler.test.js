import { once } from 'node:events';
import { createServer } from 'node:net';
import { after } from 'node:test';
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
