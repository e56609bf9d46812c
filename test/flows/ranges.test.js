import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { inRanges, noise, SEGMENT } from '../support/large-files.js';
import { Receiving } from '../support/receiving.js';

const LINES = [`segmentSize ${SEGMENT}`];
const BYTES = noise(40 * SEGMENT + 123);
const HALF = 20 * SEGMENT;

const offsets = ({ web }) => web.requests.map(({ headers }) => Number(headers.range.match(/\d+/)[0]));
const keptBytes = ({ services }) => services.ledger.get('SELECT count(*) AS n FROM segments').n * SEGMENT;

function assertArrived(flow, bytes = BYTES) {
  assert.deepEqual(flow.files, ['big']);
  assert.ok(flow.bytes('big').equals(bytes));
  assert.equal(flow.services.ledger.get('SELECT count(*) AS n FROM assemblies').n, 0);
}

/** Leaves a download with its first half on disk, and its server silent about the rest. */
async function halfway(t, lines = LINES) {
  const flow = await Receiving.start(t, lines);
  const silent = inRanges(BYTES, (offset) => offset >= HALF);
  await flow.publish(flow.web.offerBy('big', BYTES, silent));
  await flow.until('the first half', () => keptBytes(flow) === HALF);
  return flow;
}

test('a large file comes in ranges, more of them at once from a distant server', async (t) => {
  const flow = await Receiving.start(t, LINES);
  let [open, most] = [0, 0];
  const distant = async () => {
    most = Math.max(most, ++open);
    await sleep(100);
    open--;
  };
  await flow.send(flow.web.offerBy('big', BYTES, inRanges(BYTES, distant)));
  assertArrived(flow);
  assert.equal(flow.web.hits('big'), 41);
  assert.ok(most > 2 && most <= 12, `${most} at once`);
  assert.deepEqual(flow.announced, ['big']);
});

test('a download shows its progress, and holds up no small file', async (t) => {
  const flow = await halfway(t);
  const [{ relPath, direction, bytes, size, secondsLeft }] = flow.flow.status().transfers;
  assert.deepEqual([relPath, direction, bytes, size], ['big', 'receiving', HALF, BYTES.length]);
  assert.ok(secondsLeft > 0);
  await flow.publish(flow.web.offer('small', 'it does not wait'));
  await flow.until('a small file', () => flow.text('small'));
});

test('ranges left by an earlier run are not fetched again', async (t) => {
  const flow = await halfway(t);
  await flow.flow.stop();
  flow.web.requests = [];
  flow.web.files.set('big', inRanges(BYTES));
  await flow.restart();
  await flow.settled();
  assertArrived(flow);
  assert.equal(Math.min(...offsets(flow)), HALF);
  assert.deepEqual(flow.flow.status().transfers, []);
});

for (const [what, spoil] of Object.entries({
  damaged: (path) => writeFileSync(path, 'damage', { flag: 'r+' }),
  removed: (path) => rmSync(path),
})) {
  test(`a partial file that was ${what} meanwhile is fetched anew`, async (t) => {
    const flow = await halfway(t);
    await flow.flow.stop();
    spoil(join(flow.inbox, flow.files[0]));
    flow.web.files.set('big', inRanges(BYTES));
    await flow.restart();
    await flow.settled();
    assertArrived(flow);
  });
}

test('a failed range is all that a retry fetches, and a wrong one never gets the name', async (t) => {
  const flow = await Receiving.start(t, LINES);
  let cuts = 1;
  const cutOnce = (offset, part, response) =>
    offset === HALF && cuts-- > 0 && response.end(part.subarray(0, 100));
  await flow.send(flow.web.offerBy('big', BYTES, inRanges(BYTES, cutOnce)));
  await flow.settled();
  assertArrived(flow);
  assert.equal(flow.web.hits('big'), 42);

  const wrong = (offset, part, response) => offset === HALF && response.end(Buffer.alloc(part.length));
  await flow.send(flow.web.offerBy('bad', BYTES, inRanges(BYTES, wrong)));
  assert.match(flow.log.join('\n'), /bad: wrong checksum/);
  assert.ok(!flow.files.includes('bad'));
});

test('a server with no ranges gives the file whole, and so does one with no checksum to go by', async (t) => {
  const flow = await Receiving.start(t, LINES);
  await flow.send(flow.web.offer('big', BYTES));
  assertArrived(flow);
  const other = noise(BYTES.length, 1);
  flow.web.requests = [];
  await flow.send(flow.web.offerBy('big', other, inRanges(other), { identity: undefined }));
  assertArrived(flow, other);
  assert.equal(flow.web.hits('big'), 1);
});

test('a newer version, or giving up, leaves no partial file', async (t) => {
  const flow = await halfway(t, [...LINES, 'retry_ttl 0.3s']);
  await flow.send(flow.web.offer('big', 'small now'));
  assertArrived(flow, Buffer.from('small now'));

  const broken = (offset, _, response) => offset >= HALF && response.writeHead(500).end();
  await flow.send(flow.web.offerBy('big', BYTES, inRanges(BYTES, broken)));
  await flow.until('it to be given up', () => flow.givenUp.length === 1 && flow.files.length === 1);
  assert.equal(flow.text('big'), 'small now');
});

test('a removal takes away the partial file of a download that waits for another try', async (t) => {
  const flow = await Receiving.start(t, LINES);
  const broken = (offset, _, response) => offset >= HALF && response.writeHead(500).end();
  await flow.send(flow.web.offerBy('big', BYTES, inRanges(BYTES, broken)));
  assert.equal(flow.files.length, 1);
  await flow.send(flow.web.message('big', { fileOp: { remove: '' } }));
  assert.deepEqual([flow.files, keptBytes(flow)], [[], 0]);
});
