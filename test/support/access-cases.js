import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LinkClient } from './link-client.js';
import { filesIn, textOf, until } from './pitcher.js';

const USERS = {
  carol: ['source'],
  bob: ['subscriber'],
  bobby: ['subscriber'],
  far: ['feeder'],
  gateway: ['feeder', '--reaches', 'far,beyond'],
  aside: ['feeder'],
};
const LOCALS = ['carol', 'bob', 'bobby'];
const FEEDERS = ['far', 'gateway', 'aside'];
const LOGINS = [...LOCALS, ...FEEDERS];
const ROLES = ['anonymous', 'removed', ...LOGINS];

/** Each file's flags, who is told of it, and whether it is in the public tree of the pump `hub`. */
const FILES = {
  open: [[], LOGINS, true],
  'to-here': [['--to', 'hub'], LOCALS, true],
  'to-here-and-far': [['--to', 'hub,far'], [...LOCALS, 'far', 'gateway'], true],
  'to-far': [['--to', 'far'], ['far', 'gateway'], false],
  'to-beyond': [['--to', 'beyond'], ['gateway'], false],
  'for-bob': [['--readers', 'bob@hub'], ['bob'], false],
  'for-bob-far-away': [['--readers', 'bob@far'], ['far', 'gateway'], false],
  'for-carol-and-beyond': [['--readers', 'carol@hub,bobby@beyond'], ['carol', 'gateway'], false],
  'for-a-feeder': [['--readers', 'aside@hub'], [], false],
};

/** The roles for which `probe` gives something truthy. */
async function whoCan(clients, probe) {
  const answers = await Promise.all(ROLES.map((role) => probe(clients[role], role)));
  return ROLES.filter((_, index) => answers[index]);
}

/** Role × action × resource, on any bus: whatever a table does not allow is refused. `open` makes a `Network`. */
export function accessCases(open) {
  test('each role gets what is allowed, and nothing else', async (t) => {
    const net = open(t);
    const hub = await net.pump();
    const alice = await net.source(hub, 'alice');
    const links = { removed: await hub.link('removed', 'source') };
    await Promise.all([
      hub.home.ok('user', 'remove', 'removed'),
      ...LOGINS.map(async (name) => (links[name] = await hub.link(name, ...USERS[name]))),
    ]);
    const clients = Object.fromEntries(ROLES.map((role) => [role, new LinkClient(t, hub, links[role])]));
    const buses = {};
    const readers = await whoCan(
      clients,
      async (client, role) => !(buses[role] = await client.subscribe()).isRefused,
    );
    assert.deepEqual(readers, LOGINS);
    await Promise.all(
      Object.entries(FILES).map(([name, [flags]]) => alice.post(...flags, alice.file(`${name}/file`, name))),
    );
    // Each queue keeps its order, so nothing is still to come after this.
    await alice.post(alice.file('last'));
    const announced = (role, relPath) =>
      buses[role]
        .bodies()
        .map((body) => JSON.parse(body))
        .find((each) => each.relPath === relPath);
    await until('the last file', () => LOGINS.every((role) => announced(role, 'alice/last')));

    for (const [name, [, told, isPublic]] of Object.entries(FILES)) {
      await t.test(`the file ${name}`, async () => {
        const relPath = `alice/${name}/file`;
        const [anyone, byLink] = isPublic ? [ROLES, LOGINS] : [told, told];
        const stream = `.pitcher/v1/file?path=${relPath}`;
        const actions = {
          announcement: [told, (_, role) => announced(role, relPath)],
          'plain GET': [anyone, async (client) => (await client.get(relPath)) === name],
          'plain HEAD': [anyone, async (client) => (await client.request(relPath, { method: 'HEAD' })).ok],
          'plain range': [
            anyone,
            async (client) => (await client.get(relPath, { range: 'bytes=0-1' })) === name.slice(0, 2),
          ],
          batch: [byLink, async (client) => (await client.fetchSmall(relPath)) === name],
          stream: [byLink, async (client) => (await client.get(stream)) === name],
          'stream range': [
            byLink,
            async (client) => (await client.get(stream, { range: 'bytes=0-1' })) === name.slice(0, 2),
          ],
          'folder index': [
            isPublic ? ROLES : [],
            async (client) => (await client.get(`alice/${name}/`)) !== 404,
          ],
          'parent index': [
            isPublic ? ROLES : [],
            async (client) => (await client.get('alice/')).includes(`>${name}/<`),
          ],
        };
        for (const [action, [allowed, probe]] of Object.entries(actions))
          assert.deepEqual(await whoCan(clients, probe), allowed, action);
        const trace = await alice.traced(relPath, ({ events }) => events.length > 0);
        assert.deepEqual(trace.awaited.map(({ user }) => user).sort(), told.toSorted(), 'owed');
      });
    }

    await t.test('no path leads into the private folder', async () => {
      const [stored] = filesIn(join(hub.home.dir, 'state/private')).filter((path) =>
        path.includes('for-bob/'),
      );
      assert.equal(statSync(join(hub.home.dir, 'state/private')).mode & 0o077, 0);
      for (const path of [
        `../state/private/${stored}`,
        stored,
        'alice//for-bob/file',
        'alice/open/../for-bob/file',
      ]) {
        const leaks = async (client, role) =>
          role !== 'bob' &&
          [
            await client.fetchSmall(path),
            await client.get(encodeURIComponent(path)),
            await client.get(`.pitcher/v1/file?path=${path}`),
          ].includes('for-bob');
        assert.deepEqual(await whoCan(clients, leaks), [], path);
      }
    });

    await t.test('reports on a private file count only from its reader', async () => {
      const { id, relPath, origin, route, via } = announced('bob', 'alice/for-bob/file');
      const batch = {
        origin,
        route,
        back: via,
        leg: [],
        node: 'laptop',
        user: 'bob',
        events: [[id, relPath, 201, Date.now(), 'ok']],
      };
      for (const role of [...LOGINS.filter((each) => each !== 'bob'), 'bob']) {
        buses[role].send({ type: 'report', batches: [batch] });
        await buses[role].next('confirmed');
      }
      const { events } = await alice.traced(relPath, 'delivered');
      assert.deepEqual(
        events.filter(({ code }) => code === 201).map(({ user }) => user),
        ['bob'],
      );
    });

    await t.test('reports wait only for those who send, and each has their own', async () => {
      const mailbox = announced('bob', 'alice/last').via[0].split('.').at(-1);
      await alice.post(alice.file('reported'));
      const collectors = await whoCan(clients, async (client) => {
        const marker = randomUUID();
        const bus = await client.say({ type: 'collect', mailbox, marker });
        if (!bus.isRefused) assert.deepEqual(bus.bodies(), [marker]);
        return !bus.isRefused;
      });
      assert.deepEqual(collectors, ['carol', ...FEEDERS]);
    });

    await t.test("nobody reads another exchange, or another's queue", async () => {
      for (const exchange of ['pump.hub.restricted', 'xreport', 'xs_alice'])
        assert.deepEqual(
          await whoCan(clients, async (client) => !(await client.subscribe({ exchange })).isRefused),
          [],
          exchange,
        );
      const bobs = ['q_bob.q', 'pump.hub.link.bob.q'];
      const rival = await clients.bobby.subscribe({
        queue: bobs[1],
        formerQueues: bobs,
        pattern: 'user.bob.#',
      });
      await alice.post('--readers', 'bob@hub', alice.file('later'));
      await until('bob to hear of it', () => announced('bob', 'alice/later'));
      assert.deepEqual(rival.bodies(), []);
    });

    await t.test('sources write in their own folder, and only feeders speak for others', async () => {
      const stored = ({ code }) => code === 201;
      assert.deepEqual(await whoCan(clients, async (client) => stored(await client.offer('own', 'x'))), [
        'carol',
        ...FEEDERS,
      ]);
      const claim = { source: 'dave', origin: 'dave@far', route: ['far'] };
      await whoCan(clients, (client, role) => client.offer(`dave/${role}`, 'x', claim));
      assert.deepEqual(filesIn(join(hub.tree, 'dave')), FEEDERS.toSorted());
      await whoCan(clients, (client) => client.offer('alice/open/file', 'x', claim));
      await whoCan(clients, (client) => client.offer('alice/for-bob/file', 'x', claim));
      await whoCan(clients, (client) => client.offer('../alice/open/file', 'x'));
      assert.equal(textOf(join(hub.tree, 'alice/open/file')), 'open');
      assert.equal(await clients.bob.fetchSmall('alice/for-bob/file'), 'for-bob');
      const pull = { baseUrl: hub.url };
      assert.deepEqual(
        await whoCan(
          clients,
          async (client) => (await client.offer('alice/last', 'last', pull, 'pull')).code < 400,
        ),
        [],
      );
    });

    await t.test('a scope that cannot be read is refused, never taken for none', async () => {
      for (const scope of [
        { readers: '' },
        { readers: [] },
        { readers: 7 },
        { readers: 'bob@' },
        { to_clusters: 'a;b' },
        { to_clusters: {} },
      ]) {
        const { code, message } = await clients.carol.offer('odd', 'x', scope);
        assert.equal(code, 417, JSON.stringify(scope));
        assert.match(message, /^(readers|to_clusters) /);
      }
    });
  });

  test('changes to users reach open connections, and no secret shows', async (t) => {
    const net = open(t);
    const hub = await net.pump('hub', 'logLevel debug');
    const [alice, bob, farLink] = await Promise.all([
      net.source(hub, 'alice'),
      net.subscriber(hub, 'bob', ['logLevel debug']),
      hub.link('far', 'feeder'),
    ]);
    const far = await net.pump('beyond', `upstream ${farLink}`);
    await alice.post('--wait', '--to', 'beyond', alice.file('early'));
    await hub.home.ok('user', 'set', 'far', '--reaches', 'beyond');
    await far.process.logged(/terms of far have changed[^]*back to normal/);
    await alice.post('--wait', '--to', 'beyond', alice.file('late'));
    assert.deepEqual(filesIn(far.tree), ['alice/late']);

    await alice.post('--wait', '--readers', 'bob', alice.file('large', randomBytes(30_000_000)));
    const download = await new LinkClient(t, hub, bob.link).request('alice/large');
    assert.equal(download.status, 200);
    const renewed = await hub.home.ok('user', 'rotate', 'bob');
    await alice.post(alice.file('after'));
    await bob.process.logged(/no longer valid|does not accept the login/);
    await assert.rejects(download.arrayBuffer());
    assert.deepEqual(bob.files(), ['alice/large']);
    bob.home.config('subscribe/in', `broker ${renewed}`, `directory ${bob.inbox}`, 'mirror on');
    await alice.traced('alice/after', 'delivered');

    const casual = await bob.home.start('subscribe', net.path('casual'), '--via', renewed);
    await hub.home.ok('user', 'remove', 'alice');
    const shown = await Promise.all([
      alice.tryPost(alice.file('refused')),
      alice.home.run('show', 'post/out'),
      alice.home.run('status', '--json'),
      bob.home.run('status', '--json'),
      bob.home.run('subscribe', 'x', '--via', `${renewed}?bad`),
      far.home.run('status', '--json'),
      far.home.run('show', 'pump'),
      hub.home.run('user', 'list', '--json'),
    ]);
    assert.equal(shown[0].code, 1);
    const state = (home) => filesIn(join(home.dir, 'state')).map((path) => join(home.dir, 'state', path));
    const visible = [
      ...[...shown, hub.process, far.process, bob.process, casual].map(
        ({ stdout, stderr }) => stdout + stderr,
      ),
      ...state(hub.home).map((path) => readFileSync(path, 'latin1')),
      ...[alice.home, bob.home, far.home]
        .flatMap(state)
        .filter((path) => statSync(path).mode & 0o077)
        .map((path) => readFileSync(path, 'latin1')),
      process.platform === 'linux' ? readFileSync(`/proc/${casual.child.pid}/cmdline`, 'utf8') : '',
    ];
    for (const link of [alice.link, bob.link, renewed, farLink])
      assert.ok(
        !visible.some((text) => text.includes(new URL(link).password)),
        `the secret of ${new URL(link).username}`,
      );
  });
}
