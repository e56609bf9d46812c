import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { after, describe, test } from 'node:test';
import rhea from 'rhea';
import { Amq1Bus } from '../../src/core/bus/amq1.ts';
import { PREFETCH } from '../../src/core/bus/bus.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { BrokerSite, ODD_NAMES } from '../support/broker-site.js';
import { numbered } from '../support/bus-conformance.js';
import { until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { startRabbit } from '../support/rabbitmq.js';

const rabbit = await startRabbit({ amq1: true, tls: true });
after(() => rabbit.kill());
const amq1 = (url) => url.replace('amqp', 'amq1');
const ALICE = amq1(rabbit.url('alice'));

/** One test's own address. The shared conformance cases need bindings, which this protocol lacks. */
function cornerOf(t) {
  const address = `/queue/${randomUUID()}`;
  const open = (url = ALICE, more = {}) => {
    const bus = new Amq1Bus({ ...brokerAt(parseBrokerAddress(url)), ...more }, () => {});
    t.after(() => bus.close());
    return bus;
  };
  const sender = async (...how) => {
    const bus = open(...how);
    await bus.prepare([address], { declare: true, durable: true, persistent: true });
    return bus;
  };
  const send = async (bodies, bus, more) =>
    (bus ?? (await sender())).publish(
      bodies.map((body) => ({ exchange: address, topic: 'a.b', body, ...more })),
    );
  const read = async (onDelivery = () => {}, url) => {
    const bus = open(url);
    const deliveries = [];
    await bus.subscribe(
      { queue: randomUUID(), bindings: [{ exchange: address }], durable: true },
      (delivery) => {
        onDelivery(delivery, deliveries.push(delivery));
      },
    );
    const got = (count) =>
      until(
        () => `${count} deliveries, after ${deliveries.length}`,
        () => deliveries.length >= count && deliveries.map(({ message }) => message.body),
      );
    return { bus, deliveries, got };
  };
  return { address, sender, send, read };
}

const check = (title, body) => test(title, (t) => body(cornerOf(t), t));

describe('AMQP 1.0', { concurrency: true }, () => {
  check(
    'a silent broker confirms nothing and is given up, while an idle connection lasts',
    async ({ sender, send, read }, t) => {
      const idle = await read();
      const proxy = await startProxy(t, rabbit.port);
      const bus = await sender(proxy.via(ALICE));
      proxy.stall();
      await assert.rejects(send(['unconfirmed'], bus), { policy: 'retry', message: /does not answer/ });
      await send(['later']);
      assert.deepEqual(await idle.got(1), ['later']);
    },
  );

  check('carries the body, content type and headers unchanged', async ({ address, send, read }) => {
    const more = {
      contentType: 'text/plain',
      headers: { sum: 's,00', route: ['a', 'b'], nested: { count: 3 } },
    };
    const body = `é\n😀${'x'.repeat(300_000)}`;
    await send([]);
    await send([body], undefined, more);
    const reader = await read();
    await reader.got(1);
    assert.deepEqual(reader.deliveries[0].message, { ...more, body, exchange: address, topic: 'a.b' });
  });

  check('reads a body that is a string, as sr3 sends it', async ({ address, read }) => {
    const reader = await read();
    const login = { username: 'alice', password: 'alice-secret', reconnect: false };
    const other = rhea.create_container().connect({ host: '127.0.0.1', port: rabbit.port, ...login });
    const link = other.open_sender({ target: { address, durable: 2 } });
    await once(link, 'sendable');
    link.send({ body: 'é' });
    assert.deepEqual(await reader.got(1).finally(() => other.close()), ['é']);
  });

  check('delivers again exactly what was not acknowledged', async ({ send, read }) => {
    await send(numbered(8));
    const first = await read();
    await first.got(8);
    for (const index of [6, 1, 0, 4, 4, 3]) first.deliveries[index].ack();
    await first.bus.close();
    first.deliveries[2].ack();
    const second = await read();
    await second.got(3);
    await send(['last']);
    assert.deepEqual(await second.got(4), ['m2', 'm5', 'm7', 'last']);
  });

  check('an acknowledgement covers no neighbour, whatever the order', async ({ send, read }) => {
    await send(numbered(8));
    const first = await read();
    await first.got(8);
    for (const index of [0, 2, 3, 5, 7]) first.deliveries[index].ack();
    await first.bus.close();
    assert.deepEqual(await (await read()).got(3), ['m1', 'm4', 'm6']);
  });

  check('bounds what is unacknowledged, and flows past a message that stays so', async ({ send, read }) => {
    const bodies = numbered(3 * PREFETCH + 50);
    await send(bodies);
    let acking = false;
    const reader = await read(({ ack }) => acking && ack());
    await reader.got(PREFETCH);
    await send(['last']);
    assert.equal(reader.deliveries.length, PREFETCH);
    acking = true;
    for (const { ack } of reader.deliveries.slice(1)) ack();
    assert.deepEqual(await reader.got(bodies.length + 1), [...bodies, 'last']);
    await reader.bus.close();
    assert.deepEqual(await (await read()).got(1), ['m0']);
  });

  check('refuses a wrong password, and a login without the right', async ({ sender }) => {
    await assert.rejects(sender(ALICE.replace('-secret', '-wrong')), {
      policy: 'refuse',
      message: /login of alice/,
    });
    await assert.rejects(sender(amq1(rabbit.url('reader'))), { policy: 'refuse', message: /access/i });
  });

  check('keeps accepted messages when the broker is killed', async ({ sender, send, read }, t) => {
    const own = await startRabbit({ amq1: true });
    t.after(() => own.kill());
    const url = amq1(own.url('alice'));
    const bus = await sender(url);
    await send(['before'], bus);
    await own.kill();
    await assert.rejects(send(['lost'], bus), { policy: 'retry' });
    await own.restart();
    await send(['after'], await sender(url));
    assert.deepEqual(await (await read(undefined, url)).got(2), ['before', 'after']);
  });

  check('a message that is rejected or released is not confirmed', async ({ sender, send }, t) => {
    const container = rhea.create_container({ autoaccept: false });
    container.on('disconnected', () => {});
    container.on('receiver_open', ({ receiver }) =>
      receiver.set_target({ address: receiver.target.address }),
    );
    container.on('message', ({ message, delivery }) => {
      if (String(message.body.content) === 'released') delivery.release();
      else delivery.reject({ condition: 'amqp:resource-limit-exceeded', description: 'full' });
    });
    const server = container.listen({ host: '127.0.0.1', port: 0 });
    t.after(() => server.close());
    await once(server, 'listening');
    const bus = await sender(`amq1://127.0.0.1:${server.address().port}`);
    await assert.rejects(send(['rejected'], bus), { policy: 'retry', message: /did not accept.*full/ });
    await assert.rejects(send(['released'], bus), { policy: 'retry', message: /did not accept/ });
  });

  check('checks the certificate', async ({ sender, send, read }) => {
    const url = amq1(rabbit.tlsUrl('alice'));
    await assert.rejects(sender(url), /certificate/);
    await send(['trusted'], await sender(url, { caFile: rabbit.caFile }));
    assert.deepEqual(await (await read()).got(1), ['trusted']);
  });

  check('a post reaches a subscriber that starts later', async ({ address }, t) => {
    const site = await BrokerSite.open(t, { ...rabbit, url: (user) => amq1(rabbit.url(user)) });
    await site.post(ODD_NAMES, `post_topic ${address}`);
    site.node.config('subscribe/s', `broker ${ALICE}`, `subtopic ${address}`, ...site.into());
    await site.node.start('foreground', 'subscribe/s');
    await site.arrived(ODD_NAMES);
  });

  check('a config with no address, or one that would lose messages, is refused', async ({ address }, t) => {
    const { node } = await BrokerSite.open(t, rabbit);
    for (const [lines, cause] of [
      [[], /subtopic ADDRESS/],
      [['subtopic /exchange/xpublic/v03'], /between connections/],
      [[`subtopic ${address}`, 'dry_run on'], /real queue/],
      [[`subtopic ${address}`, `post_broker ${ALICE}`], /post_topic ADDRESS/],
    ]) {
      node.config('shovel/s', `broker ${ALICE}`, ...lines);
      assert.match((await node.run('foreground', 'shovel/s')).stderr, cause);
    }
  });
});
