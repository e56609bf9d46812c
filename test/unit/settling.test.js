import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Settling } from '../../src/core/gather/watch/settling.ts';

const HOUR_MS = 3_600_000;
const WRITTEN = { kind: 'file', size: 10, mtime: 1000, ctime: 1000 };
const RENAMED = { ...WRITTEN, ctime: 2000 };

/** A quiet time that never ends, over a disk on which every path is `entry`. */
function rig(t, entry, { open = false, known = false } = {}) {
  const settled = [];
  const disk = {
    inspect: () => Promise.resolve(entry),
    openForWriting: (paths) => Promise.resolve(new Set(open ? paths : [])),
  };
  const settling = new Settling(disk, HOUR_MS, {
    isKnown: () => known,
    settled: (path) => Promise.resolve(settled.push(path) > 0),
  });
  t.after(() => settling.stop());
  const outcome = async () => {
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    return settled;
  };
  return { settling, disk, outcome };
}

test('a name event is enough for a renamed file, unless a write follows', async (t) => {
  const { settling, outcome } = rig(t, RENAMED);
  for (const path of ['moved', 'written']) settling.changed(path, 'named');
  settling.changed('written', undefined);
  assert.deepEqual(await outcome(), ['moved']);
});

test('a new file that is open waits, even if its write event has not come yet', async (t) => {
  const { settling, outcome } = rig(t, WRITTEN, { open: true });
  settling.changed('file', 'named');
  assert.deepEqual(await outcome(), []);
});

test('a new empty file waits, unless it came from a temporary name', async (t) => {
  const { settling, outcome } = rig(t, { ...WRITTEN, size: 0 });
  settling.changed('created', 'named');
  settling.changed('renamed', 'renamed');
  assert.deepEqual(await outcome(), ['renamed']);
});

test('name events prove nothing in a turn in which events were lost', async (t) => {
  const { settling, outcome } = rig(t, RENAMED);
  settling.changed('before', 'named');
  settling.distrustArrivals();
  settling.changed('after', 'named');
  assert.deepEqual(await outcome(), []);
  settling.changed('later', 'named');
  assert.deepEqual(await outcome(), ['later']);
});

test('an event has a file read again though its size and times are known; a scan does not', async (t) => {
  const { settling, outcome } = rig(t, RENAMED, { known: true });
  settling.changed('told', 'named');
  settling.found('scanned', RENAMED, true);
  assert.deepEqual(await outcome(), ['told']);
});

test('a rename onto a path that is being looked at is not left to wait', async (t) => {
  const { settling, disk, outcome } = rig(t, RENAMED);
  const slow = Promise.withResolvers();
  t.mock.method(disk, 'inspect').mock.mockImplementationOnce(() => slow.promise);
  for (const _ of ['first', 'second']) {
    settling.changed('file', 'named');
    assert.deepEqual(await outcome(), []);
  }
  slow.resolve(RENAMED);
  assert.deepEqual(await outcome(), ['file']);
});

test('a scan that saw a folder come whole outranks another scan, but not an event', async (t) => {
  const { settling, outcome } = rig(t, WRITTEN);
  settling.found('scanned', WRITTEN, false);
  settling.changed('written', undefined);
  for (const path of ['scanned', 'written']) settling.found(path, WRITTEN, true);
  assert.deepEqual(await outcome(), ['scanned']);
});
