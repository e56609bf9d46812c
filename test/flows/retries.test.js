import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { DataServer, LARGE } from '../support/data-server.js';
import { Receiving } from '../support/receiving.js';

const silence = () => {};
const halfway = (bytes) => (response) =>
  response.writeHead(200, { 'content-length': bytes.length }).write(bytes.subarray(0, bytes.length / 2));
const SIZES = { small: 100, large: LARGE };

describe('retries', { concurrency: true }, () => {
  test('a failure is acknowledged, logged once, and outlives a restart', async (t) => {
    const flow = await Receiving.start(t);
    await flow.send(flow.web.offerBy('a', 'text', undefined));
    await flow.until('a second try', () => flow.web.hits('a') > 1);
    await flow.flow.stop();
    flow.web.files.set('a', 'text');
    await flow.restart();
    await flow.settled();
    assert.deepEqual([flow.text('a'), flow.announced], ['text', ['a']]);
    assert.equal(flow.log.filter((line) => line.includes('will retry')).length, 1);
  });

  test('a stop in mid-download leaves nothing, and the next run fetches the file', async (t) => {
    const flow = await Receiving.start(t);
    const bytes = randomBytes(LARGE);
    await flow.publish(flow.web.offerBy('a', bytes, halfway(bytes)));
    await flow.until('a partial file', () => flow.files.length > 0);
    await flow.flow.stop();
    assert.deepEqual(flow.files, []);
    flow.web.files.set('a', bytes);
    await flow.restart();
    await flow.settled();
    assert.deepEqual([flow.files, flow.bytes('a')], [['a'], bytes]);
  });

  for (const server of ['plain', 'nginx']) {
    test(`stalled files do not hold up others from their server (${server})`, async (t) => {
      const flow = await Receiving.start(t);
      const { web } = flow;
      const large = randomBytes(LARGE);
      web.headers = { server };
      await flow.send(web.offer('first', 'text'));
      await flow.publish(
        web.offerBy('silent', 'text', silence),
        web.offerBy('half', large, halfway(large)),
        web.offer('large', large),
        ...Array.from({ length: 20 }, (_, index) => web.offer(`${index}`, 'text')),
      );
      await flow.until('the others', () => flow.onward.length === 22);
    });
  }

  test('thousands of messages for a stalled server do not hold up another', async (t) => {
    const flow = await Receiving.start(t);
    const stalled = await DataServer.start(t);
    const messages = Array.from({ length: 2500 }, (_, index) =>
      stalled.offerBy(`${index}`, 'text', silence, index % 2 === 0 ? { size: LARGE } : {}),
    );
    await flow.publish(
      ...messages,
      flow.web.offer('wanted', 'text'),
      flow.web.offerBy('late', 'text', undefined),
    );
    await flow.until('the file behind them', () => flow.text('wanted') && flow.web.hits('late') > 0);
    flow.web.files.set('late', 'text');
    await flow.until('a retry among them', () => flow.text('late'));
    assert.deepEqual(flow.givenUp, []);
  });

  for (const [kind, size] of Object.entries(SIZES)) {
    const bytes = randomBytes(size);
    for (const [fault, answer] of Object.entries({
      dead: (response) => response.destroy(),
      silent: silence,
      'stalled halfway': halfway(bytes),
    })) {
      test(`a second URL rescues a ${kind} file whose first is ${fault}`, async (t) => {
        const flow = await Receiving.start(t);
        const mirror = await DataServer.start(t);
        const message = flow.web.offerBy('a', bytes, answer);
        mirror.files.set('a', bytes);
        await flow.publish(message);
        await flow.until('the first try', () => flow.web.hits('a') > 0);
        await flow.send({ ...message, baseUrl: mirror.url });
        await flow.settled();
        assert.deepEqual([flow.files, flow.bytes('a'), flow.announced], [['a'], bytes, ['a']]);
        assert.deepEqual(flow.givenUp, []);
      });
    }
  }

  test('a second URL rescues content that it offers under another name', async (t) => {
    const flow = await Receiving.start(t, ['nodupe_ttl 1h', 'nodupe_basis data']);
    const mirror = await DataServer.start(t);
    await flow.send(flow.web.offerBy('a', 'text', silence), mirror.offer('b', 'text'));
    await flow.settled();
    assert.deepEqual(flow.files, ['b']);
  });

  test('timeout ends the wait for an answer, and for the rest of one', async (t) => {
    const flow = await Receiving.start(t, ['timeout 0.2s', 'retry_ttl 0.1s']);
    const large = randomBytes(LARGE);
    await flow.send(flow.web.offerBy('a', 'text', silence), flow.web.offerBy('b', large, halfway(large)));
    await flow.settled();
    assert.deepEqual(flow.files, []);
    assert.equal(flow.givenUp.filter((cause) => /timeout/i.test(cause)).length, 2);
  });
});
