import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { BrokerSite, fileNames } from '../support/broker-site.js';
import { startMosquitto } from '../support/mosquitto.js';
import { tapOn } from '../support/mqtt-client.js';
import { until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { startRabbit } from '../support/rabbitmq.js';

const [rabbit, mosquitto] = await Promise.all([startRabbit(), startMosquitto()]);
after(() => Promise.all([rabbit.kill(), mosquitto.kill()]));

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, rabbit), t));
}

const pathsIn = (messages) => messages.map(({ body }) => JSON.parse(body).relPath);
const ALSO_MQTT = `post_broker ${mosquitto.url()}`;

describe('several brokers in one flow', { concurrency: 2 }, () => {
  function readingBoth(site, secondUrl, ...lines) {
    const blocks = [...site.reading(), 'subtopic #', `broker ${secondUrl}`, 'subtopic #'];
    return site.node.config('subscribe/s', ...blocks, ...site.into(), ...lines);
  }

  check('a file announced on both is fetched once, and each keeps its backlog', async (site) => {
    const names = fileNames(200);
    const config = readingBoth(site, mosquitto.url('bob'));
    await (await site.node.start('foreground', config)).stop();
    await site.post(names, ALSO_MQTT);
    await site.post(['only amqp']);
    await site.post(['only mqtt'], 'post_broker None', ALSO_MQTT);
    await site.node.start('foreground', config);
    await site.arrived([...names, 'only amqp', 'only mqtt']);
    const { counts } = await site.statusOnce('subscribe', (status) => status.counts.skipped === 200);
    assert.equal(counts.delivered, 202);
  });

  check('one that is down is named, and stops no other', async (site, t) => {
    const proxy = await startProxy(t, mosquitto.port);
    proxy.cut();
    const flow = await site.node.start('foreground', readingBoth(site, proxy.via(mosquitto.url('bob'))));
    await site.post(['a']);
    await site.arrived(['a']);
    assert.match(
      (await site.statusOnce('subscribe', ({ state }) => state === 'offline')).reason,
      /mqtt:\/\/bob@/,
    );
    proxy.restore();
    await flow.logged(/back to normal/);
    await site.post(['b'], 'post_broker None', ALSO_MQTT);
    await site.arrived(['b']);
  });

  check('messageCountMax counts them together', async (site) => {
    const flow = await site.node.start(
      'foreground',
      readingBoth(site, mosquitto.url('bob'), 'messageCountMax 2'),
    );
    await site.post(['a']);
    await site.post(['b'], 'post_broker None', ALSO_MQTT);
    assert.equal((await flow.exited).code, 0);
    assert.deepEqual(site.files(), ['a', 'b']);
  });

  check('each post_broker announces with its own format, URL and folder', async (site, t) => {
    const amqp = await site.operator.tap(site.exchange);
    const mqtt = await tapOn(t, mosquitto, `${site.exchange}/#`);
    const served = [`post_baseUrl ${site.web.url}`, `post_baseDir ${site.dir}`];
    await site.post(['d/a'], ALSO_MQTT, 'post_format wis', ...served);
    const { baseUrl, relPath } = JSON.parse((await amqp())[0].body);
    assert.deepEqual([baseUrl, relPath], [`${site.web.url}out/`, 'd/a']);
    const { links, properties } = JSON.parse((await until('the notification', () => mqtt[0])).body);
    assert.deepEqual([links[0].href, properties.data_id], [`${site.web.url}out/d/a`, 'out/d/a']);
  });

  for (const changed of [false, true]) {
    check(
      `what waits for a post_broker that is down outlasts a kill${changed ? ' and its change' : ''}`,
      async (site, t) => {
        const proxy = await startProxy(t, mosquitto.port);
        const amqp = await site.operator.tap(site.exchange);
        const mqtt = await tapOn(t, mosquitto, `${site.exchange}/#`);
        const watch = (url) =>
          site.node.start(
            'foreground',
            site.node.config(
              'watch/w',
              ...site.posting(),
              `post_broker ${url}`,
              `path ${site.path('out')}`,
              'fileAgeMin 0.1',
            ),
          );
        const flow = await watch(proxy.via(mosquitto.url()));
        proxy.cut();
        site.make(['a']);
        await until('the first broker to have it', async () => pathsIn(await amqp()).includes('a'));
        await site.statusOnce('watch', ({ state, unsent }) => state === 'offline' && unsent === 1);
        await flow.kill();
        proxy.restore();
        await watch(changed ? mosquitto.url() : proxy.via(mosquitto.url()));
        await site.statusOnce('watch', ({ unsent }) => unsent === 0);
        await until('the second broker to have it', () => mqtt.length > 0);
        assert.deepEqual(pathsIn(mqtt), ['a']);
      },
    );
  }
});
