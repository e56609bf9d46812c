import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { WebSocket } from 'ws';
import { DataServer } from '../support/data-server.js';
import { assertHas, loginOf, Network, outcomes } from '../support/network.js';
import { filesIn, textOf, until, write } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';

/** A client of the pump's bus that says what the test tells it to. */
async function openBus(t, pump, link) {
  const socket = new WebSocket(`${pump.url}.pitcher/v1/bus`, { headers: { authorization: loginOf(link) } });
  t.after(() => socket.terminate());
  const frames = [];
  socket.on('message', (data) => frames.push(JSON.parse(data)));
  const next = (type) =>
    until(
      () => `${type} among ${JSON.stringify(frames)}`,
      () => frames.find((frame) => frame.type === type),
    );
  await next('hello');
  return { frames, next, send: (frame) => socket.send(JSON.stringify(frame)) };
}

function subscription(exchange = 'xpublic') {
  const settings = { expireMs: 0, messageTtlMs: 0, durable: true, declare: true, bind: true };
  return {
    queue: 'q',
    bindings: [{ exchange, pattern: '#' }],
    formerQueues: [],
    formerBindings: [],
    ...settings,
  };
}

describe('reports', { concurrency: 3 }, () => {
  test('a file owed to nobody is delivered once the pump has it', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice] = await Promise.all([
      net.source(pump, 'alice'),
      net.subscriber(pump, 'elsewhere', ['subtopic other.#']),
      net.subscriber(pump, 'silent', ['report off']),
    ]);
    const { outcome } = JSON.parse(await alice.post('--json', '--wait', alice.file('a')));
    assert.deepEqual(outcome, { delivered: 1, 'in-flight': 0, failed: 0, overdue: 0 });
    const [trace] = await alice.traces(alice.file('a'));
    assert.deepEqual(Object.keys(trace.events[0]), ['time', 'node', 'user', 'code', 'message', 'route']);
    assert.deepEqual(outcomes(trace), ['202 hub hub']);
  });

  test('a refusal by a subscriber or a pump reaches the source with its reason', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const far = await net.below('far', [pump]);
    const [alice, namesake] = await Promise.all([
      net.source(pump, 'alice'),
      far.link('alice', 'source'),
      net.subscriber(pump, 'bob', ['fileSizeMax 4']),
    ]);
    const other = net.home('other');
    other.config('post/out', `post_broker ${namesake}`);
    await other.ok('post', '-c', 'post/out', write(net.path('other/taken'), 'theirs'));

    const { code, stderr } = await alice.tryPost('--wait', alice.file('large'), alice.file('taken', 'ours'));
    assert.equal(code, 1);
    assert.match(stderr, /bob@\S+ +413 its 5 bytes are more than fileSizeMax/);
    assert.match(stderr, /far +409 the path belongs to alice@far/);
    assert.equal(textOf(join(far.tree, 'alice/taken')), 'theirs');
    assert.deepEqual((await alice.traces('--failed')).map(({ relPath }) => relPath).sort(), [
      'alice/large',
      'alice/taken',
    ]);
    assert.deepEqual(
      JSON.parse(await other.ok('trace', '--json')).map(({ state }) => state),
      ['delivered'],
    );
  });

  test('what a subscriber abandons is reported, listed, and mended by retry', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob] = await Promise.all([
      net.source(pump, 'alice'),
      net.subscriber(pump, 'bob', ['retry_ttl 1s']),
    ]);
    mkdirSync(join(bob.inbox, 'alice/a'), { recursive: true });
    await alice.post(alice.file('a'));
    assertHas(await alice.traced('alice/a', 'failed'), '499 bob hub');
    assert.match(await bob.home.ok('retry'), /alice.a.*is a folder here/);
    rmSync(join(bob.inbox, 'alice/a'), { recursive: true });
    await bob.home.ok('retry', '--all');
    assertHas(await alice.traced('alice/a', 'delivered'), '499 bob hub', '201 bob hub');
  });

  test('a re-post sends no bytes to a pump that holds them', async (t) => {
    const net = new Network(t);
    const pump = await net.pump('hub', 'deadman 0.1s');
    const [alice, bob, proxy] = await Promise.all([
      net.source(pump, 'alice'),
      net.subscriber(pump, 'bob'),
      startProxy(t, pump.port),
    ]);
    await bob.process.stop();
    alice.configure(proxy.via(alice.link));
    await alice.post(alice.file('a', 'these very bytes'));
    await alice.traced('alice/a', 'overdue');
    void proxy.cutAt('these very bytes');
    assert.match(await alice.home.ok('repost', '--overdue'), /posted 1 of 1 file again/);
    await bob.restart();
    await alice.traced('alice/a', 'delivered');
  });

  test('a pull that the pump may not make, or gives up on, is never a success', async (t) => {
    const net = new Network(t);
    const [pump, web] = await Promise.all([net.pump(), DataServer.start(t)]);
    const alice = await net.source(pump, 'alice', `post_baseUrl ${web.url}`);
    assert.equal((await alice.tryPost(alice.file('a'))).code, 1);
    assert.match((await alice.traced('alice/a', 'failed')).events[0].message, /may not pull from/);
    assert.equal(web.requests.length, 0);
    await pump.home.ok('user', 'allow', 'alice', web.url);
    web.files.set('a', 'a');
    await alice.home.ok('repost', '--failed');
    await alice.traced('alice/a', 'delivered');
    assert.deepEqual(filesIn(pump.tree), ['alice/a']);
  });

  test('nobody reports as another, speaks for places beyond, or reads the reports of another', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob, link] = await Promise.all([
      net.source(pump, 'alice'),
      net.subscriber(pump, 'bob'),
      pump.link('mal', 'source'),
    ]);
    await bob.process.stop();
    const bus = await openBus(t, pump, link);
    bus.send({ type: 'subscribe', node: 'laptop', subscription: subscription() });
    await bus.next('subscribed');
    await alice.post(alice.file('a'));
    const { id, relPath, origin, route, via } = JSON.parse((await bus.next('deliver')).messages[0].body);
    const bobsKey = (await pump.home.status('pump')).pump.readers.find(({ user }) => user === 'bob').key;
    const claim = {
      origin,
      route,
      back: via,
      node: 'hub',
      user: 'bob',
      events: [[id, relPath, 201, Date.now(), 'ok\n\u001b[2J']],
    };
    bus.send({
      type: 'report',
      batches: [{ ...claim, leg: [bobsKey] }, { ...claim, leg: [], route: [...route, 'far'] }, 'junk'],
    });
    await bus.next('confirmed');

    const thief = await openBus(t, pump, link);
    const marker = randomUUID();
    thief.send({ type: 'collect', mailbox: via[0].split('.').at(-1), marker });
    assert.deepEqual(
      (await thief.next('deliver')).messages.map(({ body }) => body),
      [marker],
    );
    const eavesdropper = await openBus(t, pump, link);
    eavesdropper.send({ type: 'subscribe', subscription: subscription('xreport') });
    assert.match((await eavesdropper.next('error')).message, /may read .*not xreport/);

    const trace = await alice.traced('alice/a', ({ events }) => events.length > 1);
    assert.deepEqual([trace.state, outcomes(trace)], ['in-flight', ['201 mal hub', '202 hub hub']]);
    assert.ok(!(await alice.home.ok('trace')).includes('\u001b'));
  });

  test('a running watch takes its reports as they come, and logs what is overdue', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob] = await Promise.all([net.source(pump, 'alice'), net.subscriber(pump, 'bob')]);
    await bob.process.stop();
    alice.home.config(
      'watch/out',
      `post_broker ${alice.link}`,
      `path ${alice.folder}`,
      'deadman 1s',
      'fileAgeMin 0.1s',
    );
    const watch = await alice.home.start('foreground', 'watch/out');
    alice.file('a');
    await watch.logged(/alice\/a is overdue, last seen at hub/);
    assert.equal((await alice.traces('--overdue'))[0].awaited[0].state, 'stopped');
    await bob.restart();
    assertHas(await alice.traced('alice/a', 'delivered'), '100 bob hub', '201 bob hub');
  });

  test('trace selects by folder, id and time, and follows', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const alice = await net.source(pump, 'alice');
    const paths = async (...args) => (await alice.traces(...args)).map(({ relPath }) => relPath);
    for (const name of ['run/a', 'run-2/b']) await alice.post(alice.file(name));
    const since = new Date().toISOString();
    await alice.post('--id', 'key', alice.file('run/c'));
    assert.deepEqual(await paths(join(alice.folder, 'run')), ['alice/run/a', 'alice/run/c']);
    assert.deepEqual(await paths('alice/run/'), ['alice/run/a', 'alice/run/c']);
    assert.deepEqual(await paths('key'), ['alice/run/c']);
    assert.deepEqual(await paths('--since', since), ['alice/run/c']);
    assert.equal((await paths('--since', '1h')).length, 3);
    assert.match(await alice.post('--id', 'key', '--wait', alice.file('run/c')), /delivered 1 of 1/);
    assert.match((await alice.home.run('trace', 'nothing')).stderr, /no file sent from here/);
    assert.match((await alice.home.run('trace', '--since', 'lately')).stderr, /--since takes a duration/);

    const following = alice.home.spawn(['trace', '--json', '--follow', 'alice/run-2']);
    await until('the first journey', () => following.stdout.includes('run-2/b'));
    await alice.post(alice.file('run-2/d'));
    await until('the new journey', () => /run-2\/d","id":"[^"]+","state":"delivered"/.test(following.stdout));
    await (await fetch(`${pump.url}alice/run-2/d`)).text();
    await until('the download', () => following.stdout.includes('"code":200'));
    assert.equal((await following.stop()).code, 0);

    await pump.process.stop();
    const offline = await alice.home.run('trace', '--json', 'key');
    assert.deepEqual([offline.code, JSON.parse(offline.stdout)[0].state], [0, 'delivered']);
    assert.match(offline.stderr, /cannot collect reports/);
  });
});
