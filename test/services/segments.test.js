import assert from 'node:assert/strict';
import { appendFileSync, closeSync, openSync, statSync, truncateSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { assertSame, bytesAt, MIB, noise, watchSpools } from '../support/large-files.js';
import { Network } from '../support/network.js';
import { filesIn, until } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { BIG, CUT, PART, segmentCases, SMALL_PUMP } from '../support/segment-cases.js';
import { keepBooks } from '../support/synthetic-file.js';

const GIB = 1024 * MIB;
const VHOSTS = Array.from({ length: 20 }, (_, index) => `pump${index}`);
const rabbit = await startRabbit({ vhosts: VHOSTS });
after(() => rabbit.kill());

const unused = [...VHOSTS];
const onRabbit = (t) => new Network(t, async () => [`broker ${rabbit.url('feeder')}${unused.pop()}`]);

void describe('segments, with each pump on RabbitMQ', { concurrency: 2 }, () => segmentCases(onRabbit));

test('a plain reader of the broker hears of a large file once, and verifies it', async (t) => {
  const net = new Network(t);
  const broker = rabbit.url('feeder') + unused.pop();
  const hub = await net.pump('hub', `broker ${broker}`);
  const [home, inbox] = [net.home('plain'), net.folder('inbox')];
  home.config(
    'subscribe/in',
    `broker ${broker}`,
    'exchange xpublic',
    `directory ${inbox}`,
    'messageDebugDump on',
    CUT,
  );
  const [alice, reader] = await Promise.all([
    net.source(hub, 'alice', CUT),
    home.start('foreground', 'subscribe/in'),
  ]);
  await alice.post(alice.file('big', BIG));
  await reader.logged(/delivered/);
  await assertSame(join(inbox, filesIn(inbox)[0]), join(alice.folder, 'big'));
  assert.equal(reader.stderr.match(/received on/g).length, 1);
  assert.doesNotMatch(reader.stderr, /"segment"/);
});

for (const size of ['roomy', 'small']) {
  test(`the ${size} nodes of one pump share the segments of a file`, async (t) => {
    const net = new Network(t);
    const top = await net.pump('top');
    const lines = [
      'name farm',
      `broker ${rabbit.url('feeder')}${unused.pop()}`,
      `upstream ${await top.link('farm', 'feeder')}`,
      ...(size === 'small' ? [SMALL_PUMP] : []),
    ];
    const nodes = [await net.pump('one', ...lines), await net.pump('two', ...lines)];
    const [alice, bob] = await Promise.all([net.source(top, 'alice', CUT), net.subscriber(nodes[0], 'bob')]);
    await until(
      'both nodes to know the reader',
      async () => (await nodes[1].home.status('pump')).pump.readers.length > 0,
    );
    const original = alice.file('big', noise(100 * PART));
    await alice.post('--wait', original);
    await assertSame(join(bob.inbox, 'alice/big'), original);
    const whole = size === 'small' ? 0 : 100 * PART;
    await until('the pieces to be freed', () => bytesAt(nodes[0]) + bytesAt(nodes[1]) === whole);
  });
}

test('more than 4 GiB crosses two pumps of 256 MiB, past a subscriber that is asleep', async (t) => {
  const net = new Network(t);
  const first = await net.pump('first', 'spoolMax 256MiB');
  const last = await net.below('last', [first], 'spoolMax 256MiB');
  const [alice, bob, sleeper] = await Promise.all([
    net.source(first, 'alice'),
    net.subscriber(last, 'bob'),
    net.subscriber(last, 'sleeper'),
  ]);
  await sleeper.process.stop();
  // Sparse, but with something of its own in every segment.
  const original = alice.file('huge', '');
  truncateSync(original, 4 * GIB + 40 * MIB);
  const fd = openSync(original, 'r+');
  for (let offset = 0; offset < 4 * GIB + 40 * MIB; offset += 7 * MIB) writeSync(fd, `at ${offset}`, offset);
  closeSync(fd);
  appendFileSync(original, 'the end');
  const peaks = watchSpools(t, first, last);
  await alice.post(original);
  await alice.traced('alice/huge', ({ events }) =>
    events.some(({ code, user }) => code === 201 && user === 'bob'),
  );
  assert.ok(Math.max(...peaks) <= 256 * MIB, `${peaks.join()} bytes were held`);
  assert.ok(statSync(join(bob.inbox, 'alice/huge')).size > 2 ** 32);
  await assertSame(join(bob.inbox, 'alice/huge'), original);
});

test('the books of a 1 TiB file take no more memory, and no longer messages, at its end than near its start', async (t) => {
  const { quarters, announced } = await keepBooks(t, 1024 * GIB + 1);
  assert.deepEqual(
    announced.map(({ relPath, size }) => [relPath, size]),
    [['huge', 2 ** 40 + 1]],
  );
  assert.ok(quarters[3].heapMiB < quarters[0].heapMiB + 1, JSON.stringify(quarters));
  assert.ok(quarters[3].messageBytes <= quarters[0].messageBytes + 2, JSON.stringify(quarters));
});
