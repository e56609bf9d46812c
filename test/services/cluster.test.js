import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream';
import { after, test } from 'node:test';
import { assertSame, noise } from '../support/large-files.js';
import { Network } from '../support/network.js';
import { operatorOf } from '../support/operator.js';
import { filesIn, textOf, until } from '../support/pitcher.js';
import { startCluster } from '../support/rabbitmq.js';
import { CUT, PART } from '../support/segment-cases.js';

const cluster = await startCluster(3);
after(() => cluster.kill());

/** One pump as several nodes, each with a home and a port of its own. */
class Farm extends Network {
  name = `hub-${basename(this.dir).slice(-6).toLowerCase()}`;

  /** The node starts with the broker of this number, and goes on to the others. */
  node(index, ...lines) {
    const brokers = cluster.nodes.map(
      (_, turn) => `broker ${cluster.nodes[(index + turn) % 3].url('feeder')}`,
    );
    return this.pump(`node${index}`, `name ${this.name}`, 'queueType quorum', ...brokers, ...lines);
  }

  /** Stands for a pump behind a balancer, which keeps each user at one node for as long as that answers. */
  balanced(nodes) {
    let users = 0;
    const link = async (user, role) => {
      let index = users++;
      const server = createServer((client) => {
        const tried = index;
        const node = connect(nodes[tried % nodes.length].port, '127.0.0.1');
        node.on('error', ({ code }) => code === 'ECONNREFUSED' && (index = tried + 1));
        pipeline(client, node, client, () => client.destroy());
      });
      await once(server.listen(0, '127.0.0.1'), 'listening');
      this.t.after(() => void server.close());
      const direct = await nodes[0].link(user, role);
      await known(nodes.at(-1), user);
      return at(server.address(), nodes[0])(direct);
    };
    return { link };
  }
}

function known(node, user) {
  return until(`${user} at ${node.name}`, async () => (await node.home.ok('user', 'list')).includes(user));
}

const at = (node, from) => (link) => link.replace(`:${from.port}/`, `:${node.port}/`);
const namesOf = (round, length = 50) => Array.from({ length }, (_, index) => `${round}/${index}`);
const lacking = (inbox, user, names) => names.filter((name) => textOf(join(inbox, user, name)) !== name);

function arrived(farm, inbox, user, names) {
  let missing = names;
  return until(
    () =>
      `${missing.length} files in ${inbox}, such as ${missing[0]}:\n${farm.processes.map(({ stderr }) => stderr.slice(-700)).join('---\n')}`,
    () => (missing = lacking(inbox, user, missing)).length === 0,
    120_000,
  );
}

async function allDelivered(source, count, readers) {
  let latest = [];
  await until(
    () => `every trace to end, not ${JSON.stringify(latest.find(({ state }) => state !== 'delivered'))}`,
    async () => {
      latest = [
        ...new Map((await source.traces(source.folder)).map((trace) => [trace.relPath, trace])).values(),
      ];
      return latest.length === count && latest.every(({ state }) => state === 'delivered');
    },
    120_000,
  );
  for (const { relPath, events } of latest) {
    const holders = events.filter(({ code }) => code === 201 || code === 304).map(({ user }) => user);
    assert.deepEqual([...new Set(holders)].sort(), readers, relPath);
  }
}

test('a link holds at every node, and a reader at one is owed the files of another', async (t) => {
  const farm = new Farm(t);
  const one = await farm.node(0);
  const [ann, bob] = await Promise.all([farm.source(one, 'ann'), farm.subscriber(one, 'bob')]);
  const two = await farm.node(1);
  const below = await farm.below('below', [one]);
  const carol = await farm.subscriber(below, 'carol');
  ann.configure(at(two, one)(ann.link));
  ann.file('small');
  ann.file('large', 'x'.repeat(3_000_000));
  assert.match(await ann.post('--wait', ann.folder), /delivered 2 of 2/);
  assert.deepEqual(
    [filesIn(one.tree), bob.files(), carol.files()],
    [[], ...Array(2).fill(['ann/large', 'ann/small'])],
  );
  const [{ events }] = await ann.traces('ann/small');
  assert.ok(!events.some(({ code }) => code === 200), 'each fetch is made with a login');
  await until('the confirmations', async () =>
    (await two.home.status('pump')).pump.readers.every(({ owed }) => owed === 0),
  );

  await bob.process.stop();
  bob.home.config('subscribe/in', `broker ${bob.link}`, `directory ${bob.inbox}`, 'report off');
  await bob.restart();
  await until(
    'bob to be forgotten',
    async () => !(await two.home.status('pump')).pump.readers.some(({ user }) => user === 'bob'),
  );

  await two.process.stop();
  await one.home.ok('user', 'remove', 'ann');
  await farm.source(one, 'later');
  await two.restart();
  await known(two, 'later');
  assert.match((await ann.tryPost(ann.file('late'))).stderr, /login/);
});

test('what only a lost node held is overdue, and a re-post through another repairs it', async (t) => {
  const farm = new Farm(t);
  const [one, two] = await Promise.all([farm.node(0), farm.node(1)]);
  const [ann, bob] = await Promise.all([farm.source(one, 'ann', 'deadman 1s'), farm.subscriber(two, 'bob')]);
  await bob.process.stop();
  await ann.post(ann.file('a'));
  await until('the acceptance', async () => (await ann.traces('ann/a'))[0].events.length > 0);
  await one.process.kill();
  ann.configure(at(two, one)(ann.link));
  await bob.restart();
  await ann.traced('ann/a', 'overdue');
  await ann.home.ok('repost', '--overdue');
  await allDelivered(ann, 1, ['bob']);
  assert.deepEqual(bob.files(), ['ann/a']);
});

test('a segmented file whose node is lost halfway arrives whole through another', async (t) => {
  const farm = new Farm(t);
  const nodes = await Promise.all([farm.node(0), farm.node(1)]);
  const hub = farm.balanced(nodes);
  const [ann, bob] = await Promise.all([farm.source(hub, 'ann', CUT), farm.subscriber(hub, 'bob')]);
  const original = ann.file('large', noise(200 * PART));
  const posting = ann.post('--wait', original);
  await until('the first segment', () => bob.files().length > 0);
  await nodes[0].process.kill();
  assert.ok(!filesIn(nodes[0].tree).includes('ann/large'), 'the kill came halfway');
  await posting;
  await assertSame(join(bob.inbox, 'ann/large'), original);
});

test('with a node and a broker killed under load, files keep flowing, none is lost, and traces end delivered', async (t) => {
  const farm = new Farm(t);
  const first = await farm.pump('first');
  const upstream = `upstream ${await first.link('hub', 'feeder')}`;
  const nodes = [await farm.node(0, upstream), await farm.node(1, upstream)];
  const hub = farm.balanced(nodes);
  // The first broker leads the queues that are declared through it.
  const plain = farm.home('plain');
  const [doomed, survivor] = cluster.nodes;
  const queue = ['queueName q_reader.plain', 'queueType quorum', 'exchange xpublic'];
  const blocks = [doomed, survivor].flatMap((node) => [`broker ${node.url('reader')}`, 'subtopic #']);
  await plain.start(
    'foreground',
    plain.config('subscribe/in', ...queue, ...blocks, `directory ${farm.folder('in')}`, 'mirror on'),
  );
  const [alice, ann, bob, carol] = await Promise.all([
    farm.source(first, 'alice'),
    farm.source(hub, 'ann'),
    farm.subscriber(hub, 'bob'),
    farm.subscriber(hub, 'carol'),
  ]);
  const sources = Object.entries({ alice, ann });
  for (const [, { home, link, folder }] of sources)
    await home.start(
      'foreground',
      home.config('watch/out', `post_broker ${link}`, `path ${folder}`, 'fileAgeMin 0.05'),
    );
  const send = (names) => sources.forEach(([, source]) => names.forEach((name) => source.file(name)));
  const everywhere = async (names) => {
    for (const inbox of [bob.inbox, carol.inbox, farm.path('in')])
      for (const [user] of sources) await arrived(farm, inbox, user, names);
  };

  const [before, during, without] = [namesOf('before', 1000), namesOf('during'), namesOf('without')];
  send(before);
  await until('files under way', () => filesIn(nodes[0].tree).length > 50 && bob.files().length > 0);
  await Promise.all([nodes[0].process.kill(), doomed.kill()]);
  assert.ok(bob.files().length < 2 * before.length, 'the kills came under load');
  send(during);
  await arrived(farm, bob.inbox, 'alice', during);
  send(without);
  await everywhere(without);

  await nodes[0].restart();
  const names = [...before, ...during, ...without];
  await everywhere(names);
  for (const [, source] of sources) await allDelivered(source, names.length, ['bob', 'carol']);
  await until(
    'an empty queue',
    async () => (await operatorOf(survivor).queue('q_reader.plain')).messageCount === 0,
  );
});
