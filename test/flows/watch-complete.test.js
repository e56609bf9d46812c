import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { textOf, until, write } from '../support/pitcher.js';
import { aged, arrives, contentsOf, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);
const onLinux = { skip: process.platform !== 'linux' && 'only Linux tells who has a file open' };

describe('a watch announces a file once, when it is complete', { concurrency: 3 }, () => {
  test('held open through long pauses, preallocated or not', onLinux, async (t) => {
    const source = await Sender.create(t, pump);
    await source.watch();
    const [sized, growing] = ['sized', 'growing'].map((name) => fs.openSync(source.path(name), 'w'));
    fs.ftruncateSync(sized, 9);
    for (const part of ['one', 'two', 'six']) {
      for (const file of [sized, growing]) fs.writeSync(file, part);
      assert.deepEqual(await source.settled(), []);
    }
    for (const file of [sized, growing]) fs.closeSync(file);
    await source.hears('sized', 'growing');
    assert.deepEqual(await source.settled(), ['growing', 'sized']);
    for (const name of source.heard) assert.equal(textOf(join(source.stored, name)), 'onetwosix');
  });

  for (const setting of ['on', 'off']) {
    test(`half written when the watch starts, with post_on_start ${setting}`, onLinux, async (t) => {
      const source = await Sender.create(t, pump);
      source.write('old/whole');
      const [half, idle] = ['half', 'idle'].map((name) => fs.openSync(source.path(name), 'w'));
      for (const file of [half, idle]) fs.writeSync(file, 'first');
      await source.watch(`post_on_start ${setting}`);
      const old = setting === 'on' ? ['old/whole'] : [];
      await source.hears(...old);
      assert.deepEqual(await source.settled(), old);
      fs.writeSync(half, ' second');
      for (const file of [half, idle]) fs.closeSync(file);
      await source.hears('half', 'idle');
      assert.deepEqual(await source.settled(), ['half', 'idle', ...old]);
      assert.equal(textOf(join(source.stored, 'half')), 'first second');
    });
  }

  test('renamed into place, it does not wait for the quiet time; written in place, it does', async (t) => {
    const source = await Sender.create(t, pump);
    await source.watch('fileAgeMin 1h');
    source.write('written');
    source.write('written-empty', '');
    source.write('fresh/written');
    const ways = {
      outside: (name) => source.moveIn(name),
      empty: (name) => source.moveIn(name, ''),
      large: (name) => source.moveIn(name, randomBytes(5 << 20)),
      'new/deep/file': (name) => source.moveIn(name),
      temporary: (name) => fs.renameSync(source.write(`${name}.part`, 'whole'), source.path(name)),
      'temporary-empty': (name) => fs.renameSync(source.write(`${name}.tmp`, ''), source.path(name)),
      'folder/a/b/c/file': () => {
        write(source.site.path('folder/a/b/c/file'), 'deep');
        write(source.site.path('folder/top'), 'top');
        fs.renameSync(aged(source.site.path('folder')), source.path('folder'));
      },
      'batch/file': () => {
        source.write('batch.tmp/file');
        fs.renameSync(aged(source.path('batch.tmp')), source.path('batch'));
      },
    };
    for (const [name, arrive] of Object.entries(ways)) {
      arrive(name);
      await source.hears(name);
    }
    await source.hears('folder/top');
    assert.deepEqual(source.heard, [...Object.keys(ways), 'folder/top'].sort());
    assert.equal(contentsOf(source.stored).large, contentsOf(source.outbox).large);
  });

  test('replaced many times in a row by files of one size, its last version arrives', async (t) => {
    const source = await Sender.create(t, pump);
    await source.watch('fileAgeMin 1h');
    for (let round = 100; round < 110; round++) {
      for (let step = 10; step < 30; step++)
        fs.renameSync(source.write('latest.tmp', `${round}.${step}`), source.path('latest'));
      await arrives(join(source.stored, 'latest'), `${round}.29`);
    }
  });

  test('temporary names are skipped, and the log says so', async (t) => {
    const source = await Sender.create(t, pump);
    const watch = await source.watch('inflight .writing');
    const skipped = ['a.tmp', 'b.csv.part', '.c.csv.Xy12Ab', '~$d.xlsx', 'e.writing'];
    for (const name of [...skipped, 'f.tmp/inside', '.hidden', 'tmp.csv']) source.write(name);
    await source.hears('.hidden', 'tmp.csv');
    assert.deepEqual(await source.settled(), ['.hidden', 'tmp.csv']);
    for (const name of skipped)
      assert.equal(watch.stderr.split(`skipping ${name}: it has a temp`).length, 2, name);
  });

  test('rewritten while the pump is down, only its new version arrives', async (t) => {
    const source = await Sender.create(t);
    await source.watch();
    await source.pump.process.stop();
    source.moveIn('data', 'old');
    await until('a recorded upload', async () => (await source.home.status('watch/out')).waiting === 1);
    source.write('data', 'new');
    await source.pump.restart();
    await arrives(join(source.stored, 'data'), 'new');
    await until('nothing to be left', async () => {
      const { waiting, setAside } = await source.home.status('watch/out');
      return waiting + setAside === 0;
    });
  });

  test('a restart catches up, and repeats nothing', async (t) => {
    const source = await Sender.create(t, pump);
    source.write('stock');
    let watch = await source.watch();
    for (const name of ['kept', 'changed', 'chmodded']) source.write(name);
    await source.hears('kept', 'changed', 'chmodded');
    assert.equal((await watch.stop()).code, 0);

    source.write('changed', 'CHANGED');
    source.write('missed/file');
    fs.chmodSync(source.path('chmodded'), 0o600);
    watch = await source.watch();
    await source.hears('missed/file');
    const all = ['changed', 'changed', 'chmodded', 'kept', 'missed/file'];
    assert.deepEqual(await source.settled(), all);
    await watch.stop();

    await source.watch('post_on_start on');
    await source.hears('stock');
    assert.deepEqual(await source.settled(), [...all, 'stock']);
  });
});
