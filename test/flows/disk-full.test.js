import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { test } from 'node:test';
import { LARGE } from '../support/data-server.js';
import { limitSpace, sameThreadDisk } from '../support/file-systems.js';
import { Receiving } from '../support/receiving.js';

for (const [kind, size, code] of [
  ['small', 100, 'ENOSPC'],
  ['large', LARGE, 'EDQUOT'],
]) {
  test(`${code} holds ${kind} files beyond retry_ttl, and the flow resumes by itself`, async (t) => {
    const space = limitSpace(t, code);
    const flow = await Receiving.start(t, ['retry_ttl 0.1s'], { disk: sameThreadDisk });
    const bytes = randomBytes(size);
    await flow.send(flow.web.offer('old', 'text'));
    space.full = true;
    await flow.publish(flow.web.offer('old', bytes), flow.web.offer('new', bytes));
    await flow.until('a probe to fail too', () => space.failures > 2 && flow.files.length === 1);
    const { state, reason } = flow.flow.status();
    assert.equal(state, 'held');
    assert.match(reason, /the disk is full/);
    assert.deepEqual([flow.text('old'), flow.announced], ['text', ['old']]);
    assert.deepEqual([flow.queued, flow.waiting, flow.givenUp], [2, 0, []]);

    space.full = false;
    await flow.settled();
    assert.deepEqual([flow.files, flow.bytes('old'), flow.bytes('new')], [['new', 'old'], bytes, bytes]);
    assert.equal(flow.flow.status().state, 'running');
    assert.equal(flow.log.filter((line) => line.includes('disk is full')).length, 1);
  });
}

test('a held flow stops, and loses nothing', async (t) => {
  const space = limitSpace(t);
  const flow = await Receiving.start(t, [], { disk: sameThreadDisk });
  space.full = true;
  await flow.publish(flow.web.offer('a', 'text'));
  await flow.until('the hold', () => flow.flow.status().state === 'held');
  await flow.flow.stop();
  space.full = false;
  await flow.restart();
  await flow.settled();
  assert.equal(flow.text('a'), 'text');
});
