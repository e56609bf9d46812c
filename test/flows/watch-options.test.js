import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { filesIn, textOf, until, write } from '../support/pitcher.js';
import { aged, arrives, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);

async function subscribe(source) {
  const inbox = source.site.path('inbox');
  await source.site.home('reader').start('subscribe', inbox, '--via', source.link);
  return join(inbox, source.user);
}

describe('what a watch sends', { concurrency: 3 }, () => {
  test('over a link, no modes, times or removals', async (t) => {
    const source = await Sender.create(t, pump);
    const inbox = await subscribe(source);
    fs.chmodSync(aged(source.write('sub/private')), 0o700);
    await source.watch('post_on_start on');
    await arrives(join(inbox, 'sub/private'), 'sub/private');
    const { mode, mtimeMs } = fs.statSync(join(inbox, 'sub/private'));
    assert.equal(mode & 0o100, 0);
    assert.notEqual(mtimeMs, fs.statSync(source.path('sub/private')).mtimeMs);

    fs.rmSync(source.path('sub'), { recursive: true });
    assert.deepEqual(await source.settled(), ['sub/private']);
    assert.deepEqual([source.messages[0].mode, source.messages[0].mtime], [undefined, undefined]);
    for (const copy of [inbox, source.stored]) assert.equal(textOf(join(copy, 'sub/private')), 'sub/private');
  });

  test("with sr3's fileEvents, folders, links and removals, each once", async (t) => {
    const source = await Sender.create(t, pump);
    const inbox = await subscribe(source);
    await source.watch('fileEvents create,modify,delete,mkdir,rmdir,link');
    for (const name of ['sub/deep/a', 'sub/b', 'target']) source.write(name);
    fs.mkdirSync(source.path('empty'));
    fs.symlinkSync('target', source.path('link'));
    await arrives(join(inbox, 'link'), 'target');
    await arrives(join(inbox, 'sub/deep/a'), 'sub/deep/a');
    assert.equal(fs.readlinkSync(join(inbox, 'link')), 'target');
    const made = [
      'directory empty',
      'directory sub',
      'directory sub/deep',
      'link link',
      'sub/b',
      'sub/deep/a',
      'target',
    ];
    assert.deepEqual(await source.settled(), made);

    const tops = ['sub', 'empty', 'link'];
    for (const name of tops) fs.rmSync(source.path(name), { recursive: true });
    const removed = [
      ...['empty', 'sub', 'sub/deep'].map((name) => `directory+remove ${name}`),
      ...['link', 'sub/b', 'sub/deep/a'].map((name) => `remove ${name}`),
    ];
    await source.hears(...removed);
    assert.deepEqual(await source.settled(), [...made, ...removed].sort());
    await until('the removals to apply', () => tops.every((name) => !fs.existsSync(join(inbox, name))));
  });

  test('a root that is a link is watched through it', async (t) => {
    const source = await Sender.create(t, pump);
    fs.rmdirSync(source.outbox);
    fs.symlinkSync(source.site.folder('real'), source.outbox);
    await source.watch('fileAgeMin 1h');
    source.moveIn('top');
    source.moveIn('sub/file');
    await source.hears('top', 'sub/file');
  });

  for (const polling of ['on', 'off']) {
    test(`recursive off leaves subfolders out, with force_polling ${polling}`, async (t) => {
      const source = await Sender.create(t, pump);
      source.write('old/before');
      await source.watch('recursive off', 'post_on_start on', `force_polling ${polling}`, 'sleep 0.1');
      for (const name of ['old/after', 'new/file', 'top']) source.write(name);
      await source.hears('top');
      source.write('top', 'again');
      await arrives(join(source.stored, 'top'), 'again');
      assert.deepEqual(await source.settled(), ['top', 'top']);
    });
  }

  test('links are not followed unless asked', async (t) => {
    const source = await Sender.create(t, pump);
    const watch = await source.watch();
    fs.symlinkSync(write(source.site.path('elsewhere/secret'), 'x'), source.path('file'));
    fs.symlinkSync(source.site.path('elsewhere'), source.path('folder'));
    await watch.logged(/not sending .*folder/);
    assert.deepEqual(await source.settled(), []);
  });

  const followed = {
    "under the links' names where links do not travel": () => [[], 'file', 'folder/inside'],
    'under their own names where they do': (site) => [
      ['fileEvents create,modify,link', `post_baseDir ${site.dir}`],
      'single',
      'elsewhere/inside',
    ],
  };
  for (const [title, arrange] of Object.entries(followed)) {
    test(`follow_symlinks sends targets and their changes, ${title}`, async (t) => {
      const source = await Sender.create(t, pump);
      const { site } = source;
      const [lines, file, inside] = arrange(site);
      const settings = ['follow_symlinks on', lines].flat();
      const watch = await source.watch(...settings);
      write(site.path('elsewhere/inside'), 'one');
      write(site.path('single'), 'single');
      fs.symlinkSync('../outbox', site.path('elsewhere/back'));
      const links = { file: '../single', folder: '../elsewhere', loop: '.', dangling: 'nowhere' };
      for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, source.path(name));
      await source.hears(file, inside);
      await watch.stop();

      write(site.path('elsewhere/inside'), 'two');
      await source.watch(...settings);
      await until('the change', () => source.heard.filter((name) => name === inside).length === 2);
      assert.deepEqual(
        source.heard.filter((name) => !name.startsWith('link ')),
        [file, inside, inside].sort(),
      );
      assert.equal(textOf(join(source.stored, inside)), 'two');
    });
  }

  test("neither old files with fileAgeMax, nor the node's own state", async (t) => {
    const source = await Sender.create(t, pump);
    aged(source.write('old'));
    write(join(source.home.dir, 'state/notes'), 'private');
    await source.watch(`path ${source.home.dir}`, 'fileAgeMax 1h', 'post_on_start on');
    await source.hears('config/watch/out.conf');
    assert.deepEqual(await source.settled(), ['config/watch/out.conf']);
  });

  test('a negative sleep makes it a single pass', async (t) => {
    const source = await Sender.create(t, pump);
    source.write('file');
    source.configure('sleep -1', `post_baseDir ${source.outbox}`);
    await source.home.ok('foreground', 'watch/out');
    assert.deepEqual(filesIn(source.stored), ['file']);
  });
});

describe('a watch that would feed received files back', { concurrency: 2 }, () => {
  test('is refused when another process subscribes, however the folder is spelt', async (t) => {
    const { home, site, link } = await Sender.create(t, pump);
    const subscriber = await home.start('subscribe', site.path('data/in'), '--via', link);
    fs.symlinkSync(site.path('data/in'), site.path('alias'));
    for (const folder of [site.path('data'), site.folder('data/in/sub'), site.path('alias')]) {
      const { code, stdout, stderr } = await home.run(
        'watch',
        folder,
        '--via',
        link.replace('127.0.0.1', 'localhost'),
      );
      assert.deepEqual([code, stdout], [1, '']);
      assert.match(stderr, /in a loop/);
    }
    await home.start('watch', site.folder('data/input'), '--via', link);
    await subscriber.stop();
    await home.start('watch', site.path('data/in'), '--via', link);
  });

  test('is refused within --server, until the subscriber moves away', async (t) => {
    const source = await Sender.create(t, pump);
    const subscribeInto = (folder) =>
      source.home.config(
        'subscribe/in',
        `broker ${source.link}`,
        `directory ${folder}`,
        `subtopic ${source.user}.#`,
      );
    source.configure();
    subscribeInto(source.outbox);
    const server = await source.home.start('--server');
    assert.match(server.stdout, /watch\/out failed/);
    assert.match((await source.home.status('watch/out')).reason, /in a loop/);
    subscribeInto(source.site.path('inbox'));
    await until('the watch to run', async () => (await source.home.status('watch/out')).state === 'running');
  });
});
