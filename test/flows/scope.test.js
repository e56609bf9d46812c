import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Network } from '../support/network.js';
import { filesIn } from '../support/pitcher.js';
import { scopeCases } from '../support/scope-cases.js';

scopeCases((t) => new Network(t));

test('where a file could not stay private, it is refused', async (t) => {
  const net = new Network(t);
  const exposed = net.path('far/public/private');
  const [hub, next] = await Promise.all([net.pump(), net.pump('next')]);
  const far = await net.below('far', [hub], `privateDirectory ${exposed}`);
  const onward = [
    `post_broker ${await next.link('bob', 'source')}`,
    'post_baseUrl http://127.0.0.1:1/',
    'post_baseDir /',
  ];
  const [alice, bob] = await Promise.all([net.source(hub, 'alice'), net.subscriber(hub, 'bob', onward)]);
  assert.match((await alice.tryPost('--readers', 'None', alice.file('a'))).stderr, /takes names, not None/);
  await alice.post('--readers', 'bob,carol@far', alice.file('a'));
  const { events } = await alice.traced('alice/a', (trace) => trace.events.length === 3);
  assert.deepEqual(
    events
      .filter(({ code }) => code === 403)
      .map(({ message }) => message)
      .sort(),
    [
      'it is private, and this flow would pass it on openly',
      'the pump cannot keep it from others: its privateDirectory is inside its public tree',
    ],
  );
  assert.deepEqual([bob.files(), filesIn(far.tree)], [[], []]);
});

test('messageRateMax and byteRateMax slow a flow down, and lose nothing', async (t) => {
  const net = new Network(t);
  const hub = await net.pump();
  const [alice, bob] = await Promise.all([
    net.source(hub, 'alice', 'byteRateMax 500k'),
    net.subscriber(hub, 'bob', ['messageRateMax 10']),
  ]);
  for (let index = 0; index < 15; index++) alice.file(`small/${index}`);
  await alice.post('--wait', alice.folder);
  await alice.post('--wait', alice.file('large', 'x'.repeat(700_000)));
  const traces = await alice.traces();
  const large = traces.pop();
  const times = traces.map(({ events }) => Date.parse(events.find(({ code }) => code === 201).time));
  assert.ok(Math.max(...times) - Date.parse(traces[0].posted) > 1200);
  assert.ok(Date.parse(large.events[0].time) - Date.parse(large.posted) > 1200);
  assert.equal(bob.files().length, 16);
});
