import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { DutyRecords } from '../../src/core/ledger/duties.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { isLocked, tryLock } from '../../src/core/ledger/lock.ts';
import { PathRecords } from '../../src/core/ledger/paths.ts';
import { prune } from '../../src/core/ledger/prune.ts';
import { Site, until, write } from '../support/pitcher.js';

const DAY_MS = 86_400_000;
const FIRST = 'CREATE TABLE items (name TEXT PRIMARY KEY)';
const SECOND = "ALTER TABLE items ADD COLUMN colour TEXT DEFAULT 'red'";

function opened(t, dir, migrations) {
  const ledger = new Ledger(dir, migrations);
  t.after(() => ledger.close());
  return ledger;
}

const add = (ledger, name) => ledger.commit(() => ledger.run('INSERT INTO items (name) VALUES (?)', name));
const names = (ledger) => ledger.all('SELECT name FROM items ORDER BY name').map(({ name }) => name);

test('a ledger gets the migrations that it lacks, and keeps its rows', async (t) => {
  const { dir } = new Site(t);
  await add(opened(t, dir, [FIRST]), 'a');
  opened(t, dir, [FIRST, SECOND]);
  assert.equal(opened(t, dir, [FIRST, SECOND]).get('SELECT colour FROM items').colour, 'red');
});

test('a failed migration leaves the older format whole', (t) => {
  const { dir } = new Site(t);
  opened(t, dir, [FIRST]);
  assert.throws(() => new Ledger(dir, [FIRST, SECOND, 'NOT SQL']), /cannot open the ledger/);
  assert.throws(() => opened(t, dir, [FIRST]).get('SELECT colour FROM items'), /no such column/);
});

test('a newer format and a damaged file are refused', (t) => {
  const site = new Site(t);
  opened(t, site.dir, [FIRST, SECOND]);
  assert.throws(() => new Ledger(site.dir, [FIRST]), { policy: 'refuse', message: /a newer Pitcher/ });
  write(site.path('damaged', 'ledger.db'), 'not a database'.repeat(100));
  assert.throws(() => new Ledger(site.path('damaged')), { policy: 'refuse', message: /ledger\.db/ });
});

test('writes queued together are stored together or not at all', async (t) => {
  const { dir } = new Site(t);
  const [ledger, observer] = [opened(t, dir, [FIRST]), opened(t, dir, [FIRST])];
  const results = await Promise.allSettled([add(ledger, 'a'), add(ledger, 'b'), add(ledger, 'a')]);
  assert.deepEqual(
    results.map(({ status }) => status),
    ['rejected', 'rejected', 'rejected'],
  );
  let midway;
  const first = add(ledger, 'c');
  ledger.commit(() => (midway = names(observer)));
  add(ledger, 'd');
  await first;
  assert.deepEqual([midway, names(observer)], [[], ['c', 'd']]);
});

test('a full ledger says so, and commits once there is room', async (t) => {
  const ledger = opened(t, new Site(t).dir, [FIRST]);
  ledger.get('PRAGMA max_page_count = 1');
  const stored = Promise.all([add(ledger, 'a'), add(ledger, 'b'.repeat(100_000))]);
  assert.match(await until('trouble', () => ledger.trouble), /full/);
  assert.deepEqual(names(ledger), []);
  ledger.get('PRAGMA max_page_count = 10000');
  await stored;
  assert.deepEqual([names(ledger).length, ledger.trouble], [2, undefined]);
});

test('a lock has one holder, and dies with its process', async (t) => {
  const { dir } = new Site(t);
  const script = `
    const { tryLock } = await import(process.argv[1]);
    globalThis.lock = tryLock(process.argv[2], 'flow');
    console.log('locked');
    process.stdin.resume();`;
  const holder = spawn(process.execPath, [
    '-e',
    script,
    import.meta.resolve('../../src/core/ledger/lock.ts'),
    dir,
  ]);
  t.after(() => holder.kill('SIGKILL'));
  await once(holder.stdout, 'data');
  assert.deepEqual([isLocked(dir, 'flow'), isLocked(dir, 'other')], [true, false]);
  holder.kill('SIGKILL');
  await once(holder, 'close');
  const lock = tryLock(dir, 'flow');
  assert.ok(isLocked(dir, 'flow'));
  lock.release();
  assert.ok(!isLocked(dir, 'flow'));
});

test("pruning forgets one flow's old rows, and nothing that is still owed", async (t) => {
  const ledger = opened(t, new Site(t).dir);
  const order = { origin: '', time: '' };
  const state = { ...order, id: '', content: '', stamp: null };
  const duties = new DutyRecords(ledger, 1, 'receive');
  const duty = (path, due, age) =>
    duties.insert(
      { ...order, path, key: '', exchange: '', message: '{}' },
      { due, attempts: 1, failingSince: Date.now() - age, error: '' },
    );
  await ledger.commit(() => {
    for (let index = 0; index < 12_000; index++) new PathRecords(ledger, 1).set(`old ${index}`, state);
    new PathRecords(ledger, 2).set('of another flow', state);
    ledger.run('UPDATE paths SET updated = ?', Date.now() - 8 * DAY_MS);
    new PathRecords(ledger, 1).set('recent', state);
    ledger.run(
      "INSERT INTO seen VALUES (1, 'old', ?), (1, 'recent', ?)",
      Date.now() - 2 * DAY_MS,
      Date.now(),
    );
    duty('given up long ago', null, 100 * DAY_MS);
    duty('given up lately', null, 10 * DAY_MS);
    duty('owed', Date.now(), 100 * DAY_MS);
  });
  await prune(ledger, 1, { paths: 7 * DAY_MS, seen: DAY_MS }, new AbortController().signal);
  const left = (column, table) =>
    ledger.all(`SELECT ${column} AS it FROM ${table} ORDER BY 1`).map(({ it }) => it);
  assert.deepEqual(left('path', 'paths'), ['of another flow', 'recent']);
  assert.deepEqual(left('key', 'seen'), ['recent']);
  assert.deepEqual(left('path', 'duties'), ['given up lately', 'owed']);
});
