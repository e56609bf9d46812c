import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { assertSame, bytesAt, noise } from '../support/large-files.js';
import { assertHas, Network } from '../support/network.js';
import { filesIn, until } from '../support/pitcher.js';
import { BIG, crossing, ends, meter, overwrite, PART, SMALL_PUMP } from '../support/segment-cases.js';

/** Streams and segments that may be under way at once. */
const IN_FLIGHT = 16;
const HUGE = noise(80 * PART);

/** Starts a post, and resolves once half of the file has reached the subscriber and the rest is held up. */
async function halfway(net, first, last = first, lines = []) {
  const all = await ends(net, first, last, lines);
  const { alice, upload, download } = all;
  const original = alice.file('big', HUGE);
  upload.up.allow(HUGE.length / 2);
  const posting = alice.home.spawn(['post', '-c', 'post/out', original]);
  await until('half of it', () => upload.up.isStuck && download.down.bytes >= (40 - IN_FLIGHT) * PART);
  return { ...all, original, posting };
}

void describe('a large file in trouble', { concurrency: 2 }, () => {
  for (const size of ['roomy', 'small']) {
    test(`with ${size} pumps, each node in turn is killed, and only what was in flight moves again`, async (t) => {
      const net = new Network(t);
      const lines = size === 'small' ? [SMALL_PUMP] : [];
      const first = await net.pump('first', ...lines);
      const between = await meter(t, first);
      const last = await net.pump(
        'last',
        `upstream ${between.via(await first.link('last', 'feeder'))}`,
        ...lines,
      );
      const { alice, bob, upload, download, copy } = await ends(net, first, last);
      const bytes = noise(200 * PART);
      const original = alice.file('big', bytes);
      const source = {
        process: undefined,
        // A running node finishes what a dead post left.
        restart: async () =>
          (source.process = await alice.home.start('watch', net.folder('idle'), '--via', alice.link)),
      };
      upload.up.allow(0);
      source.process = alice.home.spawn(['post', '-c', 'post/out', original]);
      for (const [index, node] of [bob, last, first, source].entries()) {
        const goal = upload.up.bytes + 40 * PART;
        upload.up.allow(40 * PART);
        await until(
          `round ${index}`,
          () => upload.up.bytes >= goal - PART && download.down.bytes > (index + 0.5) * 30 * PART,
        );
        await node.process.kill();
        upload.cut();
        await node.restart();
      }
      upload.up.allow(Infinity);
      await alice.traced('alice/big', 'delivered');
      await assertSame(copy, original);
      assert.deepEqual(bob.files(), ['alice/big']);
      for (const lane of [upload.up, between.down, download.down])
        assert.ok(lane.bytes < bytes.length + 4 * 12 * PART, `${lane.bytes / PART} segments' worth moved`);
    });
  }

  test('a file that changes in mid-flight is withdrawn everywhere, and never arrives torn', async (t) => {
    const net = new Network(t);
    const last = await net.pump('last');
    const first = await net.pump('first', `downstream ${await last.link('first', 'feeder')}`);
    const { alice, bob, upload, original, posting, copy } = await halfway(net, first, last);
    overwrite(original, 10);
    upload.up.allow(Infinity);
    const { code, stderr } = await posting.exited;
    assert.equal(code, 1);
    assert.match(stderr, /changed while it was sent/);
    await until('no trace of it', () => bob.files().length + bytesAt(first) + bytesAt(last) === 0);
    await alice.post('--wait', original);
    await assertSame(copy, original);
  });

  test('what a vanished source left is given up by its subscriber, and by a pump that needs the room', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', `spoolMax ${HUGE.length + PART}`, 'deadman 0.5s');
    const { bob, upload, posting } = await halfway(net, hub, hub, ['retry_ttl 2s']);
    await posting.kill();
    upload.cut();
    await until('the partial file to go', () => bob.files().length === 0);
    assert.equal(filesIn(hub.tree).length, 1);
    const carol = await net.source(hub, 'carol');
    await carol.post(carol.file('other', noise(4 * PART)));
    assert.deepEqual(filesIn(hub.tree), ['carol/other']);
  });

  for (const [what, spoil] of Object.entries({ damaged: (path) => overwrite(path, 10), removed: rmSync })) {
    test(`a partial file that was ${what} while its subscriber was stopped is mended`, async (t) => {
      const net = new Network(t);
      const { alice, bob, upload, original, copy } = await halfway(net, await net.pump());
      await bob.process.stop();
      spoil(join(bob.inbox, bob.files()[0]));
      upload.up.allow(Infinity);
      await bob.restart();
      await alice.traced('alice/big', 'delivered');
      await assertSame(copy, original);
    });
  }

  test('a new post takes over from one that died, and a small file from a large one', async (t) => {
    const net = new Network(t);
    const hub = await net.pump();
    const { alice, bob, upload, download, original, posting, copy } = await halfway(net, hub);
    await posting.kill();
    upload.cut();
    rmSync(join(alice.home.dir, 'state'), { recursive: true });
    upload.up.allow(Infinity);
    const moved = await crossing([upload.up, download.down], () => alice.post('--wait', original));
    assert.ok(Math.max(...moved) <= 40 + IN_FLIGHT, `${moved.join()} segments moved`);
    await assertSame(copy, original);

    alice.file('big', noise(HUGE.length, 3));
    upload.up.allow(10 * PART);
    const second = alice.home.spawn(['post', '-c', 'post/out', original]);
    await until('a partial file', () => bob.files().length === 2);
    await second.kill();
    upload.cut();
    upload.up.allow(Infinity);
    rmSync(join(alice.home.dir, 'state'), { recursive: true });
    await alice.post('--wait', alice.file('big', 'small now'));
    await until('the partial files to go', () => bob.files().length + filesIn(hub.tree).length === 2);
    await assertSame(copy, original);
  });

  test('in a diamond each segment comes once, and the loss of one side loses none', async (t) => {
    const net = new Network(t);
    const top = await net.pump('top');
    const [left, right] = await Promise.all([net.below('left', [top]), net.below('right', [top])]);
    const bottom = await net.below('bottom', [left, right]);
    const { alice, upload, download, original, copy } = await halfway(net, top, bottom);
    await left.process.kill();
    upload.up.allow(Infinity);
    await until('the file', () => existsSync(copy));
    await assertSame(copy, original);
    assert.equal(Math.floor(download.down.bytes / PART), 80);
    await left.restart();
    assertHas(await alice.traced('alice/big', 'delivered'), '304 bottom top>left>bottom');
  });

  test('a pump with room for only one copy mends that copy', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', `spoolMax ${BIG.length + 4 * PART}`);
    const { alice, upload, download, copy } = await ends(net, hub);
    const original = alice.file('big', BIG);
    await alice.post('--wait', original);
    overwrite(original, 7 * PART);
    assert.deepEqual(
      await crossing([upload.up, download.down], () => alice.post('--wait', original)),
      [1, 1],
    );
    await assertSame(copy, original);
    await assertSame(join(hub.tree, 'alice/big'), original);
    assert.equal(bytesAt(hub), BIG.length);
  });
});
