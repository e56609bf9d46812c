import assert from 'node:assert/strict';
import { readlinkSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { MAX_MESSAGE_BYTES } from '../../src/core/message/limits.ts';
import { DataServer, describing, LARGE } from '../support/data-server.js';
import { write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

const REMOVE = { fileOp: { remove: '' } };
const silence = () => {};

function orders(items) {
  if (items.length < 2) return [items];
  return items.flatMap((item, index) => orders(items.toSpliced(index, 1)).map((rest) => [item, ...rest]));
}

/** A version that stays available, whatever comes after it. */
function version(web, relPath, text, members) {
  web.files.set(text, text);
  return web.message(relPath, { ...describing(text), retrievePath: text, ...members });
}

/** What a source did in a folder, and what must be there in the end. */
const HISTORIES = {
  'three writes': [
    (web, at) => ['one', 'two', 'three'].map((text) => version(web, `${at}/a`, text)),
    { a: 'three' },
  ],
  'two writes and a removal': [
    (web, at) => [
      version(web, `${at}/a`, 'one'),
      version(web, `${at}/a`, 'two'),
      web.message(`${at}/a`, REMOVE),
    ],
    {},
  ],
  'a write after a removal': [
    (web, at) => [
      version(web, `${at}/a`, 'one'),
      web.message(`${at}/a`, REMOVE),
      version(web, `${at}/a`, 'two'),
    ],
    { a: 'two' },
  ],
  'two renames': [
    (web, at) => [
      version(web, `${at}/a`, 'one'),
      version(web, `${at}/b`, 'one', { fileOp: { rename: `${at}/a` } }),
      version(web, `${at}/c`, 'one', { fileOp: { rename: `${at}/b` } }),
    ],
    { c: 'one' },
  ],
  'a rotated log': [
    (web, at) => [
      version(web, `${at}/a`, 'one'),
      version(web, `${at}/b`, 'one', { fileOp: { rename: `${at}/a` } }),
      version(web, `${at}/a`, 'two'),
    ],
    { a: 'two', b: 'one' },
  ],
};

describe('ordering', { concurrency: true }, () => {
  for (const [name, [history, end]] of Object.entries(HISTORIES)) {
    test(`${name}: the end is the same in any order, one by one or together`, async (t) => {
      const flow = await Receiving.start(t);
      const shuffled = (how) =>
        orders([0, 1, 2]).map((order) => {
          const at = `${how}${order.join('')}`;
          const messages = history(flow.web, at);
          return { at, messages: order.map((index) => messages[index]) };
        });
      const [apart, together] = [shuffled('apart'), shuffled('together')];
      for (const step of [0, 1, 2]) await flow.send(...apart.map(({ messages }) => messages[step]));
      await flow.send(...together.flatMap(({ messages }) => messages));
      await flow.settled();
      assert.deepEqual(
        Object.fromEntries(flow.files.map((path) => [path, flow.text(path)])),
        Object.fromEntries(
          [...apart, ...together].flatMap(({ at }) =>
            Object.entries(end).map(([file, text]) => [`${at}/${file}`, text]),
          ),
        ),
      );
    });
  }

  test('a removal is remembered over a restart', async (t) => {
    const flow = await Receiving.start(t);
    const creation = flow.web.offer('a', 'text');
    await flow.send(flow.web.message('a', REMOVE));
    await flow.restart();
    await flow.send(creation);
    assert.deepEqual([flow.files, flow.web.requests], [[], []]);
  });

  test("one source's clock has no say over another's files", async (t) => {
    const flow = await Receiving.start(t);
    await flow.send(flow.web.offer('a', 'one', { source: 'fast', pubTime: '20990101T000000' }));
    await flow.send(flow.web.offer('a', 'two', { source: 'right' }));
    assert.equal(flow.text('a'), 'two');
  });

  for (const [kind, size] of [
    ['small', 100],
    ['large', LARGE],
  ]) {
    test(`a newer write, removal or rename does not wait for a stalled ${kind} file`, async (t) => {
      const flow = await Receiving.start(t);
      const { web } = flow;
      const bytes = 'x'.repeat(size);
      await flow.publish(...['a', 'b', 'c'].map((name) => web.offerBy(name, bytes, silence)));
      await flow.until('three requests', () => web.requests.length === 3);
      await flow.send(
        web.offer('a', 'newer'),
        web.message('b', REMOVE),
        web.offer('d', bytes, { fileOp: { rename: 'c' } }),
      );
      await flow.settled();
      assert.deepEqual([flow.files, flow.text('a'), flow.givenUp], [['a', 'd'], 'newer', []]);
    });
  }

  test('a rename that overtakes a failing creation ends its retries', async (t) => {
    const flow = await Receiving.start(t);
    await flow.send(flow.web.offerBy('a', 'text', undefined));
    await flow.send(flow.web.offer('b', 'text', { fileOp: { rename: 'a' } }));
    await flow.settled();
    assert.deepEqual([flow.files, flow.givenUp], [['b'], []]);
  });

  test('a rename that failed still takes away its old name when a newer operation replaces it', async (t) => {
    const flow = await Receiving.start(t);
    await flow.send(flow.web.offer('a', 'old'));
    await flow.send(flow.web.offerBy('b', 'new', undefined, { fileOp: { rename: 'a' } }));
    await flow.send(flow.web.offer('c', 'new', { fileOp: { rename: 'b' } }));
    await flow.settled();
    assert.deepEqual(flow.files, ['c']);
  });

  test('renames and links need no download, here or at the next hop', async (t) => {
    const [relay, end] = await Promise.all([Receiving.start(t, ['strip 1']), Receiving.start(t)]);
    const { web } = relay;
    for (const message of [
      web.offer('top/one/a', 'text'),
      web.offer('top/one/b', 'text', { fileOp: { rename: 'top/one/a' } }),
      web.message('top/two', { fileOp: { rename: 'top/one', directory: '' } }),
      web.offer('top/hard', 'text', { fileOp: { hlink: 'two/b' } }),
      web.message('top/soft', { fileOp: { link: 'two/b' } }),
    ]) {
      await relay.send(message);
    }
    end.web.files.set('one/a', 'text');
    for (const message of relay.onward) await end.send({ ...message, baseUrl: end.web.url });
    for (const flow of [relay, end]) {
      assert.deepEqual([flow.files, flow.web.requests.length], [['hard', 'soft', 'two/b'], 1]);
      assert.equal(statSync(join(flow.inbox, 'hard')).nlink, 2);
      assert.equal(readlinkSync(join(flow.inbox, 'soft')), 'two/b');
    }
  });
});

describe('effects happen once', { concurrency: true }, () => {
  test('however often a message comes, and even if its file was taken away', async (t) => {
    const flow = await Receiving.start(t);
    const mirror = await DataServer.start(t);
    const message = flow.web.offer('a', 'text');
    await flow.send(message, message, { ...message, baseUrl: mirror.url });
    rmSync(join(flow.inbox, 'a'));
    await flow.restart();
    await flow.send(message);
    assert.deepEqual([flow.files, flow.announced, flow.web.hits('a')], [[], ['a'], 1]);
  });

  test('a re-post of what is held is forwarded with no download', async (t) => {
    const flow = await Receiving.start(t);
    const large = 'x'.repeat(LARGE);
    write(join(flow.inbox, 'found'), large);
    await flow.send(flow.web.offer('a', 'text', { id: 'first' }));
    await flow.send(flow.web.offer('a', 'text', { id: 'second' }));
    await flow.send(flow.web.offer('found', large, { id: 'third' }));
    assert.deepEqual(
      flow.onward.map(({ id }) => id),
      ['first', 'second', 'third'],
    );
    assert.equal(flow.web.requests.length, 1);
  });

  test('a re-post repairs what is damaged or missing', async (t) => {
    const flow = await Receiving.start(t);
    const post = () =>
      flow.send(
        flow.web.offer('damaged', 'text'),
        flow.web.offer('missing', 'text'),
        flow.web.offer('no checksum', 'text', { identity: undefined, mtime: '20200101T000000' }),
      );
    await post();
    for (const name of ['damaged', 'no checksum']) write(join(flow.inbox, name), 'tent');
    rmSync(join(flow.inbox, 'missing'));
    await post();
    assert.deepEqual(
      flow.files.map((name) => flow.text(name)),
      ['text', 'text', 'text'],
    );
  });

  for (const [basis, passed] of Object.entries({ path: [0, 2, 3, 4], name: [0, 4], data: [0, 2] })) {
    test(`a winnow with nodupe_basis ${basis} passes each file once, over a restart too`, async (t) => {
      const flow = await Receiving.start(t, [`nodupe_basis ${basis}`], { component: 'winnow' });
      const messages = () =>
        [
          ['x/a', 'one'],
          ['x/a', 'one'],
          ['x/a', 'two'],
          ['y/a', 'one'],
          ['x/b', 'one'],
        ].map(([path, text], index) => flow.web.offer(path, text, { index }));
      await flow.send(...messages());
      await flow.restart();
      await flow.send(...messages());
      assert.deepEqual(flow.onward.map(({ index }) => index).sort(), passed);
    });
  }

  test('nodupe forgets after nodupe_ttl, and never counts a failure as seen', async (t) => {
    const flow = await Receiving.start(t, ['nodupe_ttl 1h']);
    await flow.send(flow.web.offerBy('a', 'text', undefined));
    await flow.send(flow.web.offer('a', 'text'));
    await flow.send(flow.web.offer('a', 'text'));
    assert.deepEqual(flow.announced, ['a']);
    flow.services.ledger.run('UPDATE seen SET updated = updated - 3600001');
    await flow.send(flow.web.offer('a', 'text'));
    assert.deepEqual(flow.announced, ['a', 'a']);
  });

  test('a shovel passes on what its rules accept, unchanged, and fetches nothing', async (t) => {
    const flow = await Receiving.start(t, ['reject .*\\.tmp'], { component: 'shovel' });
    const { web } = flow;
    const messages = [
      web.offer('x/a', 'text', { source: 'ann', custom: { list: [1] } }),
      web.message('x/a', REMOVE),
    ];
    await flow.send(...messages, web.offer('b.tmp', 'text'));
    assert.deepEqual([flow.onward, web.requests], [messages, []]);
  });

  test('a bad message is logged once and set aside, and the next one flows', async (t) => {
    const flow = await Receiving.start(t);
    const good = flow.web.offer('a', 'text');
    const bad = [
      'not JSON',
      '',
      '[]',
      'null',
      { ...good, relPath: undefined },
      { ...good, relPath: 7 },
      { ...good, pubTime: 'yesterday' },
      { ...good, size: -1 },
      { ...good, identity: { method: 'sha512', value: 'short' } },
      { ...good, fileOp: { explode: '' } },
      { ...good, relPath: 'a\0b' },
      { ...good, relPath: 'a/'.repeat(3000) },
      { ...good, relPath: 'b', baseUrl: 'gopher://old.invalid/' },
      { ...good, relPath: 'c', baseUrl: 'http://' },
      { ...good, deep: JSON.parse('['.repeat(100) + ']'.repeat(100)) },
      { ...good, padding: 'x'.repeat(MAX_MESSAGE_BYTES) },
    ];
    await flow.send(...bad, ...bad, good);
    assert.deepEqual([flow.announced, flow.waiting, flow.givenUp.length], [['a'], 0, bad.length]);
    assert.equal(flow.log.filter((line) => line.includes(' error ')).length, bad.length);
  });
});
