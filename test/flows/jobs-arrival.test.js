import assert from 'node:assert/strict';
import { basename, join } from 'node:path';
import { describe, test } from 'node:test';
import { listJobs } from '../../src/core/ledger/jobs-list.ts';
import { write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

const JOB = `job local "${process.execPath}" --version`;

/** The files that have a job, once every job has ended. */
async function jobsOf(flow) {
  const { ledger } = flow.services;
  await flow.until('the jobs', () => !ledger.get("SELECT 1 FROM jobs WHERE active OR state = 'pending'"));
  return listJobs(ledger).map(({ path }) => basename(path));
}

describe('which arrivals have a job', { concurrency: true }, () => {
  test('only files that a job line covers, and no link, folder or removal', async (t) => {
    const flow = await Receiving.start(t, ['accept .*txt', JOB, 'reject .*tmp', 'accept .*']);
    const { web } = flow;
    await flow.send(web.offer('a.txt', 'a'), web.offer('b.tmp', 'b'), web.offer('c.nc', 'c'));
    await flow.send(
      web.offer('link.nc', '', { fileOp: { link: 'c.nc' } }),
      web.offer('folder.nc', '', { fileOp: { directory: '' } }),
      web.offer('gone.nc', '', { fileOp: { remove: '' } }),
    );
    assert.deepEqual(await jobsOf(flow), ['c.nc']);
  });

  test('wrong bytes have none until the right ones come', async (t) => {
    const flow = await Receiving.start(t, [JOB]);
    const message = flow.web.offer('a', 'right');
    flow.web.offer('a', 'wrong');
    await flow.send(message);
    assert.deepEqual([await jobsOf(flow), flow.waiting], [[], 1]);
    flow.web.offer('a', 'right');
    await flow.settled();
    assert.deepEqual(await jobsOf(flow), ['a']);
  });

  test('copies of a message have one, together or after a restart', async (t) => {
    const flow = await Receiving.start(t, [JOB]);
    const message = flow.web.offer('a', 'text', { mtime: '20270101T000000' });
    await flow.send(message, message, message);
    await flow.restart();
    await flow.send(message, flow.web.offer('a', 'text', { mtime: message.mtime }));
    assert.deepEqual(await jobsOf(flow), ['a']);
  });

  for (const overwrite of ['on', 'off']) {
    test(`a file that a crash left unrecorded has its job, with overwrite ${overwrite}`, async (t) => {
      const flow = await Receiving.start(t, [JOB, `overwrite ${overwrite}`]);
      write(join(flow.inbox, 'a'), 'text');
      await flow.send(flow.web.offer('a', 'text'));
      assert.deepEqual(await jobsOf(flow), ['a']);
    });
  }

  test('a file that overwrite off keeps out has none', async (t) => {
    const flow = await Receiving.start(t, [JOB, 'overwrite off']);
    write(join(flow.inbox, 'a'), 'mine');
    await flow.send(flow.web.offer('a', 'text'));
    assert.deepEqual(await jobsOf(flow), []);
  });

  test('the job is recorded with the outcome or not at all', async (t) => {
    const flow = await Receiving.start(t, [JOB]);
    const { ledger } = flow.services;
    ledger.run("CREATE TEMP TRIGGER fault BEFORE INSERT ON jobs BEGIN SELECT raise(ABORT, 'cut off'); END");
    await flow.send(flow.web.offer('a', 'text'));
    assert.deepEqual([ledger.all('SELECT * FROM paths'), flow.waiting], [[], 1]);
    ledger.run('DROP TRIGGER fault');
    await flow.settled();
    assert.deepEqual(await jobsOf(flow), ['a']);
  });
});
