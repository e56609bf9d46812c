import assert from 'node:assert/strict';
import { existsSync, rmSync, utimesSync } from 'node:fs';
import { describe, test } from 'node:test';
import { ODD_NAMES } from '../support/job-recorder.js';
import { JobSite } from '../support/job-site.js';
import { filesIn, textOf, until, write } from '../support/pitcher.js';
import { StandInCluster } from '../support/stand-in-cluster.js';

async function running(t, scheduler, ...lines) {
  const site = await new JobSite(t).connect();
  const cluster = new StandInCluster(site);
  site.env = cluster.env;
  site.configure(...lines, `job ${scheduler} ${site.recorder.script} --fast`);
  return { site, cluster, flow: await site.start() };
}

const states = (jobs) => jobs.map(({ state }) => state).join();

describe('jobs from arriving files', { concurrency: 3 }, () => {
  test('a file runs its job once, a re-post runs nothing, and each is told the job ID', async (t) => {
    const { site, cluster } = await running(t, 'lsf');
    const file = site.make('trigger', '');
    await site.post(file);
    assert.equal((await site.reports(file, 210))[0].message, 'lsf job 101');
    assert.match(await site.source.ok('trace', file), /cluster@.*201 delivered.*210 lsf job 101/);
    await site.recorder.until(1);
    const [{ args, relPath }] = site.recorder.runs;
    assert.deepEqual([args, relPath], [['--fast', site.path('inbox', 'trigger')], 'lab/trigger']);

    rmSync(site.path('inbox', 'trigger'));
    await site.post(file);
    assert.equal((await site.reports(file, 210, 2))[1].message, 'lsf job 101');
    assert.equal(cluster.jobs.length, 1);

    utimesSync(file, new Date(), new Date(Date.now() - 5000));
    await site.post(file);
    assert.equal((await site.reports(file, 210, 3))[2].message, 'lsf job 102');
  });

  for (const scheduler of ['local', 'lsf', 'pbs']) {
    test(`odd file names stay plain text under ${scheduler}`, async (t) => {
      const { site } = await running(t, scheduler);
      for (const name of ODD_NAMES) site.make(name);
      await site.post(site.path('outbox'));
      await site.recorder.until(ODD_NAMES.length);
      assert.deepEqual(site.recorder.files, ODD_NAMES.map((name) => site.path('inbox', name)).sort());
      assert.ok(!existsSync(site.path('injected')));
    });
  }

  test('post --id gives one job across two pumps, even to a client that has lost its state', async (t) => {
    const site = new JobSite(t);
    const first = await site.pump('first');
    const second = await site.pump('second', `upstream ${await first.link('second', 'feeder')}`);
    await site.connect(first, second);
    site.configure(`job local ${site.recorder.script}`);
    await site.start();
    const file = site.make('input.nc', 'one');
    await site.post('--id', 'run-7', file);
    const [{ message, route }] = await site.reports(file, 210);
    const [{ jobId, clientId }] = await site.jobs();
    assert.deepEqual([message, route, clientId], [`local job ${jobId}`, ['first', 'second'], 'run-7']);

    // Another post comes between, so no pump can tell the repeat by its last id.
    await site.post('--id', 'run-8', file);
    await site.reports(file, 210, 2);
    rmSync(site.path('source', 'state'), { recursive: true });
    site.make('input.nc', 'one');
    await site.post('--id', 'run-7', file);
    assert.equal((await site.reports(file, 210))[0].message, message);

    rmSync(site.path('source', 'state'), { recursive: true });
    await site.post('--id', 'run-8', site.make('input.nc', 'two'));
    assert.match((await site.reports(file, 510))[0].message, /the key run-8 was used for other content/);
    await site.recorder.until(2);
    assert.deepEqual(site.recorder.runs.map((run) => run.clientId).sort(), ['run-7', 'run-8']);
    assert.equal((await site.jobs()).length, 2);
  });

  test('the reason for a failure goes back to the source, and so do the IDs of reruns', async (t) => {
    const { site, cluster } = await running(t, 'pbs', 'jobOptions -q nowhere');
    const file = site.make('a');
    await site.post(file);
    assert.equal((await site.reports(file, 510))[0].message, 'pbs job failed: qsub: Unknown queue');
    site.configure(`job pbs ${site.recorder.script} --fast`);
    const [{ clientId }] = await site.jobs();
    for (const run of [0, 1]) {
      const id = await site.ok('jobs', 'rerun', clientId);
      await until(
        `a report of ${id}`,
        async () => (await site.reports(file, 210)).at(-1).message === `pbs job ${id}`,
      );
      await until('its end', () => cluster.jobs[run].ended);
    }
  });

  test('a local command that cannot start is reported', async (t) => {
    const site = await new JobSite(t).connect();
    site.configure('job local /no/such/program');
    await site.start();
    await site.post(site.make('a'));
    assert.match((await site.reports('lab/a', 510))[0].message, /could not start.*ENOENT/);
  });

  for (const fault of ['down', 'hang']) {
    test(`a scheduler fault (${fault}) delays jobs, never deliveries`, async (t) => {
      const { site, cluster, flow } = await running(t, 'lsf', 'timeout 3s');
      const mend = cluster.set(fault);
      const names = Array.from({ length: 12 }, (_, index) => `f${index}`).sort();
      await site.post('--wait', ...names.map((name) => site.make(name)));
      assert.deepEqual(filesIn(site.path('inbox')), names);
      await flow.logged(/lsf jobs: .*(is down|gave no answer)/);
      const reason = async () => (await site.worker.status(site.flow)).reason;
      await until('the cause in the status', async () => /lsf jobs/.test(await reason()));
      assert.equal((await flow.stop()).code, 0);

      await site.start();
      assert.deepEqual(site.recorder.runs, []);
      mend();
      await site.untilJobs((jobs) => jobs.every(({ state }) => state === 'released'));
      await until('every twin to go', () => cluster.jobs.every(({ ended }) => ended));
      assert.deepEqual(
        site.recorder.files,
        names.map((name) => site.path('inbox', name)),
      );
    });
  }

  test('jobsMax bounds the active jobs, and one that waits runs only on its own file', async (t) => {
    const { site } = await running(t, 'local', 'jobsMax 2');
    const unblock = site.recorder.block();
    for (const name of ['a', 'b', 'changed', 'dropped', 'last']) await site.post('--wait', site.make(name));
    await site.recorder.until(2);
    const jobs = await site.untilJobs((all) => states(all) === 'released,released,pending,pending,pending');
    write(site.path('inbox', 'changed'), 'half written');
    await site.ok('jobs', 'resolve', jobs[3].engineId, '--drop');
    unblock();
    await site.untilJobs((all) => states(all) === 'released,released,failed,failed,released');
    await site.recorder.until(3);
    assert.deepEqual(
      site.recorder.files,
      ['a', 'b', 'last'].map((name) => site.path('inbox', name)),
    );
    assert.match((await site.reports('lab/changed', 510))[0].message, /replaced before the job could start/);
  });

  test('a local job outlives a killed node, and is not run again', async (t) => {
    const { site, flow } = await running(t, 'local');
    const unblock = site.recorder.block();
    await site.post(site.make('a'));
    await site.recorder.until(1);
    await flow.kill();
    unblock();
    await site.untilJobs(([job]) => job.exitCode === 0);
    await site.start();
    await site.reports('lab/a', 210);
    assert.equal(site.recorder.runs.length, 1);
  });

  test('submit works beside the running flow, which finishes jobs after their line is gone', async (t) => {
    const { site, cluster, flow } = await running(t, 'pbs');
    assert.equal(await site.submit('k', write(site.path('by-hand'), '')), '101.head');
    const mend = cluster.set('down');
    await site.post('--wait', site.make('a'));
    await flow.stop();
    mend();
    site.configure();
    await site.start();
    await site.reports('lab/a', 210);
    assert.equal(textOf(site.path('inbox', 'a')), 'a');
  });
});
