import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, before, describe, test } from 'node:test';
import { PREFETCH } from '../../src/core/bus/bus.ts';
import { until } from './pitcher.js';

const EXCHANGE = 'xpublic';

export const numbered = (count) => Array.from({ length: count }, (_, index) => `m${index}`);

/** One test's own topics and queues on a shared bus. */
export class Corner {
  name = randomUUID();
  #t;
  #rig;

  constructor(t, rig) {
    this.#t = t;
    this.#rig = rig;
  }

  queue(name = 'main') {
    return `q_reader.${this.name}.${name}`;
  }

  bindings(...patterns) {
    const { pattern = String } = this.#rig;
    return patterns.map((each) => ({ exchange: EXCHANGE, pattern: pattern(`${this.name}.${each}`) }));
  }

  topic(dotted) {
    return (this.#rig.topic ?? String)(`${this.name}.${dotted}`);
  }

  async send(messages) {
    const bus = await this.#rig.openBus();
    try {
      await bus.prepare([EXCHANGE], { declare: true, durable: true, persistent: true });
      await bus.publish(
        messages.map((each) => ({ exchange: EXCHANGE, ...each, topic: this.topic(each.topic) })),
      );
    } finally {
      await bus.close();
    }
  }

  publish(...bodies) {
    return this.send(bodies.map((body) => ({ topic: body, body })));
  }

  subscription(changes = {}) {
    return {
      queue: this.queue(),
      bindings: this.bindings('#'),
      expireMs: 0,
      messageTtlMs: 0,
      durable: true,
      declare: true,
      bind: true,
      formerQueues: [],
      formerBindings: [],
      ...this.#rig.settings,
      ...changes,
    };
  }

  async declare(changes) {
    // A link has no way to make a queue but to subscribe.
    if (this.#rig.isLink) return (await this.read(changes)).close();
    const bus = await this.#rig.openBus();
    await bus.declare(this.subscription(changes)).finally(() => bus.close());
  }

  /** Subscribes. Nothing is acknowledged unless `onDelivery` or the test does it. */
  async read(changes = {}, onDelivery = () => {}) {
    const feed = await this.#rig.openFeed();
    this.#t.after(() => feed.close());
    const deliveries = [];
    const draining = await feed.subscribe(this.subscription(changes), (delivery) => {
      deliveries.push(delivery);
      onDelivery(delivery);
    });
    const bodies = () => deliveries.map(({ message }) => message.body);
    const got = (count) =>
      until(
        () => `${count} deliveries, after ${deliveries.length}`,
        () => deliveries.length >= count && bodies(),
      );
    // A queue keeps its order, so whatever is to come at all comes before a last message.
    const upTo = async (last) => {
      await this.publish(last);
      await until(`the message ${last}`, () => bodies().includes(last));
      return bodies().slice(0, bodies().indexOf(last));
    };
    return { feed, deliveries, draining, got, upTo, close: () => feed.close() };
  }

  /** Makes a queue that holds these messages and has no consumer. */
  async backlog(bodies, changes) {
    await (await this.read(changes)).close();
    await this.publish(...bodies);
  }
}

/**
 * What every bus must do. `start` gives a rig: `openBus()` to publish with, `openFeed()` to read with,
 * `restart()`, `stop()`, and perhaps `settings` for every subscription. `topic` and `pattern`
 * translate from AMQP's way of writing them. With `sessions`, as on MQTT, a queue is one client's session.
 */
export function busConformance(name, start) {
  describe(name, () => {
    let rig;
    before(async () => (rig = await start()));
    after(() => rig.stop());
    const check = (title, body) => test(title, (t) => body(new Corner(t, rig)));

    check('routes by topic, once to each queue that wants a message', async (corner) => {
      const some = await corner.read({ bindings: corner.bindings('a.*', '*.b', 'deep.#') });
      const all = await corner.read({ queue: corner.queue('all') });
      // A session gets a copy for each binding that matches.
      const twice = rig.sessions ? ['a.b'] : [];
      const topics = ['a', 'a.b', 'a.x', 'a.x.y', 'x.b', 'deep', 'deep.1.2', 'deeper', 'a.é #'];
      await corner.publish(...topics);
      assert.deepEqual(await some.upTo('a.last'), [
        ...twice,
        'a.b',
        'a.x',
        'x.b',
        'deep',
        'deep.1.2',
        'a.é #',
      ]);
      assert.deepEqual(await all.got(topics.length + 1), [...topics, 'a.last']);
    });

    check('a discarded queue is gone, with its backlog', async (corner) => {
      await corner.backlog(['old']);
      const feed = await rig.openFeed();
      await feed.discard(corner.subscription()).finally(() => feed.close());
      await corner.publish('meanwhile');
      assert.deepEqual(await (await corner.read()).upTo('last'), []);
    });

    check('carries the body, content type and headers unchanged', async (corner) => {
      const reader = await corner.read();
      const headers = { sum: 's,00', route: ['a', 'b'], nested: { count: 3 } };
      const sent = { contentType: 'text/plain', headers, body: `é\n😀${'x'.repeat(300_000)}` };
      await corner.send([{ ...sent, topic: 'a.b' }]);
      await reader.got(1);
      assert.deepEqual(reader.deliveries[0].message, {
        ...sent,
        exchange: EXCHANGE,
        topic: corner.topic('a.b'),
      });
    });

    check('confirms an empty batch, and a message that nobody wants', async (corner) => {
      await corner.publish();
      await corner.publish('unwanted');
      assert.deepEqual(await (await corner.read()).upTo('last'), []);
    });

    check('a declared queue gathers messages, and declaring it again disturbs nothing', async (corner) => {
      await corner.declare();
      await corner.publish('first');
      await corner.declare();
      const reader = await corner.read();
      if (!rig.sessions) await corner.declare();
      assert.deepEqual(await reader.upTo('last'), ['first']);
    });

    check('delivers again exactly what was not acknowledged, whatever the order of acks', async (corner) => {
      const first = await corner.read();
      await corner.publish(...numbered(8));
      await first.got(8);
      for (const index of [6, 1, 0, 4, 4, 3]) first.deliveries[index].ack();
      await first.close();
      assert.ok((await first.feed.closed) instanceof Error);
      first.deliveries[2].ack();
      const second = await corner.read();
      await second.got(3);
      assert.deepEqual(await second.upTo('last'), ['m2', 'm5', 'm7']);
    });

    check('bounds what is unacknowledged, and flows past a message that stays so', async (corner) => {
      const bodies = numbered(2 * PREFETCH + 50);
      await corner.backlog(bodies);
      let acking = false;
      const reader = await corner.read({}, ({ ack }) => acking && ack());
      await reader.got(PREFETCH);
      reader.deliveries[5].ack();
      await reader.got(PREFETCH + 1);
      await (await corner.read({ queue: corner.queue('other'), bindings: corner.bindings('x') })).upTo('x');
      assert.equal(reader.deliveries.length, PREFETCH + 1);
      acking = true;
      for (const { ack } of reader.deliveries.slice(1)) ack();
      assert.deepEqual(await reader.got(bodies.length + 1), [...bodies, 'x']);
    });

    check('follows changed bindings, and keeps the backlog', async (corner) => {
      await corner.backlog(['old.1'], { bindings: corner.bindings('old.*', 'kept.*') });
      const reader = await corner.read({
        bindings: corner.bindings('new.*', 'kept.*'),
        formerBindings: corner.bindings('old.*', 'kept.*'),
      });
      await corner.publish('old.2', 'new.1', 'kept.1');
      assert.deepEqual(await reader.upTo('new.last'), ['old.1', 'new.1', 'kept.1']);
    });

    check('gives a renamed queue the backlog of the former one, which then gets no more', async (corner) => {
      const bodies = numbered(PREFETCH + 50);
      await corner.backlog(bodies);
      const renamed = { queue: corner.queue('renamed'), formerQueues: [corner.queue()] };
      const reader = await corner.read(renamed, ({ ack }) => ack());
      await corner.publish('new');
      await reader.got(bodies.length + 1);
      assert.deepEqual((await reader.upTo('last')).sort(), [...bodies, 'new'].sort());
      await reader.close();
      assert.deepEqual(await (await corner.read()).upTo('end'), []);
    });

    check('shares a queue between consumers, and hands on what one leaves', async (corner) => {
      const bodies = numbered(PREFETCH + 200);
      const node = (name) => ({ queue: corner.queue() + (rig.sessions ? `/${name}` : '') });
      const readers = [await corner.read(node('one')), await corner.read(node('two'))];
      await corner.publish(...bodies);
      const shared = () => readers.flatMap(({ deliveries }) => deliveries.map(({ message }) => message.body));
      await until('every message', () => shared().length >= bodies.length);
      assert.deepEqual(shared().sort(), bodies.toSorted());
      for (const { ack } of readers[1].deliveries) ack();
      await readers[0].close();
      // What a session was given waits for that session.
      if (rig.sessions) readers[0] = await corner.read(node('one'));
      else readers.shift();
      await until('what was left', () => shared().length >= bodies.length);
      assert.deepEqual(shared().sort(), bodies.toSorted());
    });

    check('keeps queues, bindings and confirmed messages across a restart', async (corner) => {
      await corner.backlog(['before']);
      await rig.restart();
      await corner.publish('after');
      assert.deepEqual(await (await corner.read()).upTo('last'), ['before', 'after']);
    });
  });
}
