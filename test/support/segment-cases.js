import assert from 'node:assert/strict';
import { appendFileSync, closeSync, existsSync, openSync, statSync, truncateSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertSame, bytesAt, noise, SEGMENT, watchSpools } from './large-files.js';
import { startMeteredLink } from './metered-link.js';
import { assertHas, outcomes } from './network.js';
import { filesIn, until } from './pitcher.js';

/** Large beside the announcements and receipts that share its links. */
export const PART = 4 * SEGMENT;
export const CUT = `segmentSize ${PART}`;
export const SMALL_PUMP = `spoolMax ${8 * PART}`;
export const BIG = noise(40 * PART + 1000);

export async function meter(t, pump) {
  const link = await startMeteredLink(pump.port);
  t.after(() => link[Symbol.asyncDispose]());
  return link;
}

/** A source and a subscriber whose links to their pumps are metered. */
export async function ends(net, first, last = first, lines = []) {
  const [upload, download] = await Promise.all([meter(net.t, first), meter(net.t, last)]);
  const [alice, bob] = await Promise.all([
    net.source(first, 'alice', CUT),
    net.subscriber(last, 'bob', lines, download.via),
  ]);
  alice.configure(upload.via(alice.link));
  return { alice, bob, upload, download, copy: join(bob.inbox, 'alice/big') };
}

export function overwrite(path, offset, text = 'damage') {
  const fd = openSync(path, 'r+');
  writeSync(fd, text, offset);
  closeSync(fd);
}

/** Resolves with how many whole segments' worth of bytes crossed each lane meanwhile. */
export async function crossing(lanes, work) {
  const before = lanes.map(({ bytes }) => bytes);
  await work();
  return lanes.map(({ bytes }, index) => Math.floor((bytes - before[index]) / PART));
}

/** What segments must do on any bus. `open` makes a `Network`. */
export function segmentCases(open) {
  test('a large file crosses all pumps at once, with one report for each place', async (t) => {
    const net = open(t);
    const [first, last] = await Promise.all([net.pump('first'), net.pump('last')]);
    const middle = await net.below('middle', [first], `downstream ${await last.link('middle', 'feeder')}`);
    const { alice, bob, upload, download, copy } = await ends(net, first, last);
    const original = alice.file('big', BIG);
    upload.up.allow(BIG.length / 2);
    const posting = alice.post('--wait', original);
    await until('segments at the far end', () => upload.up.isStuck && download.down.bytes > 10 * PART);
    assert.match(bob.files().join(), /^alice\/\.pitcher-[^,]+$/);
    assert.equal((await fetch(`${last.url}alice/big`)).status, 404);

    const other = await net.source(first, 'carol');
    await other.post('--wait', other.file('small'));
    upload.up.allow(Infinity);
    await posting;
    await assertSame(copy, original);
    assert.deepEqual(bob.files(), ['alice/big', 'carol/small']);
    for (const { tree } of [first, middle, last]) {
      await assertSame(join(tree, 'alice/big'), original);
      assert.deepEqual(filesIn(tree), bob.files());
    }
    assert.deepEqual(outcomes((await alice.traces('alice/big'))[0]), [
      '201 bob first>middle>last',
      '202 first first',
      '202 middle first>middle',
      '202 middle first>middle>last',
    ]);
    assert.equal(Math.floor(download.down.bytes / PART), 40);
  });

  test('a re-post moves only the segments that differ, on every link', async (t) => {
    const net = open(t);
    const first = await net.pump('first');
    const between = await meter(t, first);
    const last = await net.pump('last', `upstream ${between.via(await first.link('last', 'feeder'))}`);
    const { alice, bob, upload, download, copy } = await ends(net, first, last);
    const original = alice.file('big', BIG);
    const repost = async () => {
      const moved = await crossing([upload.up, between.down, download.down], () =>
        alice.post('--wait', original),
      );
      await assertSame(copy, original);
      assert.deepEqual(bob.files(), ['alice/big']);
      return moved;
    };
    assert.deepEqual(await repost(), [40, 40, 40]);
    const { ino } = statSync(copy);
    assert.deepEqual(await repost(), [0, 0, 0]);
    assert.equal(statSync(copy).ino, ino);
    assertHas((await alice.traces('alice/big')).at(-1), '304 bob first>last');

    overwrite(copy, 3 * PART + 5);
    truncateSync(copy, 38 * PART);
    overwrite(join(last.tree, 'alice/big'), 20 * PART);
    assert.deepEqual(await repost(), [0, 1, 3]);
    appendFileSync(original, noise(2 * PART, 7));
    assert.deepEqual(await repost(), [2, 2, 2]);
    truncateSync(original, 10 * PART);
    assert.deepEqual(await repost(), [0, 0, 0]);
  });

  for (const way of ['upstream', 'downstream']) {
    test(`pumps joined by ${way} carry a file of many times their spoolMax, and never hold more`, async (t) => {
      const net = open(t);
      const opened = await net.pump(way === 'upstream' ? 'first' : 'last', SMALL_PUMP);
      const joined = await net.pump(
        way === 'upstream' ? 'last' : 'first',
        SMALL_PUMP,
        `${way} ${await opened.link('other', 'feeder')}`,
      );
      const [first, last] = way === 'upstream' ? [opened, joined] : [joined, opened];
      const { alice, bob, upload, download, copy } = await ends(net, first, last);
      const peaks = watchSpools(t, first, last);
      const original = alice.file('big', BIG);
      download.down.allow(2 * PART);
      const posting = alice.post('--wait', original);
      await until(
        'both pumps to fill',
        () => download.down.isStuck && bytesAt(first) >= 5 * PART && bytesAt(last) >= 5 * PART,
      );
      assert.ok(upload.up.bytes < BIG.length);
      download.down.allow(Infinity);
      await posting;
      await assertSame(copy, original);
      assert.deepEqual(bob.files(), ['alice/big']);
      assert.ok(Math.max(...peaks) <= 8 * PART, `${peaks.join()} bytes were held`);
      await until('the segments to be freed', () => bytesAt(first) + bytesAt(last) === 0);
    });
  }

  test('a sleeping subscriber stalls nobody, and a re-post brings it only what it lacks', async (t) => {
    const net = open(t);
    const hub = await net.pump('hub', SMALL_PUMP);
    const [{ alice, bob, download, copy }, carol] = await Promise.all([
      ends(net, hub),
      net.subscriber(hub, 'carol'),
    ]);
    await bob.process.stop();
    const original = alice.file('big', BIG);
    await alice.post(original);
    const trace = await alice.traced('alice/big', (each) => outcomes(each).includes('201 carol hub'));
    await assertSame(join(carol.inbox, 'alice/big'), original);
    assert.equal(trace.state, 'failed');
    assert.deepEqual(outcomes(trace), ['201 carol hub', '202 hub hub', '499 bob hub']);

    await bob.restart();
    await bob.process.logged(/\d+ of its 41 segments cannot be had from the pump/);
    assert.ok(!existsSync(copy));
    const [moved] = await crossing([download.down], () => alice.post('--wait', original));
    await assertSame(copy, original);
    assert.ok(moved <= 36, `${moved} segments came again`);
    assert.deepEqual(bob.files(), ['alice/big']);
  });

  test('two full pumps feed each other', async (t) => {
    const net = open(t);
    const west = await net.pump('west', SMALL_PUMP);
    const east = await net.below('east', [west], SMALL_PUMP);
    const [eastward, westward] = await Promise.all([meter(t, west), meter(t, east)]);
    await net.reconfigure(west, `upstream ${westward.via(await east.link('west', 'feeder'))}`);
    const [alice, dave, bob, carol] = await Promise.all([
      net.source(west, 'alice', CUT),
      net.source(east, 'dave', CUT),
      net.subscriber(west, 'bob', [], eastward.via),
      net.subscriber(east, 'carol'),
    ]);
    const peaks = watchSpools(t, west, east);
    const files = [alice.file('big', BIG), dave.file('big', noise(BIG.length, 1))];
    for (const link of [eastward, westward]) link.down.allow(0);
    // In turn, since room that a held download has taken does not show on disk.
    const fromWest = alice.post('--wait', files[0]);
    await until('one pump to fill', () => bytesAt(west) >= 5 * PART);
    const posting = Promise.all([fromWest, dave.post('--wait', files[1])]);
    await until('both pumps to fill', () => bytesAt(west) >= 5 * PART && bytesAt(east) >= 5 * PART);
    for (const link of [eastward, westward]) link.down.allow(Infinity);
    await posting;
    for (const { inbox } of [bob, carol]) {
      await assertSame(join(inbox, 'alice/big'), files[0]);
      await assertSame(join(inbox, 'dave/big'), files[1]);
    }
    assert.ok(Math.max(...peaks) <= 8 * PART, `${peaks.join()} bytes were held`);
  });
}
