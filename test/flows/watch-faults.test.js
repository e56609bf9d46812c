import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { textOf, until, write } from '../support/pitcher.js';
import { Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);
const onLinux = { skip: process.platform !== 'linux' && 'it needs Linux' };
const EVERY_EVENT = 'fileEvents create,modify,delete,mkdir,rmdir,link';

// Root reads everything, unless it gives up these capabilities.
const UNPRIVILEGED =
  process.getuid?.() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];

const NO_WATCHES_LEFT = `
  import fs from 'node:fs';
  import { syncBuiltinESMExports } from 'node:module';
  const { watch } = fs;
  let left = Number(process.env.WATCHES);
  fs.watch = (...values) => {
    if (left-- > 0) return watch(...values);
    throw Object.assign(new Error('System limit for number of file watchers reached'), { code: 'ENOSPC' });
  };
  syncBuiltinESMExports();`;

describe('a watch in trouble', { concurrency: 3 }, () => {
  test('more files at once than the system can queue events for are all announced', onLinux, async (t) => {
    const source = await Sender.create(t);
    const { child } = await source.watch();
    // Linux queues 16,384 events, and each file raises two.
    const names = Array.from({ length: 10_000 }, (_, index) => `f${index}`);
    child.kill('SIGSTOP');
    for (const [index, name] of names.entries()) {
      fs.writeFileSync(source.path(name), name);
      // Pumps drop the tests' listeners if this process answers no ping.
      if (index % 100 === 0) await nextTurn();
    }
    source.write('unseen/file');
    child.kill('SIGCONT');
    await until('every file', () => source.everything.length > names.length);
    assert.deepEqual(await source.settled(), [...names, 'unseen/file'].sort());
    assert.equal(textOf(join(source.stored, 'f9999')), 'f9999');
  });

  for (const standIn of ['nothing', 'an empty folder', 'a folder that gets a file']) {
    test(`a share that leaves ${standIn} and returns with one change gives one announcement`, async (t) => {
      const source = await Sender.create(t, pump);
      for (const name of ['a', 'b', 'sub/c']) source.write(name);
      const watch = await source.watch(EVERY_EVENT, 'post_on_start on');
      await source.hears('a', 'b', 'sub/c', 'sub');
      const before = await source.settled();

      const away = source.site.path('away');
      const empty = source.site.folder('empty');
      fs.renameSync(source.outbox, away);
      if (standIn !== 'nothing') fs.renameSync(empty, source.outbox);
      await watch.logged(standIn === 'nothing' ? /offline.*no such folder/ : /another folder is now at/);
      if (standIn === 'a folder that gets a file') {
        await source.mark();
        await watch.stop();
        await source.watch(EVERY_EVENT);
        assert.deepEqual(await source.settled(), before);
      }
      write(join(away, 'b'), 'changed');
      fs.rmSync(source.outbox, { recursive: true, force: true });
      fs.renameSync(away, source.outbox);
      await until('the change', () => source.heard.length > before.length);
      assert.deepEqual(await source.settled(), [...before, 'b'].sort());

      fs.rmSync(source.path('a'));
      await source.hears('remove a');
    });
  }

  test('a folder that is deleted and made again is watched again', async (t) => {
    const source = await Sender.create(t, pump);
    source.write('sub/old');
    await source.watch();
    for (const round of [1, 2]) {
      fs.rmSync(source.outbox, { recursive: true });
      source.write(`sub/${round}`);
      await source.hears(`sub/${round}`);
    }
    assert.deepEqual(await source.settled(), ['sub/1', 'sub/2']);
  });

  test('what is unreadable is named, holds up nothing, and follows once readable', onLinux, async (t) => {
    const source = await Sender.create(t, pump);
    for (const name of ['locked/file', 'listed/file', 'secret', 'open/file']) source.write(name);
    const modes = { locked: 0, listed: 0o444, secret: 0 };
    for (const [name, mode] of Object.entries(modes)) fs.chmodSync(source.path(name), mode);
    source.configure('post_on_start on');
    const watch = await source.home.spawn(['foreground', 'watch/out'], { wrapper: UNPRIVILEGED }).ready();
    for (const name of Object.keys(modes))
      await watch.logged(new RegExp(`warning.*cannot read.*outbox/${name}`));
    assert.deepEqual(await source.settled(), ['open/file']);

    for (const name of Object.keys(modes)) fs.chmodSync(source.path(name), 0o755);
    await source.hears('locked/file', 'listed/file', 'secret');
    assert.deepEqual(await source.settled(), ['listed/file', 'locked/file', 'open/file', 'secret']);
    assert.equal(watch.stderr.match(/warning/g).length, 3, watch.stderr);
  });

  for (const watches of [0, 2]) {
    test(`with only ${watches} of the system's watches left, it scans`, onLinux, async (t) => {
      const source = await Sender.create(t, pump);
      const folders = ['a', 'b', 'c/d'];
      for (const folder of folders) fs.mkdirSync(source.path(folder), { recursive: true });
      source.configure();
      const mock = pathToFileURL(write(source.site.path('mock.mjs'), NO_WATCHES_LEFT));
      const env = { NODE_OPTIONS: `--import=${mock.href}`, WATCHES: String(watches) };
      const watch = await source.home.spawn(['foreground', 'watch/out'], { env }).ready();
      const names = [...folders, 'new'].map((folder) => `${folder}/file`);
      for (const name of names) source.write(name);
      await source.hears(...names);
      assert.deepEqual(source.heard, names);
      assert.equal(watch.stderr.match(/scanning .* since events fail: System limit/g).length, 1);
    });
  }

  test('a name that is not UTF-8, or a pipe, gets a message and stops nothing', onLinux, async (t) => {
    const source = await Sender.create(t, pump);
    const watch = await source.watch();
    fs.writeFileSync(Buffer.from(source.path('caf\xe9'), 'latin1'), 'x');
    execFileSync('mkfifo', [source.path('pipe')]);
    await watch.logged(/error.*caf.*not valid UTF-8/);
    await watch.logged(/not sending .*pipe: it is not a regular file/);
    assert.deepEqual(await source.settled(), []);
  });
});
