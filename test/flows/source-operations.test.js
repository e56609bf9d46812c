import assert from 'node:assert/strict';
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LinkClient } from '../support/link-client.js';
import { Network } from '../support/network.js';
import { filesIn, until, write } from '../support/pitcher.js';

const TEN_BYTES = '0123456789';
const LONG_AGO = { pubTime: '20200101T000000' };

test('renames and links get nothing past the scan or a quota', async (t) => {
  const net = new Network(t);
  const script = write(
    net.path('scan.mjs'),
    "process.exitCode = +process.env.PITCHER_NAME.endsWith('.exe');",
  );
  const hub = await net.pump('hub', `scan "${process.execPath}" "${script}"`);
  const sourceNamed = async (name) => {
    const client = new LinkClient(t, hub, await hub.link(name, 'source', '--quota', '25'));
    return {
      send: async (path, members) => (await client.offer(path, TEN_BYTES, members)).code,
      operate: async (path, fileOp, members) => (await client.offer(path, '', { fileOp, ...members })).code,
      files: () => filesIn(join(hub.tree, name)),
    };
  };

  await t.test('a file is scanned under each name', async () => {
    const { send, files } = await sourceNamed('alice');
    assert.equal(await send('a.txt'), 201);
    assert.equal(await send('a.exe', { fileOp: { rename: 'a.txt' } }), 403);
    assert.equal(await send('b.exe', { fileOp: { hlink: 'a.txt' } }), 403);
    assert.equal(await send('b.txt', { fileOp: { rename: 'a.txt' } }), 201);
    assert.deepEqual(files(), ['b.txt']);
  });

  await t.test('what a late rename leaves in place is still counted', async () => {
    const { send, operate, files } = await sourceNamed('bob');
    await send('file');
    await operate('renamed', { rename: 'file' }, LONG_AGO);
    await operate('in/old', { directory: '' });
    await send('in/old/file');
    await operate('in/new', { rename: 'in/old', directory: '' }, LONG_AGO);
    for (const name of ['x', 'y']) assert.equal(await send(name), 201);
    assert.deepEqual(files(), ['x', 'y']);
  });

  await t.test('nothing is stored or moved through a link, until a folder replaces it', async () => {
    const { send, operate, files } = await sourceNamed('carol');
    await send('run/part/a');
    await operate('latest', { link: 'run' });
    assert.equal(await send('latest/b'), 503);
    assert.equal(await operate('in/moved', { rename: 'latest/part', directory: '' }), 503);
    assert.equal(await operate('latest', { directory: '' }), 201);
    assert.equal(await send('latest/b'), 201);
    assert.ok(lstatSync(join(hub.tree, 'carol/latest')).isDirectory());
    assert.deepEqual(files(), ['latest/b', 'run/part/a']);
  });
});

test('a re-post never widens a file, and a misplaced link shows no secret', async (t) => {
  const net = new Network(t);
  const hub = await net.pump();
  const alice = await net.source(hub, 'alice', 'deadman 1s');
  await new LinkClient(t, hub, await hub.link('silent', 'subscriber')).subscribe();
  await alice.post(alice.file('results/a', 'for all'));
  await alice.traced('alice/results/a', 'overdue');
  alice.home.config('post/bare', `post_broker ${alice.link}`);
  await alice.home.ok('post', '-c', 'post/bare', '--readers', 'bob', alice.file('results/a', 'for bob'));
  const { code, stderr } = await alice.home.run('repost', '--overdue');
  assert.equal(await new LinkClient(t, hub).get('alice/results/a'), 'for all');
  assert.equal(code, 1);
  assert.match(stderr, /it has since been posted for others/);

  for (const args of [[alice.link], ['--readers', alice.link, 'x']]) {
    const { stderr: said } = await alice.tryPost(...args);
    assert.match(said, /alice:\*\*\*/);
    assert.ok(!said.includes(new URL(alice.link).password.slice(0, 8)), said);
  }
});

test('posts that wait for the pump each keep their readers, and a public one is withdrawn', async (t) => {
  const net = new Network(t);
  const hub = await net.pump();
  const [alice, bob, carol] = await Promise.all([
    net.source(hub, 'alice', 'timeout 1s', 'segmentSize 256KiB'),
    net.subscriber(hub, 'bob'),
    net.subscriber(hub, 'carol'),
  ]);
  await hub.process.stop();
  const both = [alice.file('small'), alice.file('large', 'x'.repeat(1_000_000))];
  await alice.tryPost('--to', 'hub', alice.file('oops'));
  await alice.tryPost('--readers', 'bob', ...both);
  await alice.tryPost('--readers', 'carol', ...both, join(alice.folder, 'oops'));
  await hub.restart();
  await alice.post('--wait', alice.file('next'));
  const got = ({ files }) => files().join(' ').replaceAll('alice/', '');
  await until(
    () => `every file: ${got(bob)}; ${got(carol)}`,
    () => got(bob) === 'large next small' && got(carol) === 'large next oops small',
  );
});
