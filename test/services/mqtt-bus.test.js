import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { PREFETCH } from '../../src/core/bus/bus.ts';
import { MqttConnection } from '../../src/core/bus/mqtt-connection.ts';
import { MqttBus } from '../../src/core/bus/mqtt.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { mqttTopic } from '../../src/core/message/topic.ts';
import { busConformance, Corner, numbered } from '../support/bus-conformance.js';
import { startMosquitto } from '../support/mosquitto.js';
import { textOf, until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';

const mosquitto = await startMosquitto({ tls: true, settings: ['max_packet_size 400000'] });
after(() => mosquitto.kill());
const brokerOf = (url) => brokerAt(parseBrokerAddress(url));
const open = (url) => new MqttBus(brokerOf(url), assert.fail);
const ack = (delivery) => delivery.ack();

function rigAt(url) {
  return {
    openBus: () => open(url('feeder')),
    openFeed: () => open(url('reader')),
    restart: () => mosquitto.restart(),
    stop() {},
    topic: (dotted) => mqttTopic(`xpublic/${dotted.replaceAll('.', '/')}`),
    pattern: (dotted) => `xpublic/${dotted.replaceAll('.', '/').replaceAll('*', '+')}`,
    sessions: true,
  };
}

test('a certificate from an unknown authority is refused', async (t) => {
  const bus = open(mosquitto.tlsUrl());
  t.after(() => bus.close());
  await assert.rejects(bus.prepare(), /certificate/);
  setDefaultCACertificates([...getCACertificates(), textOf(mosquitto.caFile)]);
});

busConformance('Mosquitto', () => rigAt(mosquitto.url));
busConformance('Mosquitto over TLS', () => rigAt(mosquitto.tlsUrl));

describe('MQTT', { concurrency: true }, () => {
  const rig = rigAt(mosquitto.url);
  const check = (title, body) => test(title, (t) => body(new Corner(t, rig), t));

  /** Acts as another client, and says whether its session was there already. */
  async function asClient(clientId, work = async () => {}) {
    const connection = new MqttConnection(brokerOf(mosquitto.url()), { clientId, expirySeconds: 600 });
    const { sessionPresent } = await connection.accepted;
    await work(connection);
    await connection.close();
    return sessionPresent;
  }

  check("takes the backlog of each of sr3's instances, whose sessions then go", async (corner, t) => {
    const proxy = await startProxy(t, mosquitto.port);
    const filter = `$share/${corner.queue()}/${rig.pattern(`${corner.name}.#`)}`;
    const ids = ['01', '02', '03'].map((instance) => `${corner.queue()}_i${instance}`);
    const subscribe = { cmd: 'subscribe', subscriptions: [{ topic: filter, qos: 2 }] };
    for (const id of ids) await asClient(id, (client) => client.request(subscribe));
    await asClient('', (client) => {
      client.send({ cmd: 'publish', qos: 2, messageId: 1, topic: corner.topic('a'), payload: 'sure' });
      client.send({ cmd: 'pubrel', messageId: 1 });
    });
    await corner.publish(...numbered(30));
    const watched = Object.assign(
      new Corner(
        t,
        rigAt((user) => proxy.via(mosquitto.url(user))),
      ),
      { name: corner.name },
    );
    const reader = await watched.read({}, ack);
    assert.deepEqual((await reader.got(31)).sort(), [...numbered(30), 'sure'].sort());
    await corner.publish('a', 'b', 'c');
    assert.deepEqual((await reader.upTo('last')).slice(31), ['a', 'b', 'c']);
    await until('the last session to go', () => proxy.open === 1);
    for (const id of ids.slice(1)) assert.equal(await asClient(id), false);
  });

  check('a message that stays unacknowledged while the ids wrap around comes again', async (corner) => {
    const reader = await corner.read({}, (delivery) => delivery.message.body !== 'slow' && delivery.ack());
    await corner.publish('slow');
    for (let sent = 0; sent < 66_000; sent += 6000) {
      await corner.publish(...numbered(6000));
      await until('the batch', () => reader.deliveries.length > sent + 6000);
    }
    await reader.close();
    assert.ok((await (await corner.read()).upTo('last')).includes('slow'));
  });

  check('messages of QoS 0 are bounded too', async (corner) => {
    let acking = false;
    const reader = await corner.read({}, (delivery) => acking && delivery.ack());
    await asClient('', (client) => {
      for (const payload of numbered(3 * PREFETCH))
        client.send({ cmd: 'publish', qos: 0, topic: corner.topic('a'), payload });
    });
    assert.equal((await reader.got(PREFETCH)).length, PREFETCH);
    acking = true;
    reader.deliveries.slice().forEach(ack);
    await reader.got(3 * PREFETCH);
  });

  check('characters that a broker forbids travel in topics and headers', async (corner) => {
    const reader = await corner.read();
    const odd = 'a\n\u007f\u0085\uffff\u{1fffe}+';
    const headers = { relPath: odd, [odd]: 'x', 'pitcher-typed': 'theirs' };
    await corner.send([{ topic: `${odd}${'.deep'.repeat(300)}`, headers, body: odd }]);
    assert.deepEqual(await reader.got(1), [odd]);
    assert.deepEqual(reader.deliveries[0].message.headers, headers);
  });

  check('a link that stalls with no close is noticed', async (corner, t) => {
    const proxy = await startProxy(t, mosquitto.port);
    const bus = open(proxy.via(mosquitto.url()));
    await bus.prepare();
    proxy.stall();
    await assert.rejects(bus.publish([{ topic: corner.name, body: '' }]), /does not answer/);
    await bus.close();
  });

  test('a wrong password, a denied publish and an oversized message are refusals that say why', async (t) => {
    const publish = async (url, body) => {
      const bus = open(url);
      t.after(() => bus.close());
      await bus.prepare();
      await bus.publish([{ topic: 'xpublic/a', body }]);
    };
    const refused = (url, body, message) => assert.rejects(publish(url, body), { policy: 'refuse', message });
    await refused(mosquitto.url().replace('-secret', '-wrong'), '', /refused the login/);
    await refused(mosquitto.url('reader'), '', /on xpublic\/a: not authorized/);
    await refused(`mqtt://127.0.0.1:${mosquitto.port}`, '', /on xpublic\/a: not authorized/);
    await refused(mosquitto.url(), 'x'.repeat(400_000), /too large \(over 400000 bytes\)/);
  });
});
