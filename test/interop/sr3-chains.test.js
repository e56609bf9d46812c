import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { BrokerSite, ODD_NAMES } from '../support/broker-site.js';
import { assertSame } from '../support/large-files.js';
import { Network } from '../support/network.js';
import { until } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { BIG, CUT } from '../support/segment-cases.js';
import { assertUntroubled, runSr3, sr3Posts, sr3Subscriber } from './peer.js';

const rabbit = await startRabbit();
after(() => rabbit.kill());

// sr3 logs an error for a topic that it has to cut.
const NAMES = ['plain.txt', 'deep/er/file.nc', ...ODD_NAMES.filter((name) => name.length < 200)];
const bodiesIn = (messages) => messages.map(({ body }) => JSON.parse(body));

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, rabbit), t));
}

function relaying(site, component, from) {
  const onward = site.posting('relay').slice(0, component === 'sarra' ? 4 : 2);
  return [
    ...site.reading(from),
    'subtopic #',
    ...(component === 'sarra' ? site.into('relay') : []),
    ...onward,
  ];
}

describe('chains', { concurrency: 2 }, () => {
  for (const component of ['sarra', 'shovel']) {
    check(`sr3, our ${component}, sr3`, async (site) => {
      const upstream = `${site.exchange}_upstream`;
      const sr3 = await sr3Subscriber(site);
      await site.node.start(
        'foreground',
        site.node.config(`${component}/s`, ...relaying(site, component, upstream)),
      );
      await sr3Posts(site, site.posting('out', upstream), site.make(NAMES));
      await site.arrived(NAMES);
      assertUntroubled(sr3);
    });

    check(`us, sr3's ${component}, us; and our members come through`, async (site) => {
      const upstream = `${site.exchange}_upstream`;
      const [posted, relayed] = [await site.operator.tap(upstream), await site.operator.tap(site.exchange)];
      const sr3 = runSr3(site, `${component}/s`, [
        'amqp_consumer True',
        `queueName ${site.queue}`,
        ...relaying(site, component, upstream),
      ]);
      await until('sr3 to subscribe', async () => (await site.operator.queue(site.queue))?.consumerCount);
      await site.node.start('foreground', site.node.config('subscribe/s', ...site.reading(), ...site.into()));
      await site.post(NAMES, `post_exchange ${upstream}`);
      await site.arrived(NAMES);
      const labels = async (tap) =>
        bodiesIn(await tap())
          .map(({ relPath, id, version }) => [relPath, id, version].join())
          .sort();
      assert.deepEqual(await labels(relayed), await labels(posted));
      assertUntroubled(sr3);
    });
  }
});

// One at a time, since their pumps share `xpublic`.
describe('reports', () => {
  check('sr3 never takes our report for a post, even on the exchange that it reads', async (site) => {
    const all = await site.operator.tap(site.exchange);
    const sr3 = await sr3Subscriber(site, 'messageDebugDump on');
    const reporting = [`report_broker ${rabbit.url('bob')}`, `report_exchange ${site.exchange}`];
    await site.node.start(
      'foreground',
      site.node.config('subscribe/s', ...site.reading(), ...site.into('ours'), ...reporting),
    );
    await site.post(['a']);
    await until('our report', async () => bodiesIn(await all()).some(({ report }) => report));
    await site.post(['last']);
    await site.arrived(['a', 'last']);
    assert.match(sr3.log(), /relPath.{2,6}last/);
    assert.doesNotMatch(sr3.log(), /timeCompleted/);
  });

  check("sr3's report flow reads ours", async (site) => {
    const exchange = `${site.exchange}_reports`;
    await site.operator.tap(exchange);
    const sr3 = runSr3(site, 'report/r', [
      ...site.reading(exchange),
      'amqp_consumer True',
      `queueName ${site.queue}`,
      'topicPrefix report',
      'subtopic #',
      'logMessageDump on',
    ]);
    await until('sr3 to subscribe', async () => (await site.operator.queue(site.queue))?.consumerCount);
    await site.node.start(
      'foreground',
      site.node.config('subscribe/s', ...site.reading(), ...site.into(), `report_exchange ${exchange}`),
    );
    await site.post(['a']);
    await until(
      () => `the report:\n${sr3.log()}`,
      () => /accepted.*'code': ?'?201/.test(sr3.log()),
    );
    assertUntroubled(sr3);
  });

  check("sr3 on a pump's broker gets a segmented file whole, and sees no segment", async (site, t) => {
    const sr3 = await sr3Subscriber(site, 'exchange xpublic', 'messageDebugDump on');
    const network = new Network(t, async () => [`broker ${rabbit.url('feeder')}`]);
    const ann = await network.source(await network.pump('large'), 'ann', CUT);
    const [original, copy] = [ann.file('big', BIG), site.path('in/ann/big')];
    await ann.post(original);
    await until(
      () => `the file:\n${sr3.log()}`,
      () => statSync(copy, { throwIfNoEntry: false })?.size === BIG.length,
    );
    await assertSame(copy, original);
    assert.doesNotMatch(sr3.log(), /"segment"/);
    assertUntroubled(sr3);
  });

  check(
    "sr3 on a pump's broker sees its files and none of its reports, and counts as a pull",
    async (site, t) => {
      const sr3 = await sr3Subscriber(site, 'exchange xpublic', 'messageDebugDump on');
      const network = new Network(t, async () => [`broker ${rabbit.url('feeder')}`]);
      const pump = await network.pump();
      const ann = await network.source(pump, 'ann');
      await network.subscriber(pump, 'sam');
      for (const name of ['a', 'last']) {
        await ann.post('--wait', ann.file(name));
        await site.arrived([name], 'in/ann');
      }
      await ann.traced('ann/a', ({ events }) => events.some(({ code }) => code === 200));
      assert.match(sr3.log(), /ann\/last/);
      assert.doesNotMatch(sr3.log(), /"(?:events|registrations)"/);
      assertUntroubled(sr3);
    },
  );
});
