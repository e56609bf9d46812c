import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { filesIn, textOf, until } from '../support/pitcher.js';
import { arrives, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);

async function poster(t, shared, ...lines) {
  const source = await Sender.create(t, shared);
  source.home.config('post/out', `post_broker ${source.link}`, ...lines);
  const post = (...args) => source.home.run('post', '-c', 'out', ...args);
  /** What was announced before a last post. */
  const heard = async () => {
    await post(source.write('mark-last'));
    await source.hears('mark-last');
    return source.heard;
  };
  return { source, post, heard };
}

describe('post', { concurrency: 3 }, () => {
  test('stores files and folders before it exits; a missing path fails alone', async (t) => {
    const { source, post } = await poster(t, pump);
    for (const name of ['one', 'run/a', 'run/deep/b']) source.write(name);
    const { code, stdout, stderr } = await post(
      '--json',
      ...['one', 'absent', 'run'].map((name) => source.path(name)),
    );
    assert.equal(code, 1);
    assert.deepEqual(JSON.parse(stdout), { announced: 3, skipped: 0, failed: 1 });
    assert.match(stderr, /absent: not posted: no such file or folder/);
    assert.deepEqual(filesIn(source.stored), ['one', 'run/a', 'run/deep/b']);
  });

  test('refuses a second file that would take the same name at the pump', async (t) => {
    const { source, post } = await poster(t, pump);
    const { code, stderr } = await post(source.write('a/data'), source.write('b/data'));
    assert.equal(code, 1);
    assert.match(stderr, /b\/data: not posted: it would replace .*a\/data/);
    assert.equal(textOf(join(source.stored, 'data')), 'a/data');
  });

  test('with follow_symlinks sends targets, and no loop', async (t) => {
    const { source, post } = await poster(t, pump, 'follow_symlinks on');
    for (const name of ['run/own', 'other/file']) source.write(name);
    fs.symlinkSync('../other', source.path('run/linked'));
    fs.symlinkSync('../run', source.path('other/back'));
    assert.equal((await post(source.path('run'))).code, 0);
    assert.deepEqual(filesIn(source.stored), ['run/linked/file', 'run/own']);
  });

  test('--id has one effect, however it is repeated, and fails on changed content', async (t) => {
    const { source, post, heard } = await poster(t, pump);
    const file = source.write('job', 'first');
    const results = await Promise.all([1, 2, 3].map(() => post('--id', 'k', file)));
    results.push(await post('--id', 'k', file));
    for (const { code, stderr } of results) assert.equal(code, 0, stderr);
    source.write('job', 'other');
    const changed = await post('--id', 'k', file);
    assert.equal(changed.code, 1);
    assert.match(changed.stderr, /changed since it was posted with the id k/);
    assert.deepEqual(await heard(), ['job']);
    assert.equal(textOf(join(source.stored, 'job')), 'first');
  });

  test('runs side by side with other posts, from a home that is new', async (t) => {
    const { source, post, heard } = await poster(t, pump);
    const names = ['a', 'b', 'c', 'd', 'e'];
    const results = await Promise.all(names.map((name) => post(source.write(name))));
    for (const { code, stderr } of results) assert.equal(code, 0, stderr);
    assert.deepEqual(await heard(), names);
  });

  test('fails when the upload is denied', async (t) => {
    const { source, post } = await poster(t, pump);
    const denials = [
      [source.link.replace(/:\w+@/, ':wrong@'), /does not accept the login/],
      [await pump.link('reader', 'subscriber'), /is a subscriber, and may not send/],
    ];
    for (const [link, cause] of denials) {
      source.home.config('post/out', `post_broker ${link}`);
      const watched = source.home.run('watch', source.outbox, '--via', link);
      for (const { code, stdout, stderr } of [await post(source.write('file')), await watched]) {
        assert.deepEqual([code, stdout], [1, '']);
        assert.match(stderr, cause);
      }
    }
    assert.deepEqual([...filesIn(source.stored), ...filesIn(join(pump.tree, 'reader'))], []);
  });
});

describe('recovery at the source', { concurrency: 3 }, () => {
  const owes = (home, flow) =>
    until('a recorded upload', async () => (await home.status(flow))?.waiting === 1);

  test('a post fails while the pump is down, and its repeat sends the file', async (t) => {
    const { source, post } = await poster(t, undefined, 'timeout 1s');
    await source.pump.process.stop();
    const failed = await post('--id', 'k', source.write('file'));
    assert.equal(failed.code, 1);
    assert.match(failed.stderr, /not all was sent/);
    await source.pump.restart();
    source.home.config('post/out', `post_broker ${source.link}`);
    assert.equal((await post('--id', 'k', source.path('file'))).code, 0);
    assert.deepEqual(filesIn(source.stored), ['file']);
  });

  test('a node adopts what a killed post left', async (t) => {
    const { source } = await poster(t);
    await source.pump.process.stop();
    const post = source.home.spawn(['post', '-c', 'out', source.write('file')]);
    await owes(source.home, 'post/out#');
    await post.kill();
    await source.pump.restart();
    await source.home.start('watch', source.site.folder('unrelated'), '--via', source.link);
    await arrives(join(source.stored, 'file'), 'file');
  });

  test('a watch killed while its only upload awaits a retry sends it after a restart', async (t) => {
    const source = await Sender.create(t);
    const watch = await source.watch();
    await source.pump.process.stop();
    await watch.logged(/offline/);
    source.moveIn('file');
    await owes(source.home, 'watch/out');
    assert.equal((await source.home.status('watch/out')).state, 'offline');
    await watch.kill();
    await source.pump.restart();
    await source.watch();
    await arrives(join(source.stored, 'file'), 'file');
  });
});
