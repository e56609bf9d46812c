import assert from 'node:assert/strict';
import fs from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { commitChanges } from '../../src/core/disk/committing.ts';
import { Disk } from '../../src/core/disk/disk.ts';
import { intercept } from '../support/file-systems.js';
import { filesIn, Site, textOf, write } from '../support/pitcher.js';

function writing(root, name, text = name) {
  const path = join(root, name);
  return {
    target: { root, path, temporary: `${path}.part`, folderMode: 0o755 },
    action: { kind: 'file', bytes: Buffer.from(text) },
  };
}

test('a file is synced, then named, then its folders are synced', async (t) => {
  const root = new Site(t).folder('root');
  const names = new Map();
  const events = [];
  intercept(t, fs, 'openSync', (open, path, ...rest) => {
    const fd = open(path, ...rest);
    names.set(fd, basename(path));
    return fd;
  });
  intercept(t, fs, 'fsync', (sync, fd, done) =>
    sync(fd, (error) => {
      events.push(`synced ${names.get(fd)}`);
      done(error);
    }),
  );
  intercept(t, fs, 'renameSync', (rename, from, to) => {
    events.push(`named ${basename(to)}`);
    rename(from, to);
  });
  await commitChanges([writing(root, 'new/a')]);
  assert.deepEqual(events.slice(0, 2), ['synced a.part', 'named a']);
  assert.deepEqual(events.slice(2).sort(), ['synced new', 'synced root']);
});

test('a file whose sync fails never gets its name', async (t) => {
  const root = new Site(t).dir;
  intercept(t, fs, 'fsync', (_, __, done) => done(new Error('EIO')));
  const [{ status }] = await commitChanges([writing(root, 'a')]);
  assert.deepEqual([status, filesIn(root)], ['rejected', []]);
});

test('what a crash left under the temporary name is never written through', async (t) => {
  const root = new Site(t).dir;
  const other = write(join(root, 'other'), 'other');
  fs.linkSync(other, join(root, 'a.part'));
  fs.symlinkSync(other, join(root, 'b.part'));
  fs.writeFileSync(join(root, 'c.part'), 'a longer leftover', { mode: 0o444 });
  await commitChanges(['a', 'b', 'c'].map((name) => writing(root, name)));
  assert.deepEqual(
    filesIn(root).map((name) => textOf(join(root, name))),
    ['a', 'b', 'c', 'other'],
  );
});

test('one failure in a large batch fails that file alone', async (t) => {
  const root = new Site(t).dir;
  const disk = new Disk();
  t.after(() => disk.close());
  write(join(root, '150', 'in the way'), '');
  const names = Array.from({ length: 200 }, (_, index) => `${index}`);
  const results = await Promise.allSettled(
    names.map((name) => writing(root, name)).map(({ target, action }) => disk.commit(target, action)),
  );
  assert.deepEqual(
    names.filter((_, index) => results[index].status === 'rejected'),
    ['150'],
  );
  assert.equal(filesIn(root).length, 200);
  for (const name of names.toSpliced(150, 1)) assert.equal(textOf(join(root, name)), name);
});
