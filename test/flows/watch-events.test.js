import assert from 'node:assert/strict';
import { appendFileSync, mkdirSync, renameSync } from 'node:fs';
import { relative } from 'node:path';
import { test } from 'node:test';
import { FolderEvents } from '../../src/core/gather/watch/events.ts';
import { Site, until, write } from '../support/pitcher.js';

const onLinux = { skip: process.platform !== 'linux' && 'other systems merge events' };

// chokidar calls its raw events unstable, so an upgrade must pass this.
test("chokidar's raw events tell names from writes, for files that it does not track", onLinux, async (t) => {
  const site = new Site(t);
  const root = site.folder('root');
  write(site.path('root/sub/old'), 'x');
  const seen = [];
  const below = (path) => (path ? relative(root, path) : '-');
  const events = new FolderEvents(root, true, {
    changed: (path, named, before) =>
      seen.push(named ? `named ${below(path)} after ${below(before)}` : `wrote ${below(path)}`),
    folderAdded: (path) => seen.push(`folder ${below(path)}`),
    flooded: () => seen.push('flooded'),
    failed: (error) => seen.push(error),
  });
  t.after(() => events.close());
  await events.ready;
  const steps = [
    [() => appendFileSync(site.path('root/sub/old'), 'y'), ['wrote sub/old']],
    [() => write(site.path('root/a.tmp'), 'x'), ['named a.tmp after -', 'wrote a.tmp']],
    [
      () => renameSync(site.path('root/a.tmp'), site.path('root/sub/a')),
      ['named a.tmp after -', 'named sub/a after a.tmp'],
    ],
    [() => mkdirSync(site.path('root/new')), ['named new after -', 'folder new']],
    [() => renameSync(write(site.path('b'), 'x'), site.path('root/new/b')), ['named new/b after -']],
  ];
  for (const [act, expected] of steps) {
    act();
    await until(
      () => `${expected.join()} in ${seen.join()}`,
      () => seen.length >= expected.length,
    );
    assert.deepEqual(seen.splice(0), expected);
  }
});
