import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { JobSite } from '../support/job-site.js';
import { until, write } from '../support/pitcher.js';

/** `lines` are added to the source's config. A second subscriber is away, so each file becomes overdue. */
async function running(t, ...lines) {
  const site = new JobSite(t);
  const pump = await site.pump('hub', 'deadman 1s');
  await site.connect(pump);
  const link = await pump.link('away', 'subscriber');
  await (await site.home('away').start('subscribe', site.folder('unread'), '--via', link)).stop();
  appendFileSync(join(site.source.dir, 'config/post/out.conf'), `${lines.join('\n')}\n`);
  site.configure(`job local ${site.recorder.script}`);
  await site.start();
  return site;
}

async function repost(site, file) {
  const traces = async () => JSON.parse(await site.source.ok('trace', '--json', file));
  await until('it to be overdue', async () => (await traces()).at(-1).state === 'overdue');
  await site.source.ok('repost', '--overdue');
}

/** Takes each step once the source has the job ID of the one before. */
async function assertOneJob(site, file, ...steps) {
  for (const [index, step] of steps.entries()) {
    await step();
    await site.reports(file, 210, index + 1);
  }
  assert.equal((await site.jobs()).length, 1);
}

describe('the same request again runs no second job', { concurrency: 3 }, () => {
  for (const line of ['strip 1', 'identity random']) {
    test(`repost, from a source with ${line}`, async (t) => {
      const site = await running(t, line);
      const file = site.make('day/input.nc');
      await assertOneJob(
        site,
        file,
        () => site.post(file),
        () => repost(site, file),
      );
    });
  }

  test('a plain post of a file that was posted with a key', async (t) => {
    const site = await running(t);
    const file = site.make('input.nc');
    await assertOneJob(
      site,
      file,
      () => site.post('--id', 'run-7', file),
      () => site.post(file),
    );
  });

  test('a private file in segments, with its copy in place or gone', async (t) => {
    const site = await running(t, 'segmentSize 64kb', 'readers cluster@hub,away@hub');
    const bytes = randomBytes(300_000);
    const file = site.make('large.nc', bytes);
    const copy = site.path('inbox', 'large.nc');
    await assertOneJob(
      site,
      file,
      () => site.post(file),
      () => site.post(file),
      () => (rmSync(copy), repost(site, file)),
    );
    assert.ok(readFileSync(copy).equals(bytes));
  });

  test('jobs submit, with the config named by a path that leads through a link', async (t) => {
    const site = new JobSite(t);
    site.configure(`job local ${site.recorder.script}`);
    const file = write(site.path('data.nc'), 'data');
    symlinkSync(realpathSync(site.worker.dir), site.path('alias'));
    const byPath = site.path('alias', 'config', `${site.flow}.conf`);
    assert.equal(await site.ok('jobs', 'submit', '--id', 'k', byPath, file), await site.submit('k', file));
  });
});

test('two keys for one file each have their job, though both wait in the queue', async (t) => {
  const site = await new JobSite(t).connect();
  site.configure(`job local ${site.recorder.script}`);
  await (await site.start()).stop();
  const file = site.make('input.nc');
  for (const key of ['run-7', 'run-8']) await site.post('--id', key, file);
  await site.start();
  await site.recorder.until(2);
  assert.deepEqual(site.recorder.runs.map(({ clientId }) => clientId).sort(), ['run-7', 'run-8']);
});
