import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { DataServer, describing } from '../support/data-server.js';
import { LinkClient } from '../support/link-client.js';
import { Network } from '../support/network.js';
import { filesIn, textOf, until, write } from '../support/pitcher.js';

const messageOf = ({ events }, wanted) => events.find(({ code }) => code === wanted)?.message;

/** Fails a file that holds VIRUS, and is out of order while the file `down` exists. */
function scanLine(net) {
  const script = write(
    net.path('my scanner.mjs'),
    `import { existsSync, readFileSync } from 'node:fs';
     const [down, file] = process.argv.slice(2);
     if (existsSync(down)) process.exit(2);
     if (readFileSync(file).includes('VIRUS')) { console.log(file + ': found'); process.exitCode = 1; }`,
  );
  return `scan "${process.execPath}" "${script}" "${net.path('down')}"`;
}

describe('what a pump takes from a source', { concurrency: 2 }, () => {
  test('a file over a size limit is refused before its bytes move, at any pump', async (t) => {
    const net = new Network(t);
    const [hub, data] = await Promise.all([net.pump('hub', 'sourceFileSizeMax 1k'), DataServer.start(t)]);
    const [alice, puller, feeder] = await Promise.all([
      net.source(hub, 'alice'),
      hub.link('puller', 'source', '--allow', data.url),
      hub.link('far', 'feeder'),
    ]);
    const far = await net.pump('far', `upstream ${feeder} fileSizeMax=2k`);
    assert.equal((await alice.tryPost('--wait', alice.file('a', 'a'.repeat(1001)), alice.file('b'))).code, 1);
    assert.match(
      messageOf(await alice.traced('alice/a', 'failed'), 413),
      /1001 bytes .* fileSizeMax of alice at hub, 1000/,
    );

    const client = new LinkClient(t, hub, puller);
    const offer = async (members) =>
      (await client.offer('p', 'p'.repeat(2000), { baseUrl: data.url, ...members }, 'pull')).code;
    assert.deepEqual([await offer(), await offer({ size: undefined })], [413, 403]);
    assert.equal((await client.offer('liar', 'x'.repeat(2000), { size: 5 })).code, 422);
    assert.equal(data.requests.length, 0);

    await hub.home.ok('user', 'set', 'alice', '--file-size-max', 'none');
    assert.match(await hub.home.ok('user', 'list'), /^alice +source +fileSizeMax=none$/m);
    await alice.post(alice.file('c', 'c'.repeat(2001)));
    assert.match(
      messageOf(await alice.traced('alice/c', 'failed'), 413),
      /fileSizeMax of the pump at \S+ at far/,
    );
    assert.deepEqual([filesIn(hub.tree), filesIn(far.tree)], [['alice/b', 'alice/c'], ['alice/b']]);
  });

  test('a full quota holds its source, says why, delays no other, and clears by itself', async (t) => {
    const net = new Network(t);
    const [hub, data] = await Promise.all([net.pump(), DataServer.start(t)]);
    const [alice, carol, bob, puller] = await Promise.all([
      net.source(hub, 'alice'),
      net.source(hub, 'carol'),
      net.subscriber(hub, 'bob'),
      hub.link('puller', 'source', '--quota', '10', '--allow', data.url),
    ]);
    await hub.home.ok('user', 'set', 'alice', '--quota', '1000');
    // It is owed these two sources' files, and takes none.
    const slow = new LinkClient(t, hub, await hub.link('slow', 'subscriber'));
    const buses = await Promise.all(
      ['alice', 'puller'].map((name) => slow.subscribe({ queue: name, pattern: `v03.${name}.#` })),
    );
    assert.ok(buses.every(({ isRefused }) => !isRefused));
    await alice.post(alice.file('first', 'a'.repeat(600)));
    const posting = alice.home.spawn(['post', '-c', 'post/out', alice.file('second', 'b'.repeat(600))]);
    await posting.logged(/held: .*quota of alice/);
    const held = await alice.traced('alice/second', (trace) => messageOf(trace, 507));
    assert.match(messageOf(held, 507), /held: the quota of alice at hub, 1000 bytes, is full/);
    assert.equal(held.state, 'in-flight');

    // More held pulls than any one window of work holds.
    const client = new LinkClient(t, hub, puller);
    for (let start = 0; start < 1100; start += 50) {
      const names = Array.from({ length: 50 }, (_, index) => `p${start + index}`);
      for (const name of names) data.files.set(name, 'ten bytes.');
      await Promise.all(names.map((name) => client.offer(name, 'ten bytes.', { baseUrl: data.url }, 'pull')));
    }
    await hub.home.ok('user', 'allow', 'carol', data.url);
    data.files.set('pulled', 'pulled');
    await new LinkClient(t, hub, carol.link).offer('pulled', 'pulled', { baseUrl: data.url }, 'pull');
    await carol.post('--wait', carol.file('c', 'c'.repeat(5000)));
    await until("carol's pull", () => textOf(join(bob.inbox, 'carol/pulled')));
    assert.equal(filesIn(join(hub.tree, 'puller')).length, 1);
    assert.equal(textOf(join(hub.tree, 'alice/second')), undefined);

    await hub.home.ok('user', 'remove', 'slow');
    await posting.exited;
    await alice.post(alice.file('third'));
    await until('the held file', () => textOf(join(bob.inbox, 'alice/second')));
    assert.deepEqual(filesIn(join(hub.tree, 'carol')), ['c', 'pulled']);
    assert.equal(textOf(join(hub.tree, 'alice/first')), undefined);
    await hub.process.kill();
    await hub.home.ok('user', 'set', 'puller', '--quota', 'none');
    await hub.restart();
    await until('the held pulls', () => filesIn(join(bob.inbox, 'puller')).length >= 1099);
  });

  test('a slow source holds up no other', async (t) => {
    const net = new Network(t);
    const [hub, data] = await Promise.all([net.pump(), DataServer.start(t)]);
    const [carol, link] = await Promise.all([
      net.source(hub, 'carol'),
      hub.link('alice', 'source', '--byte-rate-max', '100', '--allow', data.url),
    ]);
    const alice = new LinkClient(t, hub, link);
    const bytes = 'x'.repeat(200_000);
    data.files.set('pulled', bytes);
    await alice.offer('pulled', bytes, { baseUrl: data.url }, 'pull');
    const uploading = alice.offer('sent', bytes.slice(0, 100_000));
    await carol.post('--wait', carol.file('c', bytes));
    assert.deepEqual(
      filesIn(hub.tree).filter((path) => !path.includes('/.')),
      ['carol/c'],
    );
    await hub.home.ok('user', 'set', 'alice', '--byte-rate-max', 'default');
    assert.equal((await uploading).code, 201);
    await until('the pull', () => textOf(join(hub.tree, 'alice/pulled')) === bytes);
  });

  test('a pull follows a redirect only to an allowed URL, and the source is told', async (t) => {
    const net = new Network(t);
    const [hub, data, other] = await Promise.all([net.pump(), DataServer.start(t), DataServer.start(t)]);
    const alice = await net.source(hub, 'alice', `post_baseUrl ${data.url}ok/`);
    await hub.home.ok('user', 'allow', 'alice', `${data.url}ok`);
    const targets = {
      inside: '/ok/real',
      sibling: '/okay/real',
      above: '/ok/../real',
      encoded: '/ok/..%2freal',
      away: `${other.url}ok/real`,
    };
    for (const [name, location] of Object.entries(targets)) {
      data.files.set(`ok/${name}`, (response) => response.writeHead(302, { location }).end());
      alice.file(name, 'real');
    }
    for (const path of ['ok/real', 'okay/real', 'real'])
      for (const server of [data, other]) server.files.set(path, 'real');
    assert.equal((await alice.tryPost('--wait', alice.folder)).code, 1);
    assert.deepEqual(filesIn(hub.tree), ['alice/inside']);
    for (const trace of await alice.traces('--failed')) assert.match(messageOf(trace, 403), /is not allowed/);
    assert.equal((await alice.traces('--failed')).length, 4);
    assert.deepEqual([other.requests, data.requests.filter(({ url }) => !/^\/ok\/\w+$/.test(url))], [[], []]);
  });

  test('nothing is passed on until it has passed the scan, and what fails is quarantined', async (t) => {
    const net = new Network(t);
    const hub = await net.pump('hub', scanLine(net));
    const [alice, bob] = await Promise.all([
      net.source(hub, 'alice', 'segmentSize 256KiB'),
      net.subscriber(hub, 'bob'),
    ]);
    const contents = { small: Buffer.from('x'), medium: randomBytes(300_000), large: randomBytes(2_000_000) };
    for (const [name, bytes] of Object.entries(contents)) {
      alice.file(`good/$(${name})`, bytes);
      alice.file(`bad/${name}`, Buffer.concat([bytes, Buffer.from('VIRUS')]));
    }
    assert.equal((await alice.tryPost('--wait', alice.folder)).code, 1);
    const good = ['alice/good/$(large)', 'alice/good/$(medium)', 'alice/good/$(small)'];
    assert.deepEqual([bob.files(), filesIn(hub.tree)], [good, good]);
    for (const name of Object.keys(contents))
      assert.match(
        messageOf(await alice.traced(`alice/bad/${name}`, 'failed'), 403),
        new RegExp(`failed the scan at hub.*: bad/${name}: found`),
      );
    const quarantine = join(hub.home.dir, 'state/quarantine');
    const kept = filesIn(quarantine).filter((name) => !name.endsWith('.json'));
    assert.deepEqual(
      kept.map((name) => readFileSync(join(quarantine, name)).length).sort((a, b) => a - b),
      [6, 300_005, 2_000_005],
    );
    const inline = { ...describing('VIRUS'), content: { encoding: 'utf-8', value: 'VIRUS' } };
    assert.equal((await new LinkClient(t, hub, alice.link).offer('inline', 'VIRUS', inline)).code, 403);

    write(net.path('down'), '');
    const posting = alice.home.spawn(['post', '-c', 'post/out', alice.file('waits')]);
    await posting.logged(/could not scan/);
    assert.match(
      messageOf(await alice.traced('alice/waits', (trace) => messageOf(trace, 507)), 507),
      /could not scan/,
    );
    assert.deepEqual(bob.files(), good);
    rmSync(net.path('down'));
    await posting.exited;
    await alice.post(alice.file('next'));
    await alice.traced('alice/waits', 'delivered');
  });
});
