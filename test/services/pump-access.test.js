import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { after, test } from 'node:test';
import { connect } from 'amqplib';
import { accessCases } from '../support/access-cases.js';
import { LinkClient } from '../support/link-client.js';
import { Network } from '../support/network.js';
import { filesIn, until } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { startRabbit } from '../support/rabbitmq.js';
import { scopeCases } from '../support/scope-cases.js';

const rabbit = await startRabbit({ management: true });
after(() => rabbit.kill());

async function manage(method, path, body) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
  const response = await fetch(`${rabbit.managementUrl}api/${path}`, {
    method,
    headers,
    body: body && JSON.stringify(body),
  });
  assert.ok(response.ok, `${method} ${path}: ${response.status}`);
  return method === 'GET' ? response.json() : undefined;
}

async function newVhost() {
  const vhost = randomUUID();
  await manage('PUT', `vhosts/${vhost}`, {});
  await manage('PUT', `permissions/${vhost}/guest`, { configure: '.*', write: '.*', read: '.*' });
  return vhost;
}

const urlOf = (user, secret, vhost) => `amqp://${user}:${secret}@127.0.0.1:${rabbit.port}/${vhost}`;
const urlOfLink = (link, vhost) => urlOf(new URL(link).username, new URL(link).password, vhost);

async function connected(t, url) {
  const connection = (await connect(url)).on('error', () => {});
  t.after(() => connection.close().catch(() => {}));
  return connection;
}

const ACTIONS = {
  consume: (channel, queue) => channel.get(queue),
  declare: (channel, queue) => channel.assertQueue(queue),
  bind: async (channel, exchange, own) =>
    channel.bindQueue((await channel.assertQueue(own)).queue, exchange, '#'),
  publish: (channel, exchange) => (
    channel.publish(exchange, 'v03', Buffer.from('{}')),
    channel.waitForConfirms()
  ),
  delete: (channel, exchange) => channel.deleteExchange(exchange, { ifUnused: true }),
};

/** Those of `resources` on which the broker lets a login act. Any error but a refusal fails the test. */
async function allowed(connection, user, action, resources) {
  const granted = [];
  for (const resource of resources) {
    const channel = await connection.createConfirmChannel();
    let refusal;
    channel.on('error', (error) => (refusal = error));
    await ACTIONS[action](channel, resource, `q_${user}.own`).then(
      () => granted.push(resource),
      () => assert.equal(refusal.code, 403, `${user} ${action} ${resource}: ${refusal.message}`),
    );
  }
  return granted;
}

const onRabbit = (t) => new Network(t, async () => [`broker ${rabbit.url()}${await newVhost()}`]);
accessCases(onRabbit);
scopeCases(onRabbit);

test("a pump's users get logins on its broker, with the least that they need", async (t) => {
  const [net, vhost] = [new Network(t), await newVhost()];
  const hub = await net.pump('hub', `broker ${rabbit.url()}${vhost}`, `management ${rabbit.managementUrl}`);
  const [ann, annie, annx] = await Promise.all([
    net.subscriber(hub, 'ann'),
    net.subscriber(hub, 'annie'),
    net.source(hub, 'ann_x'),
  ]);
  const admin = await (await connected(t, `${rabbit.url()}${vhost}`)).createChannel();
  for (const queue of ['q_annie.q', 'q_ann_x.q', 'q_ann.q', 'overheard']) await admin.assertQueue(queue);
  await admin.bindQueue('overheard', 'xpublic', '#');
  await annx.post('--wait', '--readers', 'annie', annx.file('private'));
  await annx.post('--wait', '--to', 'far', annx.file('transit'));
  await annx.post('--wait', annx.file('open'));
  assert.deepEqual([ann.files(), annie.files()], [['ann_x/open'], ['ann_x/open', 'ann_x/private']]);
  assert.equal(JSON.parse((await admin.get('overheard')).content).relPath, 'ann_x/open');
  assert.equal(await admin.get('overheard'), false);

  const queues = (await manage('GET', `queues/${vhost}?disable_stats=true`)).map(({ name }) => name);
  assert.ok(queues.some((name) => name.includes('.link.annie.')));
  const exchanges = [
    'xpublic',
    'xreport',
    'pump.hub.restricted',
    'xs_ann',
    'xr_ann',
    'xs_annie',
    'xs_ann_x',
    'xr_ann_x',
  ];
  const logins = {
    ann: await connected(t, urlOfLink(ann.link, vhost)),
    ann_x: await connected(t, urlOfLink(annx.link, vhost)),
  };
  for (const [user, action, resources, expected] of [
    ['ann', 'consume', queues, ['q_ann.q']],
    ['ann', 'declare', ['q_ann.new', 'q_annie.new', 'q_ann_x.new', 'pump.hub.link.ann.new'], ['q_ann.new']],
    ['ann', 'bind', exchanges, ['xpublic', 'xs_ann', 'xr_ann']],
    ['ann', 'publish', [...exchanges, ''], ['xr_ann']],
    ['ann', 'delete', exchanges, []],
    ['ann_x', 'consume', queues, ['q_ann_x.q']],
    ['ann_x', 'bind', exchanges, ['xpublic', 'xs_ann_x', 'xr_ann_x']],
    ['ann_x', 'publish', [...exchanges, ''], ['xs_ann_x', 'xr_ann_x']],
  ])
    assert.deepEqual(await allowed(logins[user], user, action, resources), expected, `${user} ${action}`);

  const closed = Object.values(logins).map((login) => new Promise((resolve) => login.once('close', resolve)));
  const renewed = await hub.home.ok('user', 'rotate', 'ann');
  await hub.home.ok('user', 'remove', 'ann_x');
  await Promise.all(closed);
  for (const link of [ann.link, annx.link])
    await assert.rejects(connect(urlOfLink(link, vhost)), /ACCESS.REFUSED/);
  await connected(t, urlOfLink(renewed, vhost));

  const taken = await hub.home.run('user', 'add', 'feeder', '--role', 'source');
  assert.deepEqual([taken.code, taken.stdout], [1, '']);
  assert.match(taken.stderr, /user feeder that this pump did not make.*not added/);
  await connected(t, rabbit.url('feeder'));
  assert.doesNotMatch(await hub.home.ok('user', 'list'), /feeder/);

  hub.home.config(
    'pump',
    `broker ${rabbit.url()}${vhost}`,
    `management http://127.0.0.1:${await freePort()}/`,
  );
  assert.match(
    (await hub.home.run('user', 'remove', 'annie')).stderr,
    /cannot reach RabbitMQ's management API.*run this again/,
  );
  await annie.process.logged(/no longer valid|does not accept the login/);
});

test("declare --users makes the users of sr3's admin.conf", async (t) => {
  const [home, vhost] = [new Network(t).home('admin'), await newVhost()];
  const bare = (user) => `amqp://${user}@127.0.0.1:${rabbit.port}/${vhost}`;
  const users = ['wx', 'wx_east', 'viewer', 'daemon'];
  home.config(
    'credentials',
    `${rabbit.url()}${vhost}`,
    ...users.map((user) => urlOf(user, `${user}-p%40ss`, vhost)),
  );
  home.config(
    'admin',
    `admin ${bare('guest')}`,
    `feeder ${bare('daemon')}`,
    `management ${rabbit.managementUrl}`,
    ...['source wx', 'source wx_east', 'subscriber viewer', 'subscriber lost', 'subscriber guest'].map(
      (line) => `declare ${line}`,
    ),
    ...['xs_wx_radar', 'xs_wx_east_radar'].map((name) => `declare exchange ${name}`),
  );
  for (let run = 0; run < 2; run++) {
    const { code, stdout } = await home.run('declare', '--users');
    assert.equal(code, 1);
    assert.match(stdout, /^user lost: .*has no login in credentials.conf/m);
    assert.match(stdout, /^user guest: is an administrator/m);
    assert.doesNotMatch(stdout, /p(@|%40)ss/);
  }
  const exchanges = ['xpublic', 'xs_wx', 'xs_wx_radar', 'xs_wx_east', 'xs_wx_east_radar', 'xs_viewer'];
  const expected = {
    wx: ['xs_wx', 'xs_wx_radar'],
    wx_east: ['xs_wx_east', 'xs_wx_east_radar'],
    viewer: [],
    daemon: exchanges,
  };
  for (const user of users) {
    const login = await connected(t, urlOf(user, `${user}-p%40ss`, vhost));
    assert.deepEqual(await allowed(login, user, 'publish', exchanges), expected[user], user);
  }
});

test('a pump of several nodes keeps a file private at each of them', async (t) => {
  const [net, vhost] = [new Network(t), await newVhost()];
  const lines = ['name hub', `broker ${rabbit.url()}${vhost}`];
  const one = await net.pump('one', ...lines);
  const two = await net.pump('two', ...lines);
  const [alice, bob, eve] = await Promise.all([
    net.source(one, 'alice', 'segmentSize 128KiB'),
    net.subscriber(two, 'bob'),
    net.subscriber(two, 'eve'),
  ]);
  await until('the nodes to meet', async () => (await one.home.status('pump')).pump.readers.length === 2);
  const large = 'x'.repeat(1_000_000);
  await alice.post('--wait', '--readers', 'bob', alice.file('private'), alice.file('large', large));
  await alice.post('--wait', alice.file('oops'));
  assert.deepEqual(
    [bob.files(), eve.files()],
    [['alice/large', 'alice/oops', 'alice/private'], ['alice/oops']],
  );
  const asked = [bob, eve].map(({ link }) => new LinkClient(t, one, link).fetchSmall('alice/private'));
  assert.deepEqual(await Promise.all(asked), ['private', 404]);

  alice.configure(alice.link.replace(`:${one.port}/`, `:${two.port}/`));
  await alice.post('--wait', '--readers', 'bob', alice.file('oops'));
  await until('the public copy at the other node to go', () => filesIn(one.tree).length === 0);
  assert.deepEqual(filesIn(two.tree), []);
});
