import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { existsSync, readFileSync, renameSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { filesIn, Site, until, write } from '../support/pitcher.js';

const SEED = process.env.SEED ?? '1';
const ROUNDS = 12;
const FILES_A_ROUND = 250;

let draws = 0;
function below(limit) {
  return hash('sha256', `${SEED} ${draws++}`, 'buffer').readUInt32BE() % limit;
}

function contentOf(name, size) {
  return Buffer.alloc(size, `${name}\n`);
}

test(`no file is lost or seen half written while processes are killed (SEED=${SEED})`, async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const [sending, reading] = await Promise.all([
    pump.link('lab', 'source'),
    pump.link('reader', 'subscriber'),
  ]);
  const [outbox, inbox] = [site.folder('outbox'), site.folder('inbox')];
  const [source, reader] = [site.home('source'), site.home('reader')];
  source.config('watch/out', `post_broker ${sending}`, `path ${outbox}`, 'fileAgeMin 0.1');
  const starts = [
    () => pump.home.spawn(['--server']),
    () => source.spawn(['foreground', 'watch/out']),
    () => reader.spawn(['subscribe', inbox, '--via', reading]),
  ];
  const running = [pump.process, ...(await Promise.all([starts[1]().ready(), starts[2]().ready()]))];

  const sizes = new Map();
  const copies = [join(pump.tree, 'lab'), join(inbox, 'lab')];
  const checked = new Map();
  /** Checks every file that has its final name, and returns how many there are. */
  const sample = (copy) => {
    const names = filesIn(copy).filter((name) => !basename(name).startsWith('.pitcher-'));
    for (const name of names) {
      const path = join(copy, name);
      const { ino, ctimeMs } = statSync(path);
      if (checked.get(path) === `${ino} ${ctimeMs}`) continue;
      assert.ok(readFileSync(path).equals(contentOf(name, sizes.get(name))), `${path} is not whole`);
      checked.set(path, `${ino} ${ctimeMs}`);
    }
    return names.length;
  };
  const logs = () => running.map(({ stderr }) => stderr.slice(-2000)).join('\n');

  for (let round = 0; round < ROUNDS; round++) {
    const names = Array.from({ length: FILES_A_ROUND }, (_, index) => `d${below(12)}/r${round}-${index}`);
    for (const name of names) {
      sizes.set(name, below(50) === 0 ? 200_000 + below(4 << 20) : below(5000));
      const path = join(outbox, name);
      const content = contentOf(name, sizes.get(name));
      if (below(2) === 0) write(path, content);
      else renameSync(write(`${path}.tmp`, content), path);
    }
    // The kill comes while this round's files are flowing, at a stage that the seed picks.
    const stage = copies[below(3)];
    if (stage) await until(logs, () => names.some((name) => existsSync(join(stage, name))));
    await sleep(below(40));
    for (const victim of new Set([round % 3, below(3)])) {
      assert.equal(running[victim].child.exitCode, null, running[victim].stderr);
      await running[victim].kill();
      running[victim] = starts[victim]();
    }
    copies.forEach(sample);
  }

  await until(logs, () => copies.map(sample).every((count) => count === sizes.size));
  for (const each of running) await each.ready();
  for (const [flow, home] of Object.entries({ 'watch/out': source, pump: pump.home, 'subscribe/': reader })) {
    await until(`${flow} to owe nothing`, async () => {
      const { waiting, unsent, setAside } = await home.status(flow);
      assert.equal(setAside, 0);
      return waiting + unsent === 0;
    });
  }
  for (const each of running.toReversed()) assert.equal((await each.stop()).code, 0);
  copies.forEach(sample);
  for (const copy of copies) assert.deepEqual(filesIn(copy), [...sizes.keys()].sort());
});
