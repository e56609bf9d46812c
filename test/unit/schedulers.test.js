import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LocalFolder } from '../../src/core/jobs/local-folder.ts';
import { NotSubmitted } from '../../src/core/jobs/scheduler.ts';
import { openScheduler } from '../../src/core/jobs/schedulers.ts';
import { Recorder } from '../support/job-recorder.js';
import { Site, textOf, until, write } from '../support/pitcher.js';
import { schedulerConformance } from '../support/scheduler-conformance.js';
import { StandInCluster } from '../support/stand-in-cluster.js';

const NAME = 'p0123456789abcd';
const LSF = { prefix: '#BSUB', queue: '-q', overruled: ['-J mine', '-r'], unfit: '-K' };
const PBS = { prefix: '#PBS', queue: '-q', overruled: ['-N mine', '-r y'], unfit: '-W block=true' };

function standIn(site) {
  const cluster = new StandInCluster(site);
  const broken = (fault) => cluster.set(fault) && cluster.env;
  return { env: cluster.env, details: (id) => cluster.details(id), broken };
}

schedulerConformance('local', { prepare: () => ({ env: process.env }) });
schedulerConformance('lsf', { label: 'LSF stand-in', prepare: standIn, flags: LSF });
schedulerConformance('pbs', { label: 'PBS stand-in', prepare: standIn, flags: PBS });

function open(t, kind, site, env = process.env) {
  return openScheduler(kind, site.path('state'), { env, timeoutMs: 60_000, signal: t.signal });
}

const jobOf = (...command) => ({ name: NAME, command, environment: {}, options: [], hold: true });

test('PBS shows an ended job only if it keeps history', async (t) => {
  const site = new Site(t);
  const cluster = new StandInCluster(site);
  const scheduler = open(t, 'pbs', site, cluster.env);
  await scheduler.cancel(await scheduler.submit(jobOf('true')));
  assert.deepEqual(await scheduler.find(NAME), []);
  cluster.set('history');
  assert.deepEqual(await scheduler.find(NAME), [{ id: '101.head.example', name: NAME, state: 'ended' }]);
});

for (const kind of ['lsf', 'pbs']) {
  test(`a full ${kind} queue is a reason to try again`, async (t) => {
    const site = new Site(t);
    const cluster = new StandInCluster(site);
    cluster.set('full');
    await assert.rejects(open(t, kind, site, cluster.env).submit(jobOf('true')), {
      policy: 'retry',
      message: /threshold|limit/,
    });
  });
}

test('an LSF array is refused rather than run as one job', async (t) => {
  const site = new Site(t);
  const { script } = new Recorder(site, '#BSUB -J "members[1-20]"');
  const scheduler = open(t, 'lsf', site, new StandInCluster(site).env);
  await assert.rejects(scheduler.submit(jobOf(script)), { policy: 'refuse', message: /array/ });
});

test('a local job that many release at once runs once, and keeps its exit code and output', async (t) => {
  const site = new Site(t);
  const scheduler = open(t, 'local', site);
  await scheduler.submit(jobOf(process.execPath, '-e', 'console.log(1); console.error(2); process.exit(3)'));
  await Promise.allSettled([1, 2, 3, 4].map(() => scheduler.release(NAME)));
  const folder = new LocalFolder(site.path('state'), NAME);
  assert.deepEqual(await until('its end', () => folder.ending()), { exitCode: 3 });
  assert.equal(textOf(folder.output), '1\n2\n');
});

test('a local job that was cut off has ended, and is not started again', async (t) => {
  const site = new Site(t);
  const scheduler = open(t, 'local', site);
  const job = jobOf(process.execPath, '-e', "console.log('ran'); process.kill(process.ppid, 'SIGKILL')");
  await scheduler.release(await scheduler.submit(job));
  await until('its end', async () => (await scheduler.list()).length === 0);
  await scheduler.release(await scheduler.submit(job));
  const folder = new LocalFolder(site.path('state'), NAME);
  assert.deepEqual([folder.state(), folder.ending(), textOf(folder.output)], ['ended', undefined, 'ran\n']);
});

test('a command that is killed leaves its job in doubt, whatever it had said', async (t) => {
  const site = new Site(t);
  const scheduler = open(t, 'pbs', site, new StandInCluster(site).env);
  for (const victim of ['$$', '0']) {
    write(site.path('bin', 'qsub'), `#!/bin/sh\necho 'cannot connect to server' >&2\nkill -KILL ${victim}\n`);
    await assert.rejects(scheduler.submit(jobOf('true')), (error) => !(error instanceof NotSubmitted));
    assert.deepEqual(await scheduler.find(NAME), []);
  }
});

test("options stay plain text, and a chatty start-up file is not taken for the scheduler's answer", async (t) => {
  const site = new Site(t);
  const cluster = new StandInCluster(site);
  const env = { ...cluster.env, BASH_ENV: write(site.path('profile'), 'echo 7') };
  const scheduler = open(t, 'lsf', site, env);
  assert.deepEqual(await scheduler.list(), []);
  const queue = `a'b "$(echo c)" $HOME`;
  await assert.rejects(scheduler.submit({ ...jobOf('true'), options: ['-q', queue] }), {
    message: `bsub: ${queue}: No such queue. Job not submitted.`,
  });
});
