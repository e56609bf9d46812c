import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { describe, test } from 'node:test';
import { assertHas, Network, outcomes } from '../support/network.js';
import { filesIn, textOf, until } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';

function inLedger(home, sql) {
  const db = new DatabaseSync(join(home.dir, 'state', 'ledger.db'), { timeout: 10_000 });
  try {
    return db.prepare(sql).all();
  } finally {
    db.close();
  }
}

/** Changes a port wherever a stopped pump's config has it. */
function replacePort(pump, from, to) {
  const file = join(pump.home.dir, 'config', 'pump.conf');
  writeFileSync(file, readFileSync(file, 'utf8').replaceAll(`:${from}`, `:${to}`));
}

describe('a network that changes', { concurrency: 3 }, () => {
  test('what a removed or expired reader was owed has failed, and a re-post settles it', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob, carol] = await Promise.all([
      net.source(pump, 'alice'),
      net.subscriber(pump, 'bob'),
      net.subscriber(pump, 'carol', ['expire 2s']),
    ]);
    carol.process.child.kill('SIGSTOP');
    await bob.process.stop();
    await alice.post(alice.file('a'));
    await Promise.all([carol.process.kill(), pump.home.ok('user', 'remove', 'bob')]);
    const trace = await alice.traced('alice/a', ({ awaited }) => awaited.length === 0);
    assert.equal(trace.state, 'failed');
    assertHas(trace, '499 bob hub', '499 carol hub');
    await alice.home.ok('repost', '--failed');
    await alice.traced('alice/a', 'delivered');
  });

  test("user forget ends the wait for a user's absent flow, and leaves the running one", async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob] = await Promise.all([net.source(pump, 'alice'), net.subscriber(pump, 'bob')]);
    await (await bob.home.start('subscribe', net.path('tried once'), '--via', bob.link)).stop();
    await alice.post(alice.file('a'));
    await pump.home.ok('user', 'forget', 'bob');
    await alice.traced('alice/a', 'failed');
    const queues = () => inLedger(pump.home, "SELECT 1 FROM bus_queues WHERE name LIKE '%.bob.%'");
    await until('its queue to go', () => queues().length === 1);
    await alice.post('--wait', alice.file('b'));
    assert.deepEqual(bob.files(), ['alice/a', 'alice/b']);
  });

  test('a pump that is renamed keeps the paths, reports and backlogs of its users', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const [alice, bob] = await Promise.all([net.source(pump, 'alice'), net.subscriber(pump, 'bob')]);
    await bob.process.stop();
    await alice.post(alice.file('a'));
    await net.reconfigure(pump, 'name ottawa');
    await bob.restart();
    assertHas(await alice.traced('alice/a', 'delivered'), '202 hub hub', '201 bob hub');
    await alice.post('--wait', alice.file('a', 'anew'));
    assert.deepEqual(outcomes((await alice.traces())[1]), ['201 bob ottawa', '202 ottawa ottawa']);
  });

  test('a pump that moves to another port keeps its backlog for downstream and --via', async (t) => {
    const net = new Network(t);
    const [far, port] = await Promise.all([net.pump('far'), freePort()]);
    const hub = await net.pump('hub', `downstream ${await far.link('hub', 'feeder')}`);
    const [alice, link] = await Promise.all([net.source(hub, 'alice'), far.link('bob', 'subscriber')]);
    const [bob, inbox] = [net.home('bob'), net.path('inbox')];
    await (await bob.start('subscribe', inbox, '--via', link)).stop();
    await alice.post(alice.file('queued'));
    await until('the first file', () => textOf(join(far.tree, 'alice/queued')));
    await far.process.stop();
    await alice.post(alice.file('unsent'));
    await until('its duty', async () => (await hub.home.status('downstream')).waiting > 0);
    await hub.process.stop();

    for (const pump of [far, hub]) {
      replacePort(pump, far.port, port);
      await pump.restart();
    }
    await bob.start('subscribe', inbox, '--via', link.replace(`:${far.port}`, `:${port}`));
    for (const name of ['queued', 'unsent']) await alice.traced(`alice/${name}`, 'delivered');
    assert.deepEqual(filesIn(inbox), ['alice/queued', 'alice/unsent']);
  });

  test('an upstream that moves still gets the reports that waited, and its flow shows what it brought', async (t) => {
    const net = new Network(t);
    const [hub, port] = await Promise.all([net.pump(), freePort()]);
    const far = await net.below('far', [hub]);
    const [alice, bob] = await Promise.all([net.source(hub, 'alice'), net.subscriber(far, 'bob')]);
    await bob.process.stop();
    await alice.post(alice.file('a'));
    await until('its count', async () => (await far.home.status('upstream')).counts.delivered === 1);
    await hub.process.stop();
    await bob.restart();
    await until('the file', () => bob.files().length === 1);
    await far.process.stop();

    for (const pump of [hub, far]) {
      replacePort(pump, hub.port, port);
      await pump.restart();
    }
    alice.configure(alice.link.replace(`:${hub.port}`, `:${port}`));
    assertHas(await alice.traced('alice/a', 'delivered'), '201 bob hub>far');
  });

  test('a source that only ever posts takes its reports and prunes its ledger', async (t) => {
    const net = new Network(t);
    const alice = await net.source(await net.pump(), 'alice');
    await alice.post('--wait', alice.file('old'));
    await alice.post(alice.file('recent'));
    inLedger(alice.home, "UPDATE posts SET posted = 1 WHERE rel_path = 'alice/old'");
    inLedger(alice.home, "INSERT INTO voices VALUES (NULL, 'long silent', 1)");
    inLedger(
      alice.home,
      "UPDATE notes SET value = '1' WHERE name = 'pruned' OR name LIKE 'reports collected%'",
    );
    await alice.post(alice.file('new'));
    const heard = inLedger(
      alice.home,
      'SELECT rel_path FROM posts JOIN events ON post = number ORDER BY number',
    );
    assert.equal(heard[0].rel_path, 'alice/recent');
    assert.deepEqual(inLedger(alice.home, 'SELECT * FROM voices WHERE used = 1'), []);
  });
});

describe('a flow from one pump to another', { concurrency: 2 }, () => {
  async function joined(t, component, roles) {
    const net = new Network(t);
    const [hub, far] = await Promise.all([net.pump('hub'), net.pump('far')]);
    const [alice, bob, from, to] = await Promise.all([
      net.source(hub, 'alice'),
      net.subscriber(far, 'bob'),
      hub.link('mid', roles[0]),
      far.link('mid', roles[1]),
    ]);
    const home = net.home('mid');
    const folder = component === 'sarra' ? [`directory ${net.folder('spool')}`] : [];
    home.config(`${component}/on`, `broker ${from}`, `post_broker ${to}`, ...folder);
    await home.start('foreground', `${component}/on`);
    return { hub, far, alice, bob };
  }

  test('as a feeder keeps the path, and shows the source what lies beyond', async (t) => {
    const { alice, bob } = await joined(t, 'sarra', ['feeder', 'feeder']);
    await alice.post('--wait', alice.file('a'));
    assert.deepEqual(bob.files(), ['alice/a']);
    assert.deepEqual(outcomes((await alice.traces())[0]), [
      '201 bob hub>far',
      '202 hub hub',
      '202 mid hub>far',
    ]);
  });

  test('reports a refusal by the second pump, and no success before it', async (t) => {
    const { hub, far, alice, bob } = await joined(t, 'winnow', ['subscriber', 'source']);
    const { code, stderr } = await alice.tryPost('--wait', alice.file('a'));
    assert.equal(code, 1);
    assert.match(stderr, /mid@\S+ +403 the pump may not pull/);
    await far.home.ok('user', 'allow', 'mid', hub.url);
    await alice.post('--wait', alice.file('b'));
    await until('the file', () => bob.files().includes('mid/alice/b'));
  });
});
