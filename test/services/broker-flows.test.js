import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { BrokerSite, fileNames, ODD_NAMES } from '../support/broker-site.js';
import { until } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';

const rabbit = await startRabbit({ tls: true });
after(() => rabbit.kill());

function check(title, body, webOptions) {
  test(title, async (t) => body(await BrokerSite.open(t, rabbit, webOptions)));
}

function assertFailure({ code, stdout, stderr }, cause) {
  assert.equal(code, 1, stderr);
  assert.match(stderr, cause);
  assert.doesNotMatch(stdout + stderr, /^ready|-secret|^\s+at /m);
}

describe('flows on RabbitMQ and nginx', { concurrency: 2 }, () => {
  for (const [format, prefix, contentType] of [
    ['v03', 'v03', 'application/json'],
    ['v02', 'v02.post', 'text/plain'],
  ]) {
    check(
      `watch, shovels, winnow, sarra and subscribe in one server keep odd names, in ${format}`,
      async (site) => {
        const { node, exchange } = site;
        const [twice, once, relayed] = ['twice', 'once', 'relayed'].map((name) => `${exchange}_${name}`);
        const onward = (to) => [`post_broker ${rabbit.url('feeder')}`, `post_exchange ${to}`];
        node.config('default', `topicPrefix ${prefix}`, `post_format ${format}`);
        node.config(
          'watch/out',
          ...site.posting(),
          `path ${site.path('out')}`,
          'post_on_start',
          'fileAgeMin 0',
        );
        node.config('shovel/one', ...site.reading(), ...onward(twice));
        node.config('shovel/two', ...site.reading(), ...onward(twice));
        node.config('winnow/w', ...site.reading(twice), ...onward(once));
        node.config(
          'sarra/s',
          ...site.reading(once),
          ...site.into('relay'),
          ...site.posting('relay', relayed),
        );
        node.config('subscribe/end', ...site.reading(relayed), ...site.into());
        // No other exchange exists yet, and the watch sends as soon as it starts.
        const winnowed = await site.operator.tap(once);
        site.make(ODD_NAMES);
        await node.start('--server');

        await site.arrived(ODD_NAMES);
        assert.deepEqual(site.files(), ODD_NAMES.toSorted());
        const { counts } = await site.statusOnce(
          'winnow',
          (flow) => flow.counts.skipped >= flow.counts.announced,
        );
        const messages = await winnowed();
        assert.equal(messages.length, counts.skipped);
        assert.ok(
          messages.every((each) => each.contentType === contentType && each.topic.startsWith(prefix)),
        );

        site.make(['later']);
        await site.arrived(['later']);
        rmSync(site.path('out', 'a b.csv'));
        await until('the removal', () => !site.files().includes('a b.csv'));
        assert.ok(site.files().includes('a%20b.csv'));
      },
    );
  }

  check(
    'amqps and https work with a trusted authority, and are refused without',
    async (site) => {
      const { node, source, web } = site;
      const trusting = (file) => ({ env: { NODE_EXTRA_CA_CERTS: file } });
      const secure = [
        'post_broker None',
        `post_broker ${rabbit.tlsUrl('alice')}`,
        `post_baseUrl ${web.tlsUrl}out/`,
      ];
      source.config('post/out', ...site.posting(), ...secure, 'timeout 1');
      node.config('subscribe/s', ...site.reading(), `broker ${rabbit.tlsUrl('bob')}`, ...site.into());
      const flow = ['foreground', 'subscribe/s'];
      const post = ['post', '-c', 'post/out', ...site.make(['a'])];

      const wary = node.spawn(flow);
      await wary.logged(/offline: .*certificate/);
      assert.equal((await wary.stop()).stdout, '');
      assertFailure(await source.spawn(post).exited, /certificate/);

      const halfTrusting = await node.spawn(flow, trusting(rabbit.caFile)).ready();
      source.config('credentials', `${rabbit.tlsUrl('alice')} ca_file=${rabbit.caFile}`);
      await source.ok(...post);
      await halfTrusting.logged(/will retry .*certificate/);
      await halfTrusting.stop();
      assert.deepEqual(site.files(), []);

      node.config('subscribe/s', ...site.reading(), ...site.into());
      await node.spawn(flow, trusting(web.caFile)).ready();
      await site.arrived(['a']);
    },
    { tls: true },
  );

  check('file: URLs are read below baseDir, and nowhere else', async (site) => {
    site.node.config('subscribe/near', ...site.reading(), `baseDir ${site.folder('out')}`, ...site.into());
    site.node.config('subscribe/far', ...site.reading(), ...site.into('far'));
    await site.node.start('--server');
    await site.post(ODD_NAMES, `post_baseUrl file:${site.path('out')}`);
    await site.arrived(ODD_NAMES);
    const { lastError } = await site.statusOnce(
      'subscribe/far',
      ({ setAside }) => setAside === ODD_NAMES.length,
    );
    assert.match(lastError, /baseDir/);
    assert.deepEqual(site.files('far'), []);
  });

  check('post_exchangeSplit spreads files by path, as sr3 does', async (site) => {
    const taps = await Promise.all([0, 1, 2].map((index) => site.operator.tap(`${site.exchange}0${index}`)));
    await site.post(fileNames(30), 'post_exchangeSplit 3');
    const shares = await Promise.all(taps.map((tap) => tap()));
    assert.equal(shares.flat().length, 30);
    for (const [index, share] of shares.entries()) {
      const sums = share.map(({ body }) => Buffer.from(JSON.parse(body).relPath).reduce((a, b) => a + b, 0));
      assert.deepEqual(new Set(sums.map((sum) => sum % 3)), new Set([index]));
    }
  });

  check('a user with the least rights subscribes, with its password in credentials.conf', async (site) => {
    const { node } = site;
    node.config('credentials', rabbit.url('alice'), rabbit.url('reader'));
    const broker = `broker amqp://reader@127.0.0.1:${rabbit.port}/`;
    node.config('subscribe/s', broker, 'exchange xpublic', 'subtopic wanted.#', ...site.into());
    await node.start('foreground', 'subscribe/s');
    await site.post(['other/a', 'wanted/a'], 'post_exchange xpublic');
    await site.arrived(['wanted/a']);
    assert.deepEqual(site.files(), ['wanted/a']);
  });

  check('a wrong password, a denied binding and a denied publish fail, and say why', async (site) => {
    const { node } = site;
    const wrong = rabbit.url('alice').replace('alice-secret', 'wrong-secret');
    const subscribe = (...lines) => node.run('foreground', node.config('subscribe/s', ...lines));
    const post = (...lines) =>
      node.run(
        'post',
        '-c',
        node.config('post/p', ...site.posting(), 'post_broker None', ...lines),
        ...site.make(['a']),
      );
    const announced = await site.operator.tap(site.exchange);
    assertFailure(await subscribe(`broker ${wrong}`), /Login was refused/);
    assertFailure(
      await subscribe(...site.reading(), `broker ${rabbit.url('reader')}`),
      /access to exchange 'xs_alice/,
    );
    assertFailure(await post(`post_broker ${wrong}`), /Login was refused/);
    const denied = await post(`post_broker ${rabbit.url('reader')}`);
    assertFailure(denied, /access to exchange 'xs_alice/);
    assert.doesNotMatch(denied.stdout, /announced [1-9]/);
    assert.deepEqual(await announced(), []);
  });

  check('thousands of small files pass through nginx, and missing ones hold up none', async (site) => {
    // nginx closes a connection after 1,000 requests, and a flow pipelines on four.
    const names = fileNames(6000);
    const late = names.filter((_, index) => index % 97 === 0);
    site.node.config('subscribe/s', ...site.reading(), ...site.into());
    await (await site.node.start('foreground', 'subscribe/s')).stop();
    await site.post(names);
    for (const name of late) rmSync(site.path('out', name));

    const flow = await site.node.start('foreground', 'subscribe/s');
    const present = names.filter((name) => !late.includes(name));
    await site.arrived(present);
    await site.statusOnce('subscribe', ({ waiting }) => waiting === late.length);
    assert.deepEqual(site.files(), present.toSorted());
    assert.deepEqual(flow.stderr.match(/will retry (?!\d+ more|.*404).*/g), null);
    site.make(late);
    await site.arrived(late);
  });

  check('a pump on RabbitMQ serves links and plain subscribers alike', async (site) => {
    const pump = await site.pump('hub', `broker ${rabbit.url('feeder')}`);
    const [sending, receiving] = [await pump.link('ann', 'source'), await pump.link('sam', 'subscriber')];
    const subscribe = () => site.home('sam').start('subscribe', site.path('in'), '--via', receiving);
    const plain = [
      `broker ${rabbit.url('reader')}`,
      'exchange xpublic',
      'subtopic ann.#',
      ...site.into('plain'),
    ];
    await site.node.start('foreground', site.node.config('subscribe/plain', ...plain));
    const subscriber = await subscribe();
    site.make(ODD_NAMES);
    await site.source.start('watch', site.path('out'), '--via', sending);
    await site.arrived(ODD_NAMES, 'in/ann');

    await subscriber.stop();
    site.make(['while away']);
    await site.arrived([...ODD_NAMES, 'while away'], 'plain/ann');
    await pump.process.kill();
    await pump.restart();
    await subscribe();
    await site.arrived(['while away'], 'in/ann');
  });
});
