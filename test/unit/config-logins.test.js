import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { brokerAt, formatLink, isLoopback, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { loadLines } from './config-tree.js';

const FINGERPRINT = 'ab'.repeat(32);
const parse = (url) => brokerAt(parseBrokerAddress(url));
const load = (broker, ...credentials) =>
  loadLines('subscribe', [`broker ${broker}`], { 'credentials.conf': credentials });

test('a link is plain only on loopback', () => {
  const places = [
    'localhost/',
    '127.0.0.2:1/',
    '[::1]:1/',
    '127.example.org/',
    'localhost/?tls=1',
    `localhost/?fp=${FINGERPRINT}`,
  ];
  assert.deepEqual(
    places.map((place) => parse(`pitcher://a:b@${place}`).tls),
    [false, false, false, true, true, true],
  );
  assert.equal(isLoopback('0.0.0.0'), false);
  assert.throws(() => parse('pitcher://a:b@example.org/?tls=0'), /query/);
  assert.throws(() => parse('pitcher://a:b@example.org/?fp=abcd'), /64 hex digits/);
});

test('a link reads back as it was written', async () => {
  const text = fc.string({ unit: 'grapheme', minLength: 1 });
  const link = fc.record({
    user: text,
    secret: text,
    host: fc.constantFrom('::1', 'example.org'),
    port: fc.integer({ min: 1, max: 65_535 }),
    tls: fc.constant(true),
    fingerprint: fc.constantFrom(undefined, FINGERPRINT),
  });
  await fc.assert(
    fc.property(link, (given) => assert.partialDeepStrictEqual(parse(formatLink(given)), { ...given })),
    { seed: 1 },
  );
});

test("a broker's login must match its user, port and virtual host", () => {
  const entries = [
    'amqps://bob:no@h/',
    'amqps://ann:no@h:1/',
    'amqps://ann:no@h/other',
    'amqps://ann:p#s/@%20x@H:5671/ # ours',
  ];
  assert.partialDeepStrictEqual(load('amqps://ann@h', ...entries).input.broker, {
    secret: 'p#s/@ x',
    port: 5671,
    tls: true,
    vhost: '/',
    label: 'amqps://ann@h/',
  });
  assert.equal(load('amqps://h').input.broker.secret, 'anonymous');
});

test("a link's secret and fingerprint may be in credentials.conf", () => {
  const { broker } = load(
    'pitcher://ann@localhost:9/',
    `pitcher://ann:s@localhost:9/?fp=${FINGERPRINT}`,
  ).input;
  assert.partialDeepStrictEqual(broker, { secret: 's', tls: true, fingerprint: FINGERPRINT });
});

test("a data server's login goes to that server alone", () => {
  const { loginFor } = load(
    'amqp://h',
    'https://ann:pw@data.example.org/',
    'https://api.example.org bearer_token="t=="',
  );
  assert.equal(loginFor(new URL('https://data.example.org:443/a@b')).password, 'pw');
  assert.equal(loginFor(new URL('https://api.example.org/')).bearerToken, 't==');
  for (const url of [
    'http://data.example.org/',
    'https://data.example.org:444/',
    'https://bob@data.example.org/',
    'https://example.org/',
    'file:/a',
  ]) {
    assert.equal(loginFor(new URL(url)), undefined, url);
  }
});

test('a bad credentials line stops only a flow that lacks its login', () => {
  const bad = 'amqp://ann:two hunter2@h/';
  assert.match(load('amqp://h', bad).notices[0], /^(?!.*hunter2).*credentials\.conf:1: skipped/);
  assert.throws(() => load('amqp://ann@h', bad), {
    message: /^(?!.*hunter2).*credentials\.conf:1 was skipped/,
  });
});
