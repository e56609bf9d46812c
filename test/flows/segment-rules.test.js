import assert from 'node:assert/strict';
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { DataServer } from '../support/data-server.js';
import { assertSame, bytesAt, inRanges } from '../support/large-files.js';
import { assertHas, loginOf, Network, outcomes } from '../support/network.js';
import { filesIn, textOf, until, write } from '../support/pitcher.js';
import { BIG, CUT, ends, overwrite, PART, SMALL_PUMP } from '../support/segment-cases.js';

const script = (net, name, source) => `"${process.execPath}" "${write(net.path(name), source)}"`;

void describe('a large file is a file like any other', { concurrency: 2 }, () => {
  for (const size of ['roomy', 'small']) {
    test(`the segments of a private file reach only its reader, through a ${size} pump`, async (t) => {
      const net = new Network(t);
      const hub = await net.pump('hub', ...(size === 'small' ? [SMALL_PUMP] : []));
      const [{ alice, bob, download, copy }, eve] = await Promise.all([
        ends(net, hub),
        net.subscriber(hub, 'eve'),
      ]);
      const original = alice.file('big', BIG);
      download.down.allow(0);
      const posting = alice.post('--wait', '--id', 'k', '--readers', 'bob', original);
      await until('its first segment', () => download.down.isStuck);
      const statusFor = async (link) => {
        const headers = { range: `bytes=0-${PART - 1}`, ...(link && { authorization: loginOf(link) }) };
        const response = await fetch(`${hub.url}.pitcher/v1/segment?path=alice/big&id=k&index=0`, {
          headers,
        });
        await response.arrayBuffer();
        return response.status;
      };
      await until('its reader to be served', async () => (await statusFor(bob.link)) === 206);
      assert.deepEqual([await statusFor(eve.link), await statusFor(undefined)], [410, 401]);
      assert.deepEqual(filesIn(hub.tree), []);
      download.down.allow(Infinity);
      await posting;
      await assertSame(copy, original);
      assert.deepEqual([eve.files(), filesIn(hub.tree)], [[], []]);
    });
  }

  test('no segment passes a scan before its whole file has', async (t) => {
    const net = new Network(t);
    const scanner = `process.exitCode = Number(require('fs').readFileSync(process.argv[2]).includes('VIRUS'))`;
    const first = await net.pump('first', `scan ${script(net, 'scan.cjs', scanner)}`);
    const last = await net.below('last', [first], SMALL_PUMP);
    const { alice, bob, download, copy } = await ends(net, first, last);
    const original = alice.file('big', BIG);
    overwrite(original, 30 * PART - 2, 'VIRUS');
    const refused = await alice.tryPost(original);
    assert.equal(refused.code, 1);
    assert.match(refused.stderr, /failed the scan at first/);
    await alice.post('--wait', alice.file('after'));
    assert.deepEqual([filesIn(first.tree), bob.files()], [['alice/after'], ['alice/after']]);
    assert.ok(bytesAt(last) + download.down.bytes < PART);
    await alice.post('--wait', alice.file('big', BIG));
    await assertSame(copy, original);
  });

  test('limits refuse it before a byte moves, and a quota that it nearly fills takes it', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', `sourceQuota ${BIG.length + PART}`, `spoolMax ${3 * BIG.length}`);
    const { alice, upload, copy } = await ends(net, hub);
    const over = await alice.tryPost(alice.file('over', Buffer.concat([BIG, BIG])));
    assert.match(over.stderr, /more than the quota of alice/);
    assert.ok(upload.up.bytes < PART);
    for (const name of ['other', 'big']) await alice.post('--wait', alice.file(name, BIG));
    await assertSame(copy, join(alice.folder, 'big'));
    assert.deepEqual(filesIn(hub.tree), ['alice/big']);
  });

  test('a small pump refuses what nobody could take, and tells of flows that need it whole', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', SMALL_PUMP);
    const [alice] = await Promise.all([
      net.source(hub, 'alice', CUT),
      net.subscriber(hub, 'farm', ['queueShare all']),
    ]);
    const original = alice.file('big', BIG);
    assert.match((await alice.tryPost(original)).stderr, /more than the pump's spoolMax, and no flow there/);
    await Promise.all([net.subscriber(hub, 'bob'), net.subscriber(hub, 'picky', ['reject .*big'])]);
    await alice.post(original);
    const trace = await alice.traced('alice/big', ({ events }) => events.length === 4);
    assert.deepEqual(outcomes(trace), ['201 bob hub', '202 hub hub', '404 picky hub', '413 farm hub']);
  });

  test('its job runs once, on the whole file, and a sender and a shared queue get it whole', async (t) => {
    const net = new Network(t);
    const hub = await net.pump();
    const [runs, sent] = [net.path('runs'), net.folder('sent')];
    const job = `const fs = require('fs'); fs.appendFileSync(${JSON.stringify(runs)}, fs.statSync(process.argv[2]).size + ';')`;
    const courier = net.home('courier');
    const link = await hub.link('courier', 'subscriber');
    courier.config('sender/on', `broker ${link}`, `sendTo file://${sent}`, `directory ${sent}`, CUT);
    const [alice, farm] = await Promise.all([
      net.source(hub, 'alice', CUT),
      net.subscriber(hub, 'farm', ['queueShare all']),
      net.subscriber(hub, 'bob', [`job local ${script(net, 'job.cjs', job)}`, 'accept .*']),
      courier.start('foreground', 'sender/on'),
    ]);
    const original = alice.file('big', BIG);
    await alice.post('--wait', original);
    await assertSame(join(farm.inbox, 'alice/big'), original);
    await assertSame(join(sent, filesIn(sent)[0]), original);
    await alice.post('--wait', original);
    await alice.post('--wait', alice.file('last', 'x'));
    await until(
      'both jobs',
      () => textOf(runs)?.split(';').includes('1') && textOf(runs).includes(`${BIG.length}`),
    );
    assert.equal(textOf(runs).split(';').length, 3);
  });

  test('a key posts it once, and knows when it has changed', async (t) => {
    const net = new Network(t);
    const alice = await net.source(await net.pump(), 'alice', CUT);
    const original = alice.file('big', BIG);
    assert.equal(await alice.post('--id', 'k', original), 'announced 1');
    assert.equal(await alice.post('--id', 'k', alice.file('big', BIG)), 'announced 0, skipped 1');
    overwrite(original, 39 * PART);
    assert.match((await alice.tryPost('--id', 'k', original)).stderr, /has changed since it was posted/);
  });

  test("a pump pulls its segments from the source's own server, or all of it from one with no ranges", async (t) => {
    const net = new Network(t);
    const [hub, web] = await Promise.all([net.pump(), DataServer.start(t)]);
    const [home, bob] = [net.home('ann'), await net.subscriber(hub, 'bob')];
    const link = await hub.link('ann', 'source', '--allow', web.url);
    home.config(
      'post/out',
      `post_broker ${link}`,
      `post_baseUrl ${web.url}`,
      `post_baseDir ${net.folder('www')}`,
      CUT,
    );
    for (const [name, answer] of Object.entries({ ranged: inRanges(BIG), whole: BIG })) {
      web.files.set(name, answer);
      await home.ok('post', '-c', 'post/out', '--wait', write(net.path('www', name), BIG));
      assert.ok(readFileSync(join(bob.inbox, 'ann', name)).equals(BIG));
    }
    assert.equal(web.hits('ranged'), 41);
    assert.deepEqual(readdirSync(join(hub.tree, 'ann')).sort(), ['ranged', 'whole']);
  });

  test('its progress shows in a terminal, in status and in trace', async (t) => {
    const net = new Network(t);
    const hub = await net.pump();
    const { alice, bob, copy } = await ends(net, hub, hub, [`byteRateMax ${2 * PART}`]);
    alice.home.config(
      'post/slow',
      `post_broker ${alice.link}`,
      `post_baseDir ${alice.folder}`,
      CUT,
      `byteRateMax ${20 * PART}`,
    );
    const terminal = write(
      net.path('terminal.cjs'),
      'Object.assign(process.stderr, { isTTY: true, columns: 120 })',
    );
    const env = { NODE_OPTIONS: `--require "${terminal}"` };
    const posting = alice.home.spawn(['post', '-c', 'post/slow', '--wait', alice.file('big', BIG)], { env });
    const bar = String.raw`[█░]{16} +\d+% of 10\S* MiB, [\d.]+ [KM]iB/s, [\d.]+ (s|min) left  `;
    await posting.logged(new RegExp(`${bar}sending big`));
    await posting.logged(new RegExp(`${bar}alice/big at bob@`));
    assert.match(await bob.home.ok('status'), new RegExp(`${bar}receiving alice/big`));
    assert.match(await alice.home.ok('trace', 'alice/big'), new RegExp(`${bar}bob@`));
    const [trace] = await alice.traces('alice/big');
    const [{ user, bytes, size, secondsLeft }] = trace.progress;
    assert.deepEqual([user, size, trace.state], ['bob', BIG.length, 'in-flight']);
    assert.ok(bytes > 0 && bytes < size && secondsLeft > 0 && !existsSync(copy));
    assertHas(trace, '202 hub hub');
    assert.equal(trace.events.length, 1);
  });
});
