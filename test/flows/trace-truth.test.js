import assert from 'node:assert/strict';
import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Network, outcomes } from '../support/network.js';
import { textOf, until } from '../support/pitcher.js';

describe('a trace tells the truth', { concurrency: 3 }, () => {
  test('files changed or deleted before their upload have failed, and fail no later post', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const alice = await net.source(pump, 'alice', 'timeout 1');
    const states = async (name) => (await alice.traces(`alice/${name}`)).map(({ state }) => state);
    await pump.process.stop();
    assert.equal(
      (await alice.tryPost(...['changed', 'gone', 'twice'].map((name) => alice.file(name)))).code,
      1,
    );
    await alice.tryPost(alice.file('twice', 'again'));
    assert.deepEqual(await states('twice'), ['in-flight', 'in-flight']);
    alice.file('changed', 'since');
    rmSync(join(alice.folder, 'gone'));
    await pump.restart();

    await alice.post('--wait', alice.file('next'));
    assert.deepEqual(await states('twice'), ['delivered', 'delivered']);
    const failed = await alice.traces('--failed');
    assert.deepEqual(failed.map(({ relPath }) => relPath).sort(), ['alice/changed', 'alice/gone']);
    await alice.home.ok('repost', '--failed', 'alice/changed');
    assert.equal(textOf(join(pump.tree, 'alice/changed')), 'since');
    assert.match((await alice.home.run('repost', '--failed', 'alice/typo')).stderr, /no file sent from here/);
  });

  test('a watch reports a file that is gone and sends it if it returns; a rewrite is no failure', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const alice = await net.source(pump, 'alice');
    alice.home.config('watch/out', `post_broker ${alice.link}`, `path ${alice.folder}`, 'fileAgeMin 0.1s');
    const watch = await alice.home.start('foreground', 'watch/out');
    await pump.process.stop();
    await watch.logged(/offline/);
    const path = alice.file('a');
    alice.file('b');
    await until('their records', async () => (await alice.traces()).length === 2);
    await watch.stop();
    rmSync(path);
    alice.file('b', 'rewritten');
    await pump.restart();
    await alice.home.start('foreground', 'watch/out');
    assert.match((await alice.traced(path, 'failed')).events[0].message, /gone before it was uploaded/);
    alice.file('a');
    await alice.traced(path, 'delivered');
    await until('the rewritten file', () => textOf(join(pump.tree, 'alice/b')) === 'rewritten');
    assert.equal((await alice.home.status('watch/out')).counts.failed, 0);
  });

  test("a refusal is in the pump's name, and stays a failure when a re-post is refused too", async (t) => {
    const net = new Network(t);
    const alice = await net.source(await net.pump('hub', 'spoolMax 4'), 'alice');
    await alice.tryPost(alice.file('too large'));
    assert.deepEqual(outcomes((await alice.traces())[0]), ['413 hub hub']);
    assert.equal((await alice.home.run('repost', '--failed')).code, 1);
    assert.deepEqual(
      (await alice.traces()).map(({ state }) => state),
      ['failed', 'failed'],
    );
  });

  test('an upload that is stuck fails its own post and its repeats, and no other', async (t) => {
    const net = new Network(t);
    const alice = await net.source(await net.pump(), 'alice');
    await alice.post(alice.file('run/a'));
    rmSync(join(alice.folder, 'run'), { recursive: true });
    for (const key of [[], ['--id', 'key'], ['--id', 'key']])
      assert.match(
        (await alice.tryPost(...key, alice.file('run'))).stderr,
        /not all was sent.*is a folder here/,
      );
    await alice.post(alice.file('other'));
  });

  test('trace does not ask a pump to which nothing was sent', async (t) => {
    const net = new Network(t);
    const [pump, home] = [await net.pump(), net.home('bob')];
    const link = await pump.link('bob', 'subscriber');
    const watch = await home.run('watch', net.folder('out'), '--via', ` ${link}\n`);
    assert.match(watch.stderr, /may not send files/);
    assert.equal((await home.run('trace')).stderr, '');
  });

  test('a file or folder is posted and found by a path through a symbolic link', async (t) => {
    const net = new Network(t);
    const alice = await net.source(await net.pump(), 'alice');
    symlinkSync(alice.folder, net.path('alias'));
    await alice.post(alice.file('run/a'), alice.file('other/a'));
    alice.file('b');
    await alice.post('alias/b');
    assert.equal((await alice.traces(join(alice.folder, 'b')))[0].relPath, 'alice/b');
    for (const path of ['alias/run/a', 'alias/run'])
      assert.deepEqual(
        (await alice.traces(path)).map(({ relPath }) => relPath),
        ['alice/run/a'],
      );
  });
});
