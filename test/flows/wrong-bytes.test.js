import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { describing, LARGE } from '../support/data-server.js';
import { write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

/** @type {[string, number, object][]} */
const KINDS = [
  ['small', 100, {}],
  ['large', LARGE, {}],
  ['unknown-size', 100, { size: undefined }],
];

/** Each gives what is served in the place of the right bytes, and the cause that must be named. */
const FAULTS = {
  'too long': [(bytes) => Buffer.concat([bytes, randomBytes(50)]), /wrong (size|checksum)/],
  'far too long': [() => randomBytes(2 * LARGE), /wrong (size|checksum)/],
  'too short': [(bytes) => bytes.subarray(1), /wrong (size|checksum)/],
  empty: [() => '', /wrong (size|checksum)/],
  'other bytes': [(bytes) => randomBytes(bytes.length), /wrong checksum/],
  'a login page': [() => '<html>Please log in</html>', /wrong (size|checksum)/],
  'an error page': [(bytes) => (response) => response.writeHead(500).end(bytes), /answered 500/],
  missing: [() => undefined, /answered 404/],
  'cut off': [
    (bytes) => (response) =>
      response
        .writeHead(200, { 'content-length': bytes.length })
        .write(bytes.subarray(1), () => response.destroy()),
    /closed|reset/i,
  ],
};

describe('wrong bytes', { concurrency: true }, () => {
  for (const [kind, size, members] of KINDS) {
    test(`${kind} files are retried, abandoned and revived, and leave no trace meanwhile`, async (t) => {
      const flow = await Receiving.start(t, ['retry_ttl 1s']);
      const bytes = randomBytes(size);
      const names = Object.keys(FAULTS).sort();
      await flow.send(...names.map((name) => flow.web.offerBy(name, bytes, FAULTS[name][0](bytes), members)));
      await flow.settled();
      assert.deepEqual(flow.files, []);
      assert.deepEqual(flow.onward, []);
      for (const name of names) {
        const lines = flow.log.filter((line) => line.includes(`: ${name}: abandoned after`));
        assert.equal(lines.length, 1, name);
        assert.match(lines[0], FAULTS[name][1]);
        assert.ok(flow.web.hits(name) > 1);
        flow.web.files.set(name, bytes);
      }

      assert.equal(flow.revive(), names.length);
      await flow.settled();
      assert.deepEqual(flow.files, names);
      assert.deepEqual(flow.announced.sort(), names);
      for (const name of names) assert.deepEqual(flow.bytes(name), bytes);
      assert.deepEqual(flow.givenUp, []);
    });

    test(`a good ${kind} file is not replaced by a bad download`, async (t) => {
      const flow = await Receiving.start(t);
      await flow.send(flow.web.offer('a', 'good'));
      await flow.send(flow.web.offerBy('a', randomBytes(size), randomBytes(size), members));
      assert.equal(flow.waiting, 1);
      assert.equal(flow.text('a'), 'good');
    });

    test(`a ${kind} file rewritten before it is fetched arrives in its new version`, async (t) => {
      const flow = await Receiving.start(t);
      const latest = randomBytes(size);
      const first = flow.web.offer('a', randomBytes(size), members);
      const second = flow.web.offer('a', latest, members);
      await flow.send(first);
      assert.equal(flow.waiting, 1);
      await flow.send(second);
      await flow.settled();
      assert.deepEqual(flow.bytes('a'), latest);
      assert.deepEqual(
        flow.onward.map(({ identity }) => identity),
        [second.identity],
      );
      assert.deepEqual(flow.givenUp, []);
    });
  }

  test('with no checksum, the size is still checked', async (t) => {
    const flow = await Receiving.start(t, ['retry_ttl 0.1s']);
    await flow.send(
      ...[100, LARGE].flatMap((size) =>
        [-1, 1].map((by) =>
          flow.web.offerBy(`${size + by}`, randomBytes(size), randomBytes(size + by), {
            identity: undefined,
          }),
        ),
      ),
    );
    await flow.settled();
    assert.deepEqual(flow.files, []);
    assert.equal(flow.givenUp.filter((cause) => cause.startsWith('wrong size')).length, 4);
  });

  test('a local file is checked like any other', async (t) => {
    const flow = await Receiving.start(t, (it) => [`baseDir ${it.path('source')}`, 'retry_ttl 0.1s']);
    const messages = [100, LARGE].map((size) => {
      write(flow.path('source', `${size}`), randomBytes(size));
      return flow.web.offer(`${size}`, randomBytes(size), { baseUrl: `file:${flow.path('source')}` });
    });
    await flow.send(...messages);
    await flow.settled();
    assert.deepEqual(flow.files, []);
    assert.equal(flow.givenUp.filter((cause) => cause.startsWith('wrong checksum')).length, 2);
  });

  test('sound inline content spares the fetch, and is not passed on', async (t) => {
    const flow = await Receiving.start(t);
    const contents = [
      { encoding: 'utf-8', value: 'été' },
      { encoding: 'base64', value: Buffer.from('été').toString('base64') },
      { encoding: 'gzip', value: gzipSync('été').toString('base64') },
    ];
    await flow.send(...contents.map((content) => flow.web.offer(content.encoding, 'été', { content })));
    assert.deepEqual(
      flow.files.map((name) => flow.text(name)),
      ['été', 'été', 'été'],
    );
    assert.deepEqual(flow.web.requests, []);
    assert.deepEqual(
      flow.onward.map(({ content }) => content),
      [undefined, undefined, undefined],
    );
  });

  test('unsound inline content is passed over for the real file', async (t) => {
    const flow = await Receiving.start(t);
    const large = 'x'.repeat(LARGE);
    await flow.send(
      flow.web.offer('a', 'right', { content: { encoding: 'utf-8', value: 'wrong' } }),
      flow.web.offer('b', 'right', { content: { encoding: 'gzip', value: 'AAAA' } }),
      flow.web.offer('c', large, { content: { encoding: 'utf-8', value: 'wrong' } }),
    );
    assert.deepEqual(
      flow.files.map((name) => flow.text(name)),
      ['right', 'right', large],
    );
  });

  test('what a download reveals is announced onward', async (t) => {
    const flow = await Receiving.start(t);
    await flow.send(
      flow.web.offer('a', 'text', { size: undefined, identity: { method: 'cod', value: 'sha512' } }),
    );
    const [{ size, identity }] = flow.onward;
    assert.deepEqual({ size, identity }, describing('text'));
  });
});
