import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { BrokerSite, ODD_NAMES } from '../support/broker-site.js';
import { startMosquitto } from '../support/mosquitto.js';
import { textOf, until } from '../support/pitcher.js';
import { runSr3, sr3Posts } from './peer.js';

const mosquitto = await startMosquitto();
after(() => mosquitto.kill());

const NAMES = ['plain.txt', 'v1.2/c++/file.nc', ...ODD_NAMES];

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, mosquitto)));
}

async function sr3Reads(site, ...lines) {
  const sr3 = runSr3(site, 'subscribe/s', [
    ...site.reading(),
    `queueName ${site.queue}`,
    'expire 10m',
    ...lines,
    ...site.into(),
  ]);
  await until(
    () => `sr3 to subscribe (its MQTT needs paho-mqtt 2 on PYTHONPATH):\n${sr3.log()}`,
    () => /subscribe completed/.test(sr3.log()),
  );
  return sr3;
}

function subscribe(site, ...lines) {
  return site.node.start(
    'foreground',
    site.node.config('subscribe/s', ...site.reading(), ...lines, ...site.into()),
  );
}

describe('MQTT', { concurrency: 2 }, () => {
  check('sr3 receives from us', async (site) => {
    await sr3Reads(site, 'subtopic #');
    await site.post(NAMES);
    await site.arrived(NAMES);
  });

  check('we receive from sr3', async (site) => {
    await subscribe(site);
    await sr3Posts(site, site.posting(), site.make(NAMES));
    await site.arrived(NAMES);
  });

  check("we take over sr3's session with its backlog, and get each later file once", async (site) => {
    await (await sr3Reads(site, 'subtopic #')).stop();
    await site.post(['kept']);
    await subscribe(site, `queueName ${site.queue}`);
    await site.post(['later']);
    await site.post(['last']);
    await site.arrived(['kept', 'later', 'last']);
    const { counts } = await site.statusOnce('subscribe', (status) => status.counts.delivered === 3);
    assert.equal(counts.skipped, 0);
  });

  check('WIS2 notifications go both ways', async (site) => {
    const topic = `origin/a/wis2/${site.exchange}/data`;
    const wis = (end) => ['post_format wis', `post_topic ${topic}/${end}`];
    await sr3Reads(site, `topic ${topic}/ours`);
    await subscribe(site, `topic ${topic}/theirs`);
    await site.post(['d/ours.txt'], ...wis('ours'));
    await sr3Posts(site, [...site.posting(), ...wis('theirs')], site.make(['theirs.txt']));
    await site.arrived(['theirs.txt'], 'in/out');
    await until(
      () => `our file:\n${site.logs()}`,
      () => textOf(site.path('in', topic, 'ours/d/ours.txt')) === 'd/ours.txt',
    );
  });
});
