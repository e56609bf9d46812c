import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { openAmqp } from '../../src/core/bus/amqp.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { busConformance, Corner } from '../support/bus-conformance.js';
import { operatorOf } from '../support/operator.js';
import { until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { startRabbit } from '../support/rabbitmq.js';

const rabbit = await startRabbit();
after(() => rabbit.kill());
const operator = operatorOf(rabbit);
const warnings = [];
const ack = (delivery) => delivery.ack();

function open(url, stop = new AbortController().signal) {
  return openAmqp(brokerAt(parseBrokerAddress(url)), (text) => warnings.push(text), stop);
}

const rig = {
  openBus: () => open(rabbit.url('feeder')),
  openFeed: () => open(rabbit.url('reader')),
  restart: () => rabbit.restart(),
  stop() {},
};

busConformance('RabbitMQ, read with the least rights', () => rig);
busConformance('RabbitMQ, with quorum queues', () => ({ ...rig, settings: { quorum: true } }));

describe('AMQP', { concurrency: true }, () => {
  const check = (title, body) => test(title, (t) => body(new Corner(t, rig), t));
  const removed = (queue) => until(`the removal of ${queue}`, async () => !(await operator.queue(queue)));

  check('reads the backlog of a queue whose exchange is gone, then says what is wrong', async (corner) => {
    await corner.backlog(['kept']);
    const bindings = [{ exchange: 'xr_reader_gone', pattern: '#' }];
    const reader = await corner.read({ bindings });
    assert.deepEqual(await reader.got(1), ['kept']);
    reader.deliveries[0].ack();
    assert.match((await reader.feed.closed).message, /no exchange 'xr_reader_gone'/);
    await assert.rejects(corner.read({ bindings }), { policy: 'retry', message: /xr_reader_gone/ });
  });

  check('one missing exchange stops no other, and is bound when it appears', async (corner) => {
    const exchange = 'xr_reader_late';
    const reader = await corner.read({ bindings: [{ exchange, pattern: '#' }, ...corner.bindings('#')] });
    await reader.upTo('first');
    assert.ok(warnings.some((text) => text.includes(exchange)));
    await operator.act((channel) => channel.assertExchange(exchange, 'topic'));
    await until('a message from the late exchange', async () => {
      await operator.publish(exchange, 'any', ['late']);
      return reader.deliveries.length > 1;
    });
  });

  check('settings changed again while the queue is being remade lose nothing', async (corner) => {
    await corner.backlog(['first']);
    await corner.backlog(['second'], { expireMs: 600_000 });
    const reader = await corner.read({ expireMs: 900_000 });
    assert.deepEqual((await reader.got(2)).sort(), ['first', 'second']);
  });

  check('a rename while the queue is being remade loses nothing', async (corner) => {
    await corner.backlog(['first']);
    await corner.backlog(['second'], { expireMs: 600_000 });
    const reader = await corner.read({ queue: corner.queue('new'), formerQueues: [corner.queue()] }, ack);
    assert.deepEqual((await reader.got(2)).sort(), ['first', 'second']);
    await removed(corner.queue());
    await removed(`${corner.queue()}.next`);
  });

  check('a queue that someone else bound is never remade', async (corner) => {
    await corner.backlog([]);
    const reader = await corner.read({ bind: false, expireMs: 600_000 }, ack);
    assert.deepEqual(reader.draining, []);
    await reader.upTo('still bound');
  });

  check('a former queue is emptied once a lingering consumer has gone', async (corner) => {
    const lingering = await corner.read();
    await corner.publish('kept');
    await lingering.got(1);
    const queue = corner.queue('new');
    const reading = corner.read({ queue, formerQueues: [corner.queue()] }, ack);
    await until('the new consumer', async () => (await operator.queue(queue))?.consumerCount);
    await lingering.close();
    assert.deepEqual(await (await reading).got(1), ['kept']);
  });

  check('a former queue that this login may not read is left alone', async (corner) => {
    const former = `q_alice.${corner.name}`;
    await operator.act((channel) => channel.assertQueue(former));
    await operator.publish('', former, ['theirs']);
    const reader = await corner.read({ formerQueues: [former] });
    assert.deepEqual([reader.draining, await reader.upTo('last')], [[], []]);
    assert.equal((await operator.queue(former)).messageCount, 1);
  });

  check('a quorum queue is used as it is, and emptied after a rename', async (corner) => {
    const quorum = { arguments: { 'x-queue-type': 'quorum' } };
    await operator.act((channel) => channel.assertQueue(corner.queue(), quorum));
    await corner.backlog(['kept']);
    const reader = await corner.read({ queue: corner.queue('new'), formerQueues: [corner.queue()] }, ack);
    await removed(corner.queue());
    assert.deepEqual(await reader.upTo('last'), ['kept']);
  });

  check('a classic queue becomes a quorum queue, and keeps its backlog', async (corner) => {
    await corner.backlog(['kept']);
    const remaking = await corner.read({ quorum: true }, ack);
    assert.deepEqual(await remaking.got(1), ['kept']);
    assert.match((await remaking.feed.closed).message, /remake/);
    await remaking.close();
    await corner.publish('meanwhile');
    assert.deepEqual(await (await corner.read({ quorum: true })).got(1), ['meanwhile']);
    await assert.rejects(
      operator.act((channel) => channel.assertQueue(corner.queue())),
      /current is .*quorum|inequivalent arg 'x-delivery-limit'/,
    );
  });

  check('further arguments apply, and a change of one keeps the backlog', async (corner) => {
    await corner.backlog(['dropped', 'a', 'b'], { arguments: { 'x-max-length': '2' } });
    const reader = await corner.read({ arguments: { 'x-max-length': '5' } }, ack);
    assert.deepEqual(await reader.got(2), ['a', 'b']);
    assert.match((await reader.feed.closed).message, /remake/);
  });

  check('a queue may have the longest name', async (corner) => {
    const queue = corner.queue().padEnd(255, 'x');
    await corner.backlog(['kept'], { queue });
    assert.deepEqual(await (await corner.read({ queue, expireMs: 600_000 })).got(1), ['kept']);
  });

  test('a denied publish fails as a refusal that names the exchange', async (t) => {
    const bus = await rig.openFeed();
    t.after(() => bus.close());
    await bus.prepare(['xpublic'], { declare: true, durable: true, persistent: true });
    for (const body of ['on the open channel', 'on the closed one']) {
      const publishing = bus.publish([{ exchange: 'xpublic', topic: 'a', body }]);
      await assert.rejects(publishing, { policy: 'refuse', message: /xpublic/ });
    }
  });

  test('an unknown virtual host is named', async () => {
    await assert.rejects(open(`${rabbit.url()}elsewhere`), { message: /virtual host elsewhere/ });
  });

  test('a stop ends a stalled handshake, and a close does not wait for a stalled broker', async (t) => {
    const proxy = await startProxy(t, rabbit.port);
    const url = proxy.via(rabbit.url());
    await assert.rejects(open(url, AbortSignal.abort()), /abort/);
    const bus = await open(url);
    await bus.prepare([], { declare: false, durable: true, persistent: true });
    proxy.stall();
    const stop = new AbortController();
    const { accepted } = proxy;
    const opening = open(url, stop.signal);
    await until('the connection', () => proxy.accepted > accepted);
    stop.abort();
    await assert.rejects(opening, /abort/);
    const unconfirmed = assert.rejects(bus.publish([{ exchange: 'xpublic', topic: 'a', body: '' }]));
    await bus.close();
    await unconfirmed;
  });
});
