import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { after, describe, test } from 'node:test';
import { BrokerSite, fileNames, ODD_NAMES } from '../support/broker-site.js';
import { DataServer, describing } from '../support/data-server.js';
import { startMosquitto } from '../support/mosquitto.js';
import { publishOn, tapOn } from '../support/mqtt-client.js';
import { textOf, until, write } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';

const mosquitto = await startMosquitto({ tls: true });
after(() => mosquitto.kill());

function check(title, body) {
  test(title, async (t) => body(await BrokerSite.open(t, mosquitto), t));
}

function subscribe(site, ...lines) {
  return site.node.start(
    'foreground',
    site.node.config('subscribe/s', ...site.reading(), ...site.into(), ...lines),
  );
}

describe('flows on Mosquitto', { concurrency: 2 }, () => {
  for (const [format, prefix] of [
    ['v03', 'v03'],
    ['v02', 'v02.post'],
  ]) {
    check(`watch, sarra and subscribe keep odd names, in ${format}`, async (site) => {
      const { node, exchange } = site;
      const names = [...ODD_NAMES, 'c++/v1.2/a', 'tab\there/a'];
      node.config('default', `topicPrefix ${prefix}`, `post_format ${format}`);
      node.config(
        'sarra/s',
        ...site.reading(),
        ...site.into('relay'),
        ...site.posting('relay', `${exchange}_on`),
      );
      node.config('subscribe/all', ...site.reading(`${exchange}_on`), ...site.into());
      node.config(
        'subscribe/some',
        ...site.reading(`${exchange}_on`),
        'subtopic +/v1.2/#',
        ...site.into('some'),
      );
      node.config('watch/w', ...site.posting(), `path ${site.path('out')}`, 'fileAgeMin 0');
      await node.start('--server');
      site.make(names);
      await site.arrived(names);
      await site.arrived(['c++/v1.2/a'], 'some');
      assert.deepEqual(site.files('some'), ['c++/v1.2/a']);
    });
  }

  check('mqtts works with a trusted authority, and a wrong password fails', async (site) => {
    const { node } = site;
    const config = (url) => node.config('subscribe/s', ...site.reading(), `broker ${url}`, ...site.into());
    const wrong = await node.run('foreground', config(mosquitto.url('bob').replace('-secret', '-wrong')));
    assert.equal(wrong.code, 1);
    assert.match(wrong.stderr, /refused the login/);
    node.config('credentials', `${mosquitto.tlsUrl('bob')} ca_file=${mosquitto.caFile}`);
    await node.start('foreground', config(mosquitto.tlsUrl('bob').replace(':bob-secret', '')));
    await site.post(['a']);
    await site.arrived(['a']);
  });

  check('a subscriber killed under load loses nothing', async (site) => {
    const names = fileNames(4000);
    await (await subscribe(site)).stop();
    await site.post(names);
    for (const arrived of [500, 2000]) {
      const flow = site.node.spawn(['foreground', 'subscribe/s']);
      await until(`${arrived} files`, () => site.files().length >= arrived);
      await flow.kill();
    }
    await subscribe(site);
    await site.arrived(names);
  });

  check('what is being downloaded at a kill was not acknowledged', async (site, t) => {
    const web = await startProxy(t, Number(new URL(site.web.url).port));
    const flow = await subscribe(site);
    web.stall();
    await site.post(['a'], `post_baseUrl ${web.via(site.web.url)}out/`);
    await until('the request', () => web.accepted > 0);
    await site.post(['b']);
    await site.arrived(['b']);
    await flow.kill();
    web.restore();
    await subscribe(site);
    await site.arrived(['a']);
  });

  check(
    'files posted under a key that looks like the id of a WIS2 notification are not copies',
    async (site) => {
      await subscribe(site);
      await site.source.ok(
        'post',
        '-c',
        site.source.config('post/p', ...site.posting()),
        '--id',
        'wis2-run',
        ...site.make(['a', 'b']),
      );
      await site.arrived(['a', 'b']);
    },
  );

  check('a changed queueName and subtopic keep the backlog', async (site) => {
    await (await subscribe(site)).stop();
    await site.post(['old/kept']);
    await subscribe(site, `queueName ${site.queue}/node`, 'subtopic new/#');
    await site.post(['old/unwanted', 'new/last']);
    await site.arrived(['old/kept', 'new/last']);
    assert.deepEqual(site.files(), ['new/last', 'old/kept']);
  });
});

describe('WIS2', { concurrency: 2 }, () => {
  const topicOf = (site, channel) => `${channel}/a/wis2/${site.exchange}/data/core/weather`;

  function notification(server, rel, text, pubtime, dataId = 'set/obs.bufr') {
    const { identity: integrity, size: length } = describing(text);
    const properties = { data_id: dataId, pubtime, datetime: null, integrity };
    const links = [{ rel, href: `${server.url}${text}`, length }];
    server.files.set(text, text);
    return { id: crypto.randomUUID(), type: 'Feature', geometry: null, properties, links };
  }

  function subscribeToAll(site, ...lines) {
    const config = [
      `broker ${mosquitto.url('reader')}`,
      `topic +/a/wis2/${site.exchange}/#`,
      `directory ${site.folder('in')}`,
    ];
    return site.node.start('foreground', site.node.config('subscribe/s', ...config, ...lines));
  }

  for (const lines of [[], ['mirror on'], ['mirror on', 'nodupe_ttl 1h']]) {
    check(
      `copies from several caches are fetched once, and an update applies (${lines.join(', ')})`,
      async (site, t) => {
        const servers = await Promise.all([0, 1, 2].map(() => DataServer.start(t)));
        const path = site.path('in', lines.length > 0 ? `${topicOf(site, 'cache')}/set` : '', 'obs.bufr');
        let handled = 0;
        const announce = async (...details) => {
          for (const [index, channel] of ['cache', 'cache', 'origin'].entries())
            await publishOn(mosquitto, topicOf(site, channel), notification(servers[index], ...details));
          handled += 3;
          await site.statusOnce('subscribe', ({ counts }) => counts.delivered + counts.skipped === handled);
        };
        await subscribeToAll(site, ...lines);
        await announce('canonical', 'first', '2027-01-05T10:00:00Z');
        assert.equal(textOf(path), 'first');
        await announce('update', 'second', '2027-01-05T10:05:00Z');
        await announce('canonical', 'first', '2027-01-05T10:00:00.000Z');
        assert.equal(textOf(path), 'second');
        assert.equal(servers.flatMap(({ requests }) => requests).length, 2);
        await announce('deletion', 'second', '2027-01-05T10:10:00Z');
        assert.deepEqual(site.files(), []);
      },
    );
  }

  check(
    'another cache serves what the first has wrong, and a malformed checksum is refused',
    async (site, t) => {
      const [bad, good] = await Promise.all([DataServer.start(t), DataServer.start(t)]);
      const copies = [bad, good].map((server) =>
        notification(server, 'canonical', 'right', '2027-01-05T10:00:00Z'),
      );
      const cut = notification(good, 'canonical', 'other', '2027-01-05T10:00:00Z', 'cut');
      cut.properties.integrity.value = 'A2KN...Cw==';
      bad.files.set('right', 'wrong');
      const flow = await subscribeToAll(site);
      await publishOn(mosquitto, topicOf(site, 'cache'), ...copies, cut);
      await flow.logged(/checksum is malformed/);
      await until('the file', () => textOf(site.path('in', 'obs.bufr')) === 'right');
      assert.deepEqual(site.files(), ['obs.bufr']);
    },
  );

  check(
    'a watch tells of a new file, its update and its deletion, and a subscriber follows',
    async (site, t) => {
      const topic = topicOf(site, 'origin');
      const sent = await tapOn(t, mosquitto, topic);
      const wis = ['post_format wis', `post_topic ${topic}`, 'header metadata_id=urn:wmo:md:xx:test'];
      await subscribeToAll(site);
      await site.source.start(
        'foreground',
        site.source.config(
          'watch/w',
          ...site.posting(),
          ...wis,
          `path ${site.path('out')}`,
          'fileAgeMin 0.1',
        ),
      );
      for (const text of ['first', 'second']) {
        write(site.path('out', 'new folder/a#b'), text);
        await until(
          () => `the ${text} text:\n${site.logs()}`,
          () => textOf(site.path('in', 'a#b')) === text,
        );
      }
      rmSync(site.path('out', 'new folder'), { recursive: true });
      await until('the deletion', () => site.files().length === 0 && sent.length >= 3);
      assert.deepEqual(
        sent
          .map(({ body }) => JSON.parse(body))
          .map(({ links, properties }) => [links[0].rel, properties.data_id, properties.metadata_id]),
        ['canonical', 'update', 'deletion'].map((rel) => [rel, 'new folder/a#b', 'urn:wmo:md:xx:test']),
      );
    },
  );
});
