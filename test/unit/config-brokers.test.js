import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeConfig } from '../../src/core/config/show.ts';
import { BROKER, loadLines, POST_BROKER } from './config-tree.js';

const MQTT = 'mqtt://ann:hunter2@localhost/';
const LINK = 'pitcher://ann:hunter2@localhost:8480/';
const patternsOf = (...lines) => loadLines('subscribe', lines).input.bindings.map(({ pattern }) => pattern);
const inputsOf = ({ input, moreInputs }) => [input, ...moreInputs];
const outputsOf = ({ output, moreOutputs }) => [output, ...moreOutputs];

for (const [lines, filter] of [
  ['', 'xs_ann/v03/#'],
  ['subtopic v1.2/+/#', 'xs_ann/v03/v1.2/+/#'],
  ['subtopic v1.2', 'xs_ann/v03/v1.2'],
  ['topicPrefix v02.post; subtopic *.radar.#', 'xs_ann/v02/post/+/radar/#'],
  ['exchange cache; topicPrefix a/wis2; subtopic */data/#', 'cache/a/wis2/+/data/#'],
  ['exchange None; topicPrefix None; subtopic origin/#', 'origin/#'],
  ['topic cache/a/wis2/#', 'cache/a/wis2/#'],
  ['topic # # everything', '#'],
]) {
  test(`on MQTT, "${lines}" subscribes to ${filter}`, () => {
    assert.deepEqual(patternsOf(`broker ${MQTT}`, ...lines.split('; ')), [filter]);
  });
}

test('a pattern that MQTT cannot express is refused', () => {
  for (const pattern of ['#/a', '#.radar', 'a+/b'])
    assert.throws(() => patternsOf(`broker ${MQTT}`, `subtopic ${pattern}`), /not a pattern for MQTT/);
});

test('on AMQP, topic is the whole binding key', () => {
  assert.deepEqual(patternsOf(BROKER, 'topic origin/a/#', 'subtopic b.#'), ['origin.a.#', 'v03.b.#']);
});

test('an MQTT broker has its own ports, and takes its password from credentials.conf', () => {
  const files = { 'credentials.conf': ['mqtts://ann:hunter2@localhost'] };
  const { broker } = loadLines('subscribe', ['broker mqtts://ann@localhost/'], files).input;
  assert.deepEqual([broker.kind, broker.tls, broker.port, broker.secret], ['mqtt', true, 8883, 'hunter2']);
});

test('each broker has its own subtopics and queue, and keeps the settings before it', () => {
  const config = loadLines('subscribe', [
    'queueName q_${BROKER_USER}.x',
    BROKER,
    'topicPrefix v02.post',
    'subtopic a.#',
    `broker ${MQTT}`,
    'subtopic b/#',
    BROKER,
    'subtopic c.#',
  ]);
  assert.deepEqual(
    inputsOf(config).map(({ queueTemplate, bindings }) => [
      queueTemplate,
      ...bindings.map((each) => each.pattern),
    ]),
    [
      ['q_anonymous.x', 'v02.post.a.#', 'v02.post.c.#'],
      ['q_ann.x', 'xs_ann/v02/post/b/#'],
    ],
  );
  assert.doesNotMatch(JSON.stringify(describeConfig(config)), /hunter2/);
});

test('each post_broker has the settings up to the next one, and equal ones count once', () => {
  const wis = [
    `post_broker ${MQTT}`,
    'post_format wis',
    'post_topic origin/a/wis2/x',
    'post_baseUrl https://h/',
  ];
  const config = loadLines('shovel', [BROKER, POST_BROKER, 'post_baseUrl sftp://h/data', ...wis, ...wis]);
  assert.deepEqual(
    outputsOf(config).map(({ exchanges, format, topic, served }) => [...exchanges, format, topic, served]),
    [
      ['xs_tfeed', 'v03', undefined, { baseUrl: 'sftp://h/data', baseDir: '/data' }],
      ['xs_ann', 'wis', 'origin/a/wis2/x', undefined],
    ],
  );
  assert.doesNotMatch(JSON.stringify(describeConfig(config)), /hunter2/);
});

test('a config replaces the brokers of default.conf, and None those before it', () => {
  const labels = (config) => [...inputsOf(config), ...outputsOf(config)].map(({ broker }) => broker.kind);
  const own = [`broker ${MQTT}`, `post_broker ${MQTT}`];
  assert.deepEqual(labels(loadLines('shovel', own, { 'default.conf': [BROKER, POST_BROKER] })), [
    'mqtt',
    'mqtt',
  ]);
  assert.deepEqual(labels(loadLines('shovel', [BROKER, POST_BROKER, 'post_broker None', ...own])), [
    'mqtt',
    'mqtt',
  ]);
});

test('a job is refused if any of its queues is shared, an MQTT group included', () => {
  const lines = [
    BROKER,
    'subtopic #',
    `broker ${MQTT}`,
    'queueName group/${RAND8}',
    'subtopic #',
    'job local true',
  ];
  assert.throws(() => loadLines('subscribe', lines), /job needs a queue that no other host reads.* group$/);
});

test('a link is refused beside another broker', () => {
  for (const lines of [
    [BROKER, 'subtopic #', `broker ${LINK}`, 'subtopic #', POST_BROKER],
    [BROKER, `post_broker ${LINK}`, POST_BROKER],
  ])
    assert.throws(() => loadLines('shovel', lines), /x\.conf:3: .*a flow with a link has no other/);
});
