import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { parseTime } from '../../src/core/message/time.ts';
import { describing, LARGE, timeAgo } from '../support/data-server.js';
import { filesIn, textOf, write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

const HOUR_MS = 3_600_000;
const BIG = 'x'.repeat(LARGE);

function statsOf(flow) {
  return flow.files.map((name) => statSync(join(flow.inbox, name)));
}

describe('options', { concurrency: true }, () => {
  for (const [component, lines, path] of /** @type {[string, string[], string][]} */ ([
    ['subscribe', [], 'c'],
    ['subscribe', ['mirror on'], 'a/b/c'],
    ['sarra', [], 'a/b/c'],
    ['sarra', ['strip 1'], 'b/c'],
    ['sarra', ['strip .*b/'], 'c'],
  ])) {
    test(`${component} with [${lines.join()}] stores and announces ${path}`, async (t) => {
      const flow = await Receiving.start(t, lines, { component });
      await flow.send(flow.web.offer('a/b/c', 'text'));
      assert.deepEqual([flow.files, flow.announced], [[path], [path]]);
      assert.equal(flow.onward[0].baseUrl, 'http://relay.invalid/');
    });
  }

  test('overwrite off lets no write, link or rename replace a file', async (t) => {
    const flow = await Receiving.start(t, ['overwrite off']);
    const { web } = flow;
    await flow.send(web.offer('a', 'first'), web.offer('b', 'other'));
    for (const fileOp of [undefined, { link: 'b' }, { hlink: 'b' }, { rename: 'b' }]) {
      await flow.send(web.offer('a', 'other', { fileOp }));
    }
    assert.deepEqual([flow.text('a'), flow.text('b'), flow.onward.length], ['first', 'other', 2]);
  });

  test('overwrite off still announces a file that was stored just before a crash', async (t) => {
    const flow = await Receiving.start(t, ['overwrite off']);
    write(join(flow.inbox, 'a'), 'text');
    await flow.send(flow.web.offer('a', 'text'));
    assert.deepEqual(flow.announced, ['a']);
  });

  for (const [value, pattern] of [
    ['off', /^x\/\.[^/]+\.part$/],
    ['.', /^x\/\.[^/]+$/],
    ['.tmp', /^x\/[^/]+\.tmp$/],
    ['tmp/', /^x\/tmp\/[^/]+$/],
  ]) {
    test(`inflight ${value} names the partial file, which is as private as the whole`, async (t) => {
      const flow = await Receiving.start(t, [`inflight ${value}`]);
      const answer = Promise.withResolvers();
      await flow.publish(flow.web.offerBy('x/a', BIG, answer.resolve, { mode: '600' }));
      const response = await answer.promise;
      response.write(BIG.slice(1));
      assert.match(await flow.until('a partial file', () => flow.files[0]), pattern);
      assert.equal(statsOf(flow)[0].mode & 0o077, 0);
      response.end('x');
      await flow.send(flow.web.offer('x/b', 'text'));
      assert.deepEqual(flow.files, ['x/a', 'x/b']);
    });
  }

  for (const [lines, members, mode] of [
    [[], { mode: '440' }, 0o440],
    [['permDefault 604'], { mode: '666' }, 0o666],
    [['permDefault 604'], {}, 0o604],
    [['permCopy off', 'permDefault 604'], { mode: '440' }, 0o604],
    [['permCopy off'], { mode: '440' }, undefined],
  ]) {
    test(`the mode with [${lines.join()}] for ${JSON.stringify(members)}`, async (t) => {
      const flow = await Receiving.start(t, lines);
      const wanted = mode ?? statSync(write(flow.path('usual'), '')).mode & 0o777;
      await flow.send(flow.web.offer('a', 'text', members), flow.web.offer('b', BIG, members));
      assert.deepEqual(
        statsOf(flow).map((stats) => stats.mode & 0o777),
        [wanted, wanted],
      );
    });
  }

  for (const copied of [true, false]) {
    test(`timeCopy ${copied}`, async (t) => {
      const flow = await Receiving.start(t, copied ? [] : ['timeCopy off']);
      const mtime = '20200102T030405.5';
      await flow.send(flow.web.offer('a', 'text', { mtime }), flow.web.offer('b', BIG, { mtime }));
      assert.deepEqual(
        statsOf(flow).map(({ mtimeMs }) => mtimeMs === parseTime(mtime)),
        [copied, copied],
      );
    });
  }

  test('fileEvents without delete lets nothing be taken away', async (t) => {
    const flow = await Receiving.start(t, ['fileEvents create,modify']);
    const { web } = flow;
    await flow.send(web.offer('a', 'text'));
    await flow.send(
      web.message('a', { fileOp: { remove: '' } }),
      web.message('link', { fileOp: { link: 'a' } }),
      web.message('folder', { fileOp: { directory: '' } }),
      web.offer('b', 'text', { fileOp: { rename: 'a' } }),
    );
    assert.deepEqual(
      [flow.files, flow.announced],
      [
        ['a', 'b'],
        ['a', 'b'],
      ],
    );
  });

  test('fileAgeMax and messageAgeMax skip what is old', async (t) => {
    const flow = await Receiving.start(t, ['fileAgeMax 1h', 'messageAgeMax 1h']);
    await flow.send(
      flow.web.offer('old file', 'text', { mtime: timeAgo(2 * HOUR_MS) }),
      flow.web.offer('old message', 'text', { pubTime: timeAgo(2 * HOUR_MS) }),
      flow.web.offer('fresh', 'text', { mtime: timeAgo(HOUR_MS / 2) }),
    );
    assert.deepEqual([flow.files, flow.waiting, flow.givenUp], [['fresh'], 0, []]);
  });

  for (const component of ['sarra', 'shovel']) {
    test(`fileAgeMin makes a ${component} wait for young files`, async (t) => {
      const flow = await Receiving.start(t, ['fileAgeMin 1h'], { component });
      await flow.send(
        flow.web.offer('young', 'text', { mtime: timeAgo(0) }),
        flow.web.offer('nearly', 'text', { mtime: timeAgo(HOUR_MS - 500) }),
      );
      await flow.until('the older file', () => flow.announced.includes('nearly'));
      assert.deepEqual([flow.announced, flow.givenUp], [['nearly'], []]);
    });
  }

  test('fileSizeMax refuses larger files, announced as such or not', async (t) => {
    const flow = await Receiving.start(t, ['fileSizeMax 4']);
    await flow.send(
      flow.web.offer('fits', 'text'),
      flow.web.offer('announced', 'texts'),
      flow.web.offer('unknown', 'texts', { size: undefined }),
      flow.web.offer('inline', 'texts', { size: undefined, content: { encoding: 'utf-8', value: 'texts' } }),
    );
    assert.deepEqual([flow.files, flow.givenUp.length, flow.web.hits('announced')], [['fits'], 3, 0]);
  });

  test('acceptSizeWrong forgives the size, announces the true one, and still checks the checksum', async (t) => {
    const flow = await Receiving.start(t, ['acceptSizeWrong on']);
    await flow.send(
      flow.web.offer('grown', BIG, { size: 4, identity: undefined }),
      flow.web.offerBy('bad', 'text', 'other'),
    );
    assert.deepEqual([flow.text('grown'), flow.text('bad')], [BIG, undefined]);
    assert.deepEqual(
      flow.onward.map(({ size }) => size),
      [LARGE],
    );
  });

  test('delete removes an original only if its very bytes were delivered', async (t) => {
    const flow = await Receiving.start(t, (it) => [`baseDir ${it.path('source')}`, 'delete on']);
    const source = flow.path('source');
    const local = (name, announced, present = announced) => {
      write(join(source, name), present);
      return flow.web.message(name, { baseUrl: `file:${source}`, ...describing(announced) });
    };
    write(join(flow.inbox, 'rewritten'), 'old');
    await flow.send(
      local('small', 'text'),
      local('large', BIG),
      local('wrong', 'one', 'two'),
      local('rewritten', 'old', 'new'),
      flow.web.offer('web', 'text'),
    );
    assert.deepEqual(filesIn(source), ['rewritten', 'wrong']);
    assert.deepEqual(flow.announced.sort(), ['large', 'rewritten', 'small', 'web']);
    assert.equal(flow.log.filter((line) => line.includes('its original stays')).length, 2);
  });

  test('delete spares an original that is the delivered file itself', async (t) => {
    const flow = await Receiving.start(t, (it) => [`baseDir ${it.inbox}`, 'delete on']);
    const path = write(join(flow.inbox, 'a'), 'text');
    await flow.send(flow.web.offer('a', 'text', { baseUrl: `file:${flow.inbox}` }));
    assert.deepEqual([textOf(path), flow.announced], ['text', ['a']]);
  });

  for (const [lines, members] of [
    [[], { source: 'ann', flavour: 'plain' }],
    [['source bob'], { source: 'bob', flavour: 'plain' }],
    [['sourceFromExchange on'], { source: 'alice', flavour: 'plain' }],
    [['header flavour=mint', 'header source=carol'], { source: 'carol', flavour: 'mint' }],
  ]) {
    test(`[${lines.join()}] announces ${JSON.stringify(members)}`, async (t) => {
      const flow = await Receiving.start(t, lines);
      await flow.send(flow.web.offer('a', 'text', { source: 'ann', flavour: 'plain' }));
      assert.partialDeepStrictEqual(flow.onward, [members]);
    });
  }

  test('messageCountMax ends the flow and leaves the rest on the queue', async (t) => {
    const flow = await Receiving.start(t, ['messageCountMax 2']);
    await flow.publish(...['a', 'b', 'c'].map((name) => flow.web.offer(name, 'text')));
    await flow.flow.gatherer.finished;
    await flow.flow.stop();
    assert.deepEqual(flow.files, ['a', 'b']);
    await flow.restart([]);
    await flow.settled();
    assert.deepEqual(flow.announced.sort(), ['a', 'b', 'c']);
  });

  test('vip stands by while the host lacks the address', async (t) => {
    let held = ['192.0.2.1'];
    const flow = await Receiving.start(t, ['vip 192.0.2.1'], { addresses: () => held });
    held = [];
    await flow.until('standby', () => flow.flow.status().state === 'standby');
    await flow.publish(flow.web.offer('a', 'text'));
    assert.deepEqual([flow.flow.pipeline.inFlight.count, flow.files], [0, []]);
    held = ['192.0.2.1'];
    await flow.settled();
    assert.deepEqual([flow.files, flow.flow.status().state], [['a'], 'running']);
  });
});
