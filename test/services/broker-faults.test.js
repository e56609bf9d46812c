import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { BrokerSite, fileNames } from '../support/broker-site.js';
import { until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { startRabbit } from '../support/rabbitmq.js';

const rabbit = await startRabbit();
after(() => rabbit.kill());

/** The class and method numbers of queue.bind, and its reserved field. */
const BIND = Buffer.from('003200140000', 'hex');
/** A basic.ack on channel 1 for a delivery that never was, which makes the broker close that channel. */
const STRAY_ACK = Buffer.from(
  '01' + '0001' + '0000000d' + '003c0050' + '00000000000fffff' + '00' + 'ce',
  'hex',
);

const isOffline = ({ state }) => state === 'offline';
const isRunning = ({ state }) => state === 'running';

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, rabbit), t));
}

function configure(site, ...lines) {
  site.node.config('subscribe/s', ...site.reading(), `queueName ${site.queue}`, ...site.into(), ...lines);
}

function subscribe(site, ...lines) {
  configure(site, ...lines);
  return site.node.start('foreground', 'subscribe/s');
}

/** Asserts that the flow has delivered these files once each, and acknowledged them. */
async function assertOnce(site, flow, names) {
  await site.arrived(names);
  await site.statusOnce(
    'subscribe',
    (status) => isRunning(status) && status.counts.delivered >= names.length,
  );
  const { code, stderr } = await flow.stop();
  assert.equal(code, 0, stderr);
  assert.equal(stderr.match(/\bdelivered /g).length, names.length, stderr);
  assert.deepEqual(site.files(), names.toSorted());
  assert.equal((await site.operator.queue(site.queue)).messageCount, 0);
}

describe('faults of a broker', { concurrency: 4 }, () => {
  check('a link that stalls with no close is noticed on both sides', async (site, t) => {
    const proxy = await startProxy(t, rabbit.port);
    const via = proxy.via(rabbit.url('bob'));
    const flow = await subscribe(site, `broker ${via}`);
    site.source.config(
      'watch/w',
      ...site.posting(),
      'post_broker None',
      `post_broker ${via}`,
      `path ${site.path('out')}`,
      'fileAgeMin 0',
    );
    const watch = await site.source.start('foreground', 'watch/w');
    proxy.stall();
    site.make(['a']);
    await flow.logged(/offline: reading .*Heartbeat timeout/);
    await watch.logged(/offline: sending .*Heartbeat timeout/);
    assert.match((await site.statusOnce('subscribe', isOffline)).reason, /Heartbeat timeout|ETIMEDOUT/);
    proxy.restore();
    await assertOnce(site, flow, ['a']);
  });

  check('a channel that closes in mid-download costs no second delivery', async (site, t) => {
    const proxy = await startProxy(t, rabbit.port);
    const web = await startProxy(t, Number(new URL(site.web.url).port));
    const flow = await subscribe(site, `broker ${proxy.via(rabbit.url('bob'))}`);
    web.stall();
    await site.post(['a'], `post_baseUrl ${web.via(site.web.url)}out/`);
    await until('the request', () => web.accepted > 0);
    proxy.inject(STRAY_ACK);
    await flow.logged(/offline: .*unknown delivery tag[^]*back to normal/);
    web.restore();
    await assertOnce(site, flow, ['a']);
  });

  check('a connection that drops while binding is made again', async (site, t) => {
    const proxy = await startProxy(t, rabbit.port);
    const cut = proxy.cutAt(BIND);
    configure(site, `broker ${proxy.via(rabbit.url('bob'))}`);
    const flow = site.node.spawn(['foreground', 'subscribe/s']);
    await cut;
    assert.match((await site.statusOnce('subscribe', isOffline)).reason, /reading from amqp:\/\/bob@.*: \w/);
    assert.equal(flow.stdout, '');
    proxy.restore();
    await flow.ready();
    await site.post(['a']);
    await assertOnce(site, flow, ['a']);
  });

  check('a deleted queue is made again', async (site) => {
    const flow = await subscribe(site);
    await site.operator.act((channel) => channel.deleteQueue(site.queue));
    await flow.logged(/was deleted on the broker[^]*back to normal/);
    await site.post(['a']);
    await assertOnce(site, flow, ['a']);
  });

  check('a deleted binding is made again', async (site) => {
    await subscribe(site);
    await site.operator.act((channel) => channel.unbindQueue(site.queue, site.exchange, 'v03.#'));
    // Nothing shows when a binding is back but a message that gets through.
    const probe = { pubTime: '20260101T000000', baseUrl: `${site.web.url}out/`, relPath: 'a' };
    site.make(['a']);
    await until('a file', async () => {
      await site.operator.publish(site.exchange, 'v03', [probe]);
      return site.files().includes('a');
    });
  });

  check('a deleted exchange is made again, before its publisher next needs it', async (site) => {
    await site.operator.tap(site.exchange);
    const flow = await subscribe(site);
    await site.source.start(
      'foreground',
      site.source.config('watch/w', ...site.posting(), `path ${site.path('out')}`),
    );
    await site.operator.act((channel) => channel.deleteExchange(site.exchange));
    await flow.logged(/declared the missing exchange/);
    site.make(['a']);
    await assertOnce(site, flow, ['a']);
  });

  check('a watch declares its deleted exchange again, and sends what was refused', async (site) => {
    await site.node.start(
      'foreground',
      site.node.config('watch/w', ...site.posting(), `path ${site.path('out')}`),
    );
    await site.operator.act((channel) => channel.deleteExchange(site.exchange));
    site.make(['a']);
    await site.statusOnce('watch', ({ counts, unsent }) => counts.announced === 1 && unsent === 0);
    assert.ok(await site.operator.hasExchange(site.exchange));
  });

  check('bad messages are logged once and set aside, and the next one flows', async (site) => {
    const flow = await subscribe(site);
    const sound = { pubTime: '20260101T000000', baseUrl: site.web.url, relPath: 'a' };
    const bad = [
      ['{"pubTime":', /not JSON/],
      ['[]', /must be an object/],
      [{ ...sound, baseUrl: undefined }, /baseUrl is missing/],
      [{ ...sound, relPath: 7 }, /relPath must be a string/],
      [{ ...sound, size: -1 }, /size must be/],
      [{ ...sound, padding: 'x'.repeat(5e6) }, /larger than the limit/],
    ];
    await site.operator.publish(
      site.exchange,
      'v03',
      [...bad, ...bad].map(([body]) => body),
    );
    await site.post(['good']);
    await site.statusOnce('subscribe', ({ setAside }) => setAside === bad.length);
    await assertOnce(site, flow, ['good']);
    for (const [, cause] of bad) assert.equal(flow.stderr.match(new RegExp(cause, 'g'))?.length, 1, cause);
  });

  check('a pump that loses its broker takes files meanwhile, and its links recover', async (site, t) => {
    const proxy = await startProxy(t, rabbit.port);
    const pump = await site.pump('hub', `broker ${proxy.via(rabbit.url('feeder'))}`);
    const subscriber = await site.node.start(
      'subscribe',
      site.path('in'),
      '--via',
      await pump.link('sam', 'subscriber'),
    );
    proxy.cut();
    await subscriber.logged(/offline: reading/);
    site.source.config(
      'post/p',
      `post_broker ${await pump.link('ann', 'source')}`,
      `post_baseDir ${site.folder('out')}`,
    );
    await site.source.ok('post', '-c', 'post/p', ...site.make(['a']));
    assert.equal((await pump.home.status('pump')).state, 'offline');
    proxy.restore();
    await site.arrived(['a'], 'in/ann');
  });

  for (const killed of [false, true]) {
    check(
      `a file is announced when the outgoing broker returns${killed ? ', after a kill' : ''}`,
      async (site, t) => {
        const proxy = await startProxy(t, rabbit.port);
        const onward = `${site.exchange}_onward`;
        const announced = await site.operator.tap(onward);
        const broker = `post_broker ${proxy.via(rabbit.url('feeder'))}`;
        site.node.config(
          'sarra/s',
          ...site.reading(),
          ...site.into(),
          ...site.posting('in', onward),
          'post_broker None',
          broker,
        );
        const flow = await site.node.start('foreground', 'sarra/s');
        proxy.cut();
        await site.post(['a']);
        const { reason } = await site.statusOnce(
          'sarra',
          (status) => isOffline(status) && status.unsent === 1,
        );
        assert.match(reason, /sending announcements to amqp:\/\/feeder@/);
        if (killed) await flow.kill();
        proxy.restore();
        if (killed) await site.node.start('foreground', 'sarra/s');
        await site.statusOnce('sarra', (status) => isRunning(status) && status.unsent === 0);
        assert.deepEqual(
          (await announced()).map(({ body }) => JSON.parse(body).relPath),
          ['a'],
        );
      },
    );
  }
});

describe('a changed config', { concurrency: 3 }, () => {
  /** Declaring fails unless the queue has exactly these settings. */
  const hasSettings = ({ operator, queue }, settings) =>
    until(`a queue with ${JSON.stringify(settings)}`, async () => {
      if ((await operator.queue(`${queue}.next`)) || !(await operator.queue(queue))?.consumerCount)
        return false;
      return operator.act((channel) => channel.assertQueue(queue, settings)).catch(() => false);
    });
  const changes = {
    subtopic: {
      lines: () => ['subtopic new.#'],
      settled: (site) => site.post(['old/unwanted']),
    },
    expire: { lines: () => ['expire 1h'], settled: (site) => hasSettings(site, { expires: 3_600_000 }) },
    durable: { lines: () => ['durable off'], settled: (site) => hasSettings(site, { durable: false }) },
    queueName: {
      lines: (site) => [`queueName ${site.queue}_new`],
      settled: (site) => until('the old queue to go', async () => !(await site.operator.queue(site.queue))),
    },
    exchange: {
      lines: (site) => [`exchange ${site.exchange}_new`],
      settled: (site) => site.post(['old/unwanted']),
      posting: (site) => [`post_exchange ${site.exchange}_new`],
    },
    'the spelling of the broker': {
      first: ['queueName q_bob.${RAND8}'],
      lines: () => [`broker ${rabbit.url('bob').replace('127.0.0.1', 'localhost')}`],
    },
  };

  for (const [what, { first = [], lines, settled, posting }] of Object.entries(changes)) {
    for (const running of [true, false]) {
      check(
        `${what}, under a ${running ? 'running' : 'stopped'} flow, applies and keeps the backlog`,
        async (site, t) => {
          const web = await startProxy(t, Number(new URL(site.web.url).port));
          const flow = await subscribe(site, ...first, 'logLevel debug');
          // A running flow has a backlog only while it cannot download.
          if (running) web.stall();
          else await flow.stop();
          await site.post(['old/kept'], `post_baseUrl ${web.via(site.web.url)}out/`);
          if (running) {
            configure(site, ...first, 'logLevel debug', ...lines(site));
            await flow.logged(/restarting[^]*bound the queue/);
            web.restore();
          } else await subscribe(site, ...first, ...lines(site));
          await site.arrived(['old/kept']);
          await settled?.(site);
          await site.post(['new/last'], ...(posting?.(site) ?? []));
          await site.arrived(['new/last']);
          assert.deepEqual(site.files(), ['new/last', 'old/kept']);
        },
      );
    }
  }
});

describe('crashes', () => {
  check('a shovel and a subscriber killed under load lose nothing', async (site) => {
    const { node, operator, exchange, queue } = site;
    const names = fileNames(4000);
    const onward = [`post_broker ${rabbit.url('feeder')}`, `post_exchange ${exchange}_onward`];
    node.config('shovel/s', ...site.reading(), `queueName ${queue}_shovel`, ...onward);
    configure(site, `exchange ${exchange}_onward`);
    await (await node.start('--server')).stop();
    await site.post(names);
    for (const [name, read] of [
      ['shovel/s', `${queue}_shovel`],
      ['subscribe/s', queue],
    ]) {
      for (const left of [2900, 1800, 700]) {
        const flow = node.spawn(['foreground', name]);
        await until(`${left} left in ${read}`, async () => (await operator.queue(read)).messageCount <= left);
        await flow.kill();
      }
      await node.start('foreground', name);
    }
    await site.arrived(names);
    await site.statusOnce('subscribe', ({ waiting }) => waiting === 0);
    assert.deepEqual(site.files(), names.toSorted());
  });

  for (const ending of ['stop', 'kill']) {
    check(`after a ${ending} of the broker, flows go on and nothing confirmed is lost`, async (site) => {
      const { node } = site;
      await (await subscribe(site)).stop();
      site.source.config('subscribe/live', ...site.reading(), ...site.into('live'));
      site.source.config('watch/w', ...site.posting(), `path ${site.path('out')}`, 'fileAgeMin 0');
      const server = await site.source.start('--server');
      site.make(['before']);
      await site.arrived(['before'], 'live');
      await until('the confirmation', async () => (await site.source.status('watch')).unsent === 0);
      await rabbit[ending]();
      await server.logged(/offline: sending/);
      site.make(['during']);
      await until('the announcement to wait', async () => (await site.source.status('watch')).unsent === 1);
      await rabbit.restart();
      await site.arrived(['during'], 'live');
      await node.start('foreground', 'subscribe/s');
      await site.arrived(['before', 'during']);
    });
  }
});
