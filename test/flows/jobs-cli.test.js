import assert from 'node:assert/strict';
import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { describe, test } from 'node:test';
import { ODD_NAMES } from '../support/job-recorder.js';
import { JobSite } from '../support/job-site.js';
import { filesIn, until, write } from '../support/pitcher.js';
import { StandInCluster } from '../support/stand-in-cluster.js';

function onCluster(t, scheduler, ...lines) {
  const site = new JobSite(t);
  const cluster = new StandInCluster(site);
  site.env = cluster.env;
  site.configure(...lines, `job ${scheduler} ${site.recorder.script}`);
  return { site, cluster, file: write(site.path('data.nc'), 'data') };
}

/** Leaves a job that ran and was forgotten, or never ran, in the state `unknown`. */
async function inDoubt(t, { ran }) {
  const { site, cluster, file } = onCluster(t, 'lsf', 'jobHold off');
  const resume = cluster.set('hang-after-submit');
  const submit = site.spawn('jobs', 'submit', '--id', 'k', site.flow, file);
  await until('its end', () => cluster.jobs[0]?.ended);
  await submit.kill();
  resume();
  cluster.forgetEnded();
  if (!ran) site.recorder.clear();
  assert.match(
    await site.refused('jobs', 'submit', '--id', 'k', site.flow, file),
    /is unknown.*jobs resolve/,
  );
  assert.equal(cluster.jobs.length, 1);
  return { site, cluster, file };
}

describe('pitcher jobs', { concurrency: 4 }, () => {
  for (const scheduler of ['local', 'lsf', 'pbs']) {
    test(`submits of one key to ${scheduler}, at once and later, print one job ID and run once`, async (t) => {
      const { site, file } = onCluster(t, scheduler);
      const ids = await Promise.all([1, 2, 3, 4].map(() => site.submit('run-7', file)));
      await site.recorder.until(1);
      rmSync(file);
      ids.push(await site.submit('run-7', file));
      assert.equal(new Set(ids).size, 1);
      const [row, ...others] = await site.jobs();
      assert.deepEqual(
        [row.clientId, row.jobId, row.state, row.path, others],
        ['run-7', ids[0], 'released', file, []],
      );
      assert.deepEqual(
        site.recorder.runs.map(({ args, path, engineId, clientId }) => [args, path, engineId, clientId]),
        [[[file], file, row.engineId, 'run-7']],
      );
    });
  }

  test('a key stands for one file with one content', async (t) => {
    const { site, file } = onCluster(t, 'local');
    const refused = (key, path) => site.refused('jobs', 'submit', '--id', key, site.flow, path);
    const first = await site.submit('a', file);
    assert.match(await refused('a', write(site.path('other.nc'), 'data')), /used for another file/);
    write(file, 'DATA');
    assert.match(await refused('a', file), /has changed since/);
    assert.match(await refused('b', site.path('missing')), /there is no file/);
    assert.match(await refused('b', site.dir), /not a regular file/);
    assert.match(await refused('', file), /1 to 200 characters/);
    symlinkSync(file, site.path('link'));
    assert.notEqual(await site.submit('b', site.path('link')), first);
    assert.equal((await site.jobs()).length, 2);
  });

  test('odd names and keys stay plain text under bsub', async (t) => {
    const { site } = onCluster(t, 'lsf');
    const paths = ODD_NAMES.map((name) => write(site.path(name), name));
    await Promise.all(
      ODD_NAMES.map((name) => site.ok('jobs', 'submit', `--id=${name}`, site.flow, '--', name)),
    );
    await site.recorder.until(paths.length);
    assert.deepEqual(site.recorder.files, paths.toSorted());
    assert.deepEqual(site.recorder.runs.map(({ clientId }) => clientId).sort(), ODD_NAMES.toSorted());
    assert.ok(!existsSync(site.path('injected')));
  });

  test("list shows a local job's exit code and output", async (t) => {
    const site = new JobSite(t);
    assert.equal(await site.ok('jobs', 'list'), 'no jobs');
    site.configure(`job local sh -c 'echo "bad $1" >&2; exit 3' sh`);
    const file = write(site.path('in'), '');
    await site.submit('k', file);
    const [job] = await site.untilJobs(([first]) => first.exitCode !== undefined);
    assert.deepEqual([job.exitCode, job.output], [3, `bad ${file}\n`]);
    assert.match(
      await site.ok('jobs', 'list', '--id', 'k'),
      /^CLIENT ID.*\nk .* released .*exit code 3.*\n\nbad \//,
    );
    assert.equal(await site.ok('jobs', 'list', site.flow, '--state', 'failed'), 'no jobs');
  });

  test('a job that the scheduler refuses fails with the reason, and rerun takes the mended options', async (t) => {
    const { site, cluster, file } = onCluster(t, 'lsf', 'jobOptions -q nowhere');
    const submit = ['jobs', 'submit', '--id', 'k', site.flow, file];
    assert.match(await site.refused(...submit), /failed: bsub: nowhere: No such queue/);
    site.configure('jobOptions -q short', `job lsf ${site.recorder.script}`);
    assert.match(await site.refused(...submit), /No such queue/);
    const id = await site.ok('jobs', 'rerun', 'k');
    assert.deepEqual([cluster.details(id).queue, await site.ok(...submit)], ['short', id]);
    assert.deepEqual(
      (await site.jobs()).map(({ state, run }) => `${run} ${state}`),
      ['1 failed', '2 released'],
    );
  });

  test('rerun waits for the job to end, and wants the same file', async (t) => {
    const { site, cluster, file } = onCluster(t, 'pbs');
    const unblock = site.recorder.block();
    const first = await site.submit('k', file);
    assert.match(await site.refused('jobs', 'rerun', first), /still queued or running/);
    assert.match(await site.refused('jobs', 'rerun', 'other'), /no job has the ID other/);
    assert.match(await site.refused('jobs', 'resolve', 'k'), /nothing to resolve/);
    unblock();
    await until('its end', () => cluster.jobs[0].ended);
    assert.notEqual(await site.ok('jobs', 'rerun', first), first);
    await until('its end', () => cluster.jobs[1].ended);
    write(file, 'other');
    assert.match(await site.refused('jobs', 'rerun', 'k'), /no longer the file/);
    assert.equal(site.recorder.runs.length, 2);
  });

  test('a submission that is accepted and then hangs is found by name', async (t) => {
    const { site, cluster, file } = onCluster(t, 'lsf', 'timeout 3s');
    cluster.set('hang-after-submit');
    assert.equal(await site.submit('k', file), '101');
    await site.recorder.until(1);
    assert.equal(cluster.jobs.length, 1);
  });

  test('while the scheduler is down, the job is recorded and list gives the cause', async (t) => {
    const { site, cluster, file } = onCluster(t, 'pbs');
    const mend = cluster.set('down');
    const submit = site.spawn('jobs', 'submit', '--id', 'k', site.flow, file);
    await site.untilJobs(([job]) => job?.state === 'pending' && /cannot connect/.test(job.error));
    const { code, stdout, stderr } = await submit.stop();
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(stderr, /It is recorded/);
    mend();
    assert.equal(await site.submit('k', file), '101.head');
  });

  test('a submission that outlives a killed command is used, and leaves no file', async (t) => {
    const { site, cluster, file } = onCluster(t, 'lsf');
    site.env.TMPDIR = site.folder('temporary');
    const resume = cluster.set('hang-after-submit');
    const submit = site.spawn('jobs', 'submit', '--id', 'k', site.flow, file);
    await until('the job', () => cluster.jobs.length > 0);
    await submit.kill();
    assert.equal(filesIn(site.env.TMPDIR).length, 1);
    resume();
    await until('its script to go', () => filesIn(site.env.TMPDIR).length === 0);
    assert.deepEqual([await site.submit('k', file), cluster.jobs.length], ['101', 1]);
    await site.recorder.until(1);
  });

  test('a job in doubt that ran is given its ID by hand', async (t) => {
    const { site, cluster, file } = await inDoubt(t, { ran: true });
    assert.match(await site.refused('jobs', 'rerun', 'k'), /may have run/);
    assert.match(await site.refused('jobs', 'resolve', 'k'), /shows no job named/);
    assert.equal(await site.ok('jobs', 'resolve', 'k', '--ran', '101'), '101');
    assert.deepEqual([await site.submit('k', file), cluster.jobs.length], ['101', 1]);
  });

  test('a job in doubt that did not run is submitted when the user says so', async (t) => {
    const { site } = await inDoubt(t, { ran: false });
    assert.equal(await site.ok('jobs', 'resolve', 'k', '--not-run'), '102');
    await site.recorder.until(1);
  });

  test('what the scheduler shows outranks a claim that the job did not run', async (t) => {
    const { site, cluster } = await inDoubt(t, { ran: true });
    cluster.set('101.forgotten')();
    assert.deepEqual([await site.ok('jobs', 'resolve', 'k', '--not-run'), cluster.jobs.length], ['101', 1]);
  });

  test('a job in doubt can be dropped', async (t) => {
    const { site, cluster } = await inDoubt(t, { ran: true });
    assert.deepEqual([await site.ok('jobs', 'resolve', 'k', '--drop'), cluster.jobs.length], ['failed', 1]);
  });
});
