import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { assertSame, bytesAt, MIB, noise } from '../support/large-files.js';
import { assertHas, Network } from '../support/network.js';
import { until, write } from '../support/pitcher.js';
import { BIG, CUT, ends, overwrite, PART, SMALL_PUMP } from '../support/segment-cases.js';

void describe('a large file at the edges', { concurrency: 2 }, () => {
  test('a subscriber that joins in mid-file is reported at once, and a re-post mends it', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', SMALL_PUMP);
    const { alice, upload, download } = await ends(net, hub);
    const original = alice.file('big', BIG);
    upload.up.allow(25 * PART);
    const posting = alice.post(original);
    await until('some of it', () => upload.up.isStuck && download.down.bytes > PART);
    const late = await net.subscriber(hub, 'late');
    upload.up.allow(Infinity);
    await posting;
    const trace = await alice.traced('alice/big', ({ events }) => events.length === 3);
    assertHas(trace, '201 bob hub', '499 late hub');
    assert.equal(trace.state, 'failed');
    await alice.post('--wait', original);
    await assertSame(join(late.inbox, 'alice/big'), original);
  });

  test('small files pass while its segments wait for a slow subscriber', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', SMALL_PUMP);
    const [{ alice, download, copy }, carol, dave] = await Promise.all([
      ends(net, hub, hub, ['subtopic alice.#']),
      net.source(hub, 'carol'),
      net.subscriber(hub, 'dave', ['subtopic carol.#']),
    ]);
    const original = alice.file('big', BIG);
    download.down.allow(0);
    const posting = alice.post('--wait', original);
    await until('the pump to fill', () => bytesAt(hub) >= 7 * PART);
    carol.home.spawn(['post', '-c', 'post/out', carol.file('small')]);
    await until('the small file', () => existsSync(join(dave.inbox, 'carol/small')));
    download.down.allow(Infinity);
    await posting;
    await assertSame(copy, original);
  });

  for (const older of ['finished', 'unfinished']) {
    test(`a shorter version frees the room of a longer, ${older} one`, async (t) => {
      const net = new Network(t);
      const hub = await net.pump('hub', `spoolMax ${BIG.length + 4 * PART}`);
      const { alice, upload, copy } = await ends(net, hub);
      const original = alice.file('big', BIG);
      if (older === 'finished') await alice.post('--wait', original);
      else {
        upload.up.allow(36 * PART);
        const first = alice.home.spawn(['post', '-c', 'post/out', original]);
        await until('most of it', () => upload.up.isStuck && bytesAt(hub) > 20 * PART);
        await first.kill();
        upload.cut();
      }
      alice.file('big', noise(10 * PART, 5));
      upload.up.allow(5 * PART);
      const posting = alice.post('--wait', original);
      await until('the room', () => upload.up.isStuck && bytesAt(hub) <= 10 * PART);
      upload.up.allow(Infinity);
      await posting;
      await assertSame(copy, original);
    });
  }

  test('a copy under another name does not stand for it', async (t) => {
    const net = new Network(t);
    const hub = await net.pump();
    const numbering = `export default () => {
      let count = 0;
      return { accept: (file) => (count++ > 0 ? { ...file, rename: 'alice/again' } : undefined) };
    }`;
    const { alice, bob } = await ends(net, hub, hub, [
      `callback ${write(net.path('number.mjs'), numbering)}`,
    ]);
    const original = alice.file('big', BIG);
    for (const name of ['big', 'again']) {
      await alice.post('--wait', original);
      await assertSame(join(bob.inbox, 'alice', name), original);
    }
    assert.deepEqual(bob.files(), ['alice/again', 'alice/big']);
  });

  test('nothing is left of what a watch loses in mid-flight, though removals do not travel', async (t) => {
    const net = new Network(t);
    const hub = await net.pump();
    const { alice, bob, upload } = await ends(net, hub);
    const lines = [`post_broker ${upload.via(alice.link)}`, `path ${alice.folder}`, CUT];
    alice.home.config('watch/out', ...lines);
    await alice.home.start('foreground', 'watch/out');
    const losses = [rmSync, () => renameSync(join(alice.folder, 'new'), net.path('elsewhere'))];
    for (const [index, lose] of losses.entries()) {
      upload.up.allow(10 * PART);
      const original = alice.file(`new/${index}`, BIG);
      await until('a partial file', () => upload.up.isStuck && bob.files().length === 1);
      lose(original);
      upload.up.allow(Infinity);
      await until('no trace of it', () => bob.files().length + bytesAt(hub) === 0);
    }
  });

  test('a plain download of a copy that is being mended never ends as a mixture', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', `spoolMax ${50 * MIB}`);
    const alice = await net.source(hub, 'alice', `segmentSize ${4 * MIB}`);
    // More than the sockets between can take in.
    const bytes = noise(40 * MIB);
    const original = alice.file('big', bytes);
    await alice.post(original);
    const response = await fetch(`${hub.url}alice/big`);
    for (const offset of [0, bytes.length - 10]) overwrite(original, offset);
    await alice.post(original);
    await assert.rejects(response.arrayBuffer());
    await assertSame(join(hub.tree, 'alice/big'), original);
  });

  test('a post that a second one overtakes ends with it', async (t) => {
    const net = new Network(t);
    const { alice, upload, copy } = await ends(net, await net.pump());
    const original = alice.file('big', BIG);
    upload.up.allow(10 * PART);
    const first = alice.home.spawn(['post', '-c', 'post/out', '--wait', original]);
    await until('some of it', () => upload.up.isStuck);
    alice.configure(alice.link);
    const second = alice.post('--wait', original);
    await until('the second post', async () => (await alice.traces('alice/big')).length === 2);
    await alice.traced('alice/big', ({ progress, events }) => progress.length + events.length > 0);
    upload.up.allow(Infinity);
    await second;
    await assertSame(copy, original);
    await until('the first to end', async () => (await alice.traces('alice/big'))[0].state === 'delivered');
    const { stdout, stderr } = await first.exited;
    assert.match(stdout + stderr, /410 superseded/);
    assert.deepEqual((await alice.traces('alice/big'))[0].progress, []);
  });
});
