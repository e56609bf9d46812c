import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { openAmqp } from '../../src/core/bus/amqp.ts';
import { openLink } from '../../src/core/bus/link.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { BrokerSite } from '../support/broker-site.js';
import { bundleCases } from '../support/bundle-cases.js';
import { busConformance } from '../support/bus-conformance.js';
import { networkCases } from '../support/network-cases.js';
import { Network } from '../support/network.js';
import { operatorOf } from '../support/operator.js';
import { Site, until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { startRabbit } from '../support/rabbitmq.js';

const VHOSTS = Array.from({ length: 26 }, (_, index) => `pump${index}`);
const rabbit = await startRabbit({ vhosts: VHOSTS });
after(() => rabbit.kill());

const unused = [...VHOSTS];
const onRabbit = (t) => new Network(t, async () => [`broker ${rabbit.url('feeder')}${unused.pop()}`]);

busConformance('a link to a pump', async () => {
  const cleanUps = [];
  const brokerOf = (url) => brokerAt(parseBrokerAddress(url));
  const url = `${rabbit.url('feeder')}${unused.pop()}`;
  const pump = await new Site({ after: (cleanUp) => cleanUps.push(cleanUp) }).pump('hub', `broker ${url}`);
  const link = brokerOf(await pump.link('reader', 'subscriber'));
  const { signal } = new AbortController();
  return {
    isLink: true,
    openBus: () => openAmqp(brokerOf(url), assert.fail, signal),
    openFeed: () => openLink(link, signal),
    restart: () => pump.process.stop().then(pump.restart),
    stop: () => Promise.all(cleanUps.map((cleanUp) => cleanUp())),
  };
});

describe('joined pumps, each on RabbitMQ', { concurrency: 2 }, () => networkCases(onRabbit));

describe('config bundles, through pumps on RabbitMQ', () => bundleCases(onRabbit));

describe('reports on a plain broker', { concurrency: 2 }, () => {
  const gist = (messages) =>
    messages
      .map(({ topic, body }) => [topic, JSON.parse(body)])
      .map(([topic, { relPath, report }]) => `${topic} ${relPath} ${report.code} ${report.user}`)
      .sort();

  async function reported(t, exchange, ...lines) {
    const site = await BrokerSite.open(t, rabbit);
    const reports = await site.operator.tap(exchange);
    const config = site.node.config(
      'subscribe/s',
      ...site.reading(),
      ...site.into(),
      'reject .*skip',
      'retry_ttl 1s',
      ...lines,
    );
    await (await site.node.start('foreground', config)).stop();
    await site.post(['d/a', 'd/gone', 'd/skip']);
    rmSync(site.path('out', 'd/gone'));
    await site.node.start('foreground', config);
    await until('three reports', async () => (await reports()).length >= 3);
    return gist(await reports());
  }

  test('report_broker sends each outcome to xr_<user>, failures too', async (t) => {
    assert.deepEqual(await reported(t, 'xr_alice', `report_broker ${rabbit.url('alice')}`), [
      'report.d d/a 201 alice',
      'report.d d/gone 499 alice',
      'report.d d/skip 404 alice',
    ]);
  });

  test("report_exchange uses the flow's broker, and report_topicPrefix gives sr3's topics", async (t) => {
    const [first] = await reported(
      t,
      'xs_bob_reports',
      'report_exchange xs_bob_reports',
      'report_topicPrefix v03',
    );
    assert.equal(first, 'v03.d d/a 201 bob');
  });

  test('a report_broker that is down stops no file', async (t) => {
    const site = await BrokerSite.open(t, rabbit);
    const proxy = await startProxy(t, rabbit.port);
    const reports = await site.operator.tap(`${site.exchange}_reports`);
    const reporting = [
      `report_broker ${proxy.via(rabbit.url('bob'))}`,
      `report_exchange ${site.exchange}_reports`,
    ];
    proxy.cut();
    await site.node.start(
      'foreground',
      site.node.config('subscribe/s', ...site.reading(), ...site.into(), ...reporting),
    );
    await site.post(['a']);
    await site.arrived(['a']);
    proxy.restore();
    await until('the report', async () => (await reports()).length > 0);
  });
});

test("a pump's xpublic carries announcements and nothing else", async (t) => {
  const all = await operatorOf(rabbit).tap('xpublic');
  const net = new Network(t, async () => [`broker ${rabbit.url('feeder')}`]);
  const pump = await net.pump();
  const [ann] = await Promise.all([net.source(pump, 'ann'), net.subscriber(pump, 'bob')]);
  await ann.post('--wait', ann.file('a'));
  assert.deepEqual(
    (await all()).map(({ topic, body }) => [topic, JSON.parse(body).relPath]),
    [['v03.ann', 'ann/a']],
  );
});
