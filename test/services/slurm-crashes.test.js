import assert from 'node:assert/strict';
import { chmodSync, existsSync } from 'node:fs';
import { delimiter } from 'node:path';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ODD_NAMES } from '../support/job-recorder.js';
import { JobSite } from '../support/job-site.js';
import { until, write } from '../support/pitcher.js';
import { startSlurm } from '../support/slurm.js';

const slurm = await startSlurm();
after(() => slurm.stop());

/** Kills the node that started the command, through its shells. */
const DIE = `p=$PPID; while [ "$(cat /proc/$p/comm)" = bash ]; do p=$(cut -d' ' -f4 /proc/$p/stat); done
  grep -q pitcher.js /proc/$p/cmdline && kill -KILL $p`;
const REAL = '"$real" "$@"';
const WAIT = 'while [ -d "$site" ] && [ ! -e "$site/go" ]; do sleep 0.05; done';

async function open(t, ...lines) {
  const site = await new JobSite(t).connect();
  site.env = { ...slurm.env, PATH: `${site.folder('bin')}${delimiter}${process.env.PATH}` };
  site.configure(...lines, `job slurm ${site.recorder.script}`);
  return site;
}

/** Puts shell lines in the place of the next use of a real command. */
function intercept(site, program, ...lines) {
  const head = ['#!/bin/sh', `real=/usr/bin/${program} site='${site.dir}'`, `rm "$0"`];
  chmodSync(write(site.path('bin', program), [...head, ...lines].join('\n')), 0o755);
}

async function killed(flow) {
  await flow.exited;
  assert.equal(flow.child.signalCode, 'SIGKILL');
}

/** Waits until Slurm is done with the site's jobs, and checks that exactly the recorded ones ran. */
async function assertRanOnce(site, names) {
  const rows = await site.untilJobs(
    (jobs) => jobs.length >= names.length && jobs.every(({ state }) => state === 'released'),
  );
  const ours = () => slurm.jobs().filter(({ name }) => rows.some(({ engineId }) => engineId === name));
  await until(
    () => `Slurm to end ${JSON.stringify(ours())}`,
    () => ours().every(({ state }) => state === 'COMPLETED' || state === 'CANCELLED'),
  );
  const completed = ours().filter(({ state }) => state === 'COMPLETED');
  assert.deepEqual(completed.map(({ id }) => id).sort(), rows.map(({ jobId }) => jobId).sort());
  assert.deepEqual(site.recorder.files, names.map((name) => site.path('inbox', name)).sort());
  return ours();
}

describe('SIGKILL at each step', { concurrency: 3 }, () => {
  for (const [when, program, lines, options = []] of /** @type {[string, string, string[], string[]?][]} */ ([
    ['before sbatch', 'sbatch', [DIE]],
    ['after sbatch, before its answer', 'sbatch', [`${REAL} >/dev/null`, DIE]],
    ['before the release', 'scontrol', [DIE]],
    ['after the release, before its record', 'scontrol', [REAL, DIE]],
    ['after sbatch with no hold', 'sbatch', [`${REAL} >/dev/null`, DIE], ['jobHold off']],
  ])) {
    test(when, async (t) => {
      const site = await open(t, ...options);
      intercept(site, program, ...lines);
      const flow = await site.start();
      await site.post(site.make('a'));
      await killed(flow);

      // The recovery is cut short too.
      const isLookUp = `case "$*" in *--name=*) ${REAL} >/dev/null; rm "$0"; ${DIE};; *) ${REAL};; esac`;
      chmodSync(write(site.path('bin', 'squeue'), `#!/bin/sh\nreal=/usr/bin/squeue\n${isLookUp}\n`), 0o755);
      await killed(site.spawn('foreground', site.flow));

      await site.start();
      const [job, ...twins] = await assertRanOnce(site, ['a']);
      assert.deepEqual([(await site.reports('lab/a', 210))[0].message, twins], [`slurm job ${job.id}`, []]);
    });
  }

  test('an sbatch that outlives the node lands after its successor, and is cancelled', async (t) => {
    const site = await open(t);
    intercept(site, 'sbatch', DIE, WAIT, `${REAL} >/dev/null`, ': >"$site/landed"');
    const flow = await site.start();
    await site.post(site.make('a'));
    await killed(flow);
    await site.start();
    await site.reports('lab/a', 210);
    write(site.path('go'), '');
    await until('the twin', () => existsSync(site.path('landed')));
    const jobs = await assertRanOnce(site, ['a']);
    assert.deepEqual(jobs.map(({ state }) => state).sort(), ['CANCELLED', 'COMPLETED']);
  });

  test('with no hold, a job that Slurm does not show is unknown until it lands', async (t) => {
    const site = await open(t, 'jobHold off');
    intercept(site, 'sbatch', DIE, WAIT, `${REAL} >/dev/null`);
    const unblock = site.recorder.block();
    const flow = await site.start();
    await site.post(site.make('a'));
    await killed(flow);
    await site.start();
    assert.match((await site.reports('lab/a', 510))[0].message, /unknown.*jobs resolve/);
    write(site.path('go'), '');
    await site.reports('lab/a', 210);
    unblock();
    assert.equal((await assertRanOnce(site, ['a'])).length, 1);
  });

  test('sbatch accepts the job and then hangs', async (t) => {
    const site = await open(t, 'timeout 3s');
    intercept(site, 'sbatch', `${REAL} >/dev/null`, WAIT);
    await site.start();
    await site.post(site.make('a'));
    assert.equal((await assertRanOnce(site, ['a'])).length, 1);
  });
});

test('racing submits of one key, some of them killed, print one job ID', async (t) => {
  const site = await open(t);
  const file = write(site.path('inbox', 'a'), 'a');
  intercept(site, 'sbatch', `${REAL} >/dev/null`, DIE);
  intercept(site, 'scontrol', DIE);
  const results = await Promise.all(
    Array.from({ length: 6 }, () => site.spawn('jobs', 'submit', '--id', 'k', site.flow, file).exited),
  );
  const [{ id }] = await assertRanOnce(site, ['a']);
  assert.deepEqual(results.map(({ stdout }) => stdout.trim()).sort(), ['', '', id, id, id, id]);
});

test('through kills at any moment, every file runs once', async (t) => {
  const site = await open(t);
  await (await site.start()).stop();
  const names = [];
  for (let round = 0; round < 12; round++) {
    const fresh = [`${round}a`, `${round}b`, ...ODD_NAMES.slice(round, round + 1)];
    names.push(...fresh);
    for (const name of fresh) site.make(name);
    await site.post(site.path('outbox'));
    const flow = await site.start();
    await sleep((round * 37) % 150);
    await flow.kill();
  }
  await site.start();
  await assertRanOnce(site, names);
});

test('while the controller is down files arrive, and their jobs run when it is back', async (t) => {
  const site = await open(t);
  site.env.SLURM_CONF = slurm.envFor(undefined, 2).SLURM_CONF;
  const resume = await slurm.interrupt();
  const flow = await site.start();
  await site.post('--wait', site.make('a'), site.make('b'));
  await flow.logged(/slurm jobs: .*Unable to contact/);
  await resume();
  await assertRanOnce(site, ['a', 'b']);
});
