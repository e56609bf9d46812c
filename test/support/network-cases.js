import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { assertHas, outcomes } from './network.js';
import { textOf, until } from './pitcher.js';
import { startProxy } from './proxy.js';

/** What joined pumps must do on any bus. `open` makes a `Network`. */
export function networkCases(open) {
  test('a file crosses three pumps, by upstream and downstream, and its source sees every place', async (t) => {
    const net = open(t);
    const [first, last] = await Promise.all([net.pump('first'), net.pump('last')]);
    const middle = await net.below('middle', [first], `downstream ${await last.link('middle', 'feeder')}`);
    const [alice, bob, carol] = await Promise.all([
      net.source(first, 'alice'),
      net.subscriber(last, 'bob'),
      net.subscriber(middle, 'carol', [String.raw`reject .*\.raw`]),
    ]);
    const big = 'x'.repeat(3_000_000);
    alice.file('run 1/a.raw', big);
    alice.file('run 1/b.txt');
    assert.match(await alice.post('--wait', alice.folder), /delivered 2 of 2/);
    assert.equal(textOf(join(bob.inbox, 'alice/run 1/a.raw')), big);
    assert.deepEqual(carol.files(), ['alice/run 1/b.txt']);

    const [raw] = await alice.traces('alice/run 1/a.raw');
    assert.equal(raw.state, 'delivered');
    assert.deepEqual(outcomes(raw), [
      '201 bob first>middle>last',
      '202 first first',
      '202 middle first>middle',
      '202 middle first>middle>last',
      '404 carol first>middle',
    ]);
    assert.deepEqual(
      raw.events.filter(({ code }) => code === 202).map(({ node }) => node),
      ['first', 'middle', 'last'],
    );
    const tree = await alice.home.ok('trace', raw.id);
    assert.match(tree, /^└─ first {2}202 accepted {2}\+\d/m);
    assert.match(tree, /^ {6}[│ ] {2}└─ bob@\S+ {2}201 delivered {2}\+\d/m);
  });

  test('in a diamond a file crosses each pump once, and survives the loss of one side', async (t) => {
    const net = open(t);
    const top = await net.pump('top');
    const [left, right] = await Promise.all([net.below('left', [top]), net.below('right', [top])]);
    const bottom = await net.below('bottom', [left, right]);
    const [alice, bob] = await Promise.all([net.source(top, 'alice'), net.subscriber(bottom, 'bob')]);
    await alice.post('--wait', alice.file('one'));
    const codes = outcomes((await alice.traces('alice/one'))[0]).map((line) => line.split(' ', 2).join(' '));
    assert.deepEqual(codes, ['201 bob', '202 bottom', '202 left', '202 right', '202 top', '304 bottom']);

    await left.process.kill();
    await alice.post(alice.file('two'));
    const partial = await alice.traced('alice/two', (trace) =>
      outcomes(trace).includes('201 bob top>right>bottom'),
    );
    assert.deepEqual(
      partial.awaited.map(({ user, lastSeen }) => [user, lastSeen]),
      [['left', 'top']],
    );
    assert.deepEqual(bob.files(), ['alice/one', 'alice/two']);
    await left.restart();
    assertHas(await alice.traced('alice/two', 'delivered'), '304 bottom top>left>bottom');
  });

  test('in a ring a file stops where it has been', async (t) => {
    const net = open(t);
    const one = await net.pump('one');
    const two = await net.below('two', [one]);
    const three = await net.below('three', [two], `downstream ${await one.link('three', 'feeder')}`);
    const [alice, dave, bob] = await Promise.all([
      net.source(one, 'alice'),
      net.source(three, 'dave'),
      net.subscriber(two, 'bob'),
    ]);
    await Promise.all([alice.post('--wait', alice.file('a')), dave.post('--wait', dave.file('d'))]);
    assert.deepEqual(bob.files(), ['alice/a', 'dave/d']);
    assertHas((await alice.traces())[0], '304 three one>two>three>one');
    assertHas((await dave.traces())[0], '304 three three>one>two>three', '201 bob three>one>two');
    assert.equal((await alice.traces()).length, 1);
    assert.equal((await one.home.status('pump')).counts.delivered, 2);
  });

  test('reports wait through a cut link, a killed pump and a source that is away', async (t) => {
    const net = open(t);
    const near = await net.pump('near');
    const proxy = await startProxy(t, near.port);
    const far = await net.pump('far', `upstream ${proxy.via(await near.link('far', 'feeder'))}`);
    const [alice, bob] = await Promise.all([net.source(near, 'alice'), net.subscriber(far, 'bob')]);
    await bob.process.stop();
    await alice.post(alice.file('a'));
    await until('the far pump to have it', () => textOf(join(far.tree, 'alice/a')));
    await alice.traced('alice/a', (trace) => outcomes(trace).includes('202 far near>far'));
    proxy.cut();
    await bob.restart();
    await until('the delivery', async () => (await far.home.status('pump')).pump.readers[0].owed === 0);
    await Promise.all([near.process.kill(), far.process.kill()]);
    proxy.restore();
    await Promise.all([near.restart(), far.restart()]);
    assertHas(await alice.traced('alice/a', 'delivered'), '201 bob near>far');
  });

  test('a deadman timer names where a file was last seen, and a re-post repairs it with no needless bytes', async (t) => {
    const net = open(t);
    const hub = await net.pump('hub', 'deadman 1s', 'spoolMax 1000');
    const [alice, bob, carol] = await Promise.all([
      net.source(hub, 'alice'),
      net.subscriber(hub, 'bob'),
      net.subscriber(hub, 'carol'),
    ]);
    await alice.post('--wait', alice.file('early'));
    await bob.process.kill();
    const waited = await alice.tryPost('--wait', alice.file('a', 'a'.repeat(600)));
    assert.equal(waited.code, 1);
    assert.match(waited.stderr, /bob@\S+ +waiting for it, which has dropped; last seen at hub/);
    const [late] = await alice.traces('--overdue');
    assert.deepEqual([late.relPath, late.state, late.awaited[0].state], ['alice/a', 'overdue', 'dropped']);
    assert.match(await alice.home.ok('trace', '--flows'), /bob@\S+ +at hub +dropped/);

    await alice.traced('alice/a', (trace) => outcomes(trace).includes('201 carol hub'));
    await alice.post(alice.file('b', 'b'.repeat(600)));
    const evicted = await alice.traced('alice/a', 'failed');
    assert.match(evicted.events.find(({ code }) => code === 499).message, /needed its room/);
    await bob.restart();
    await alice.traced('alice/b', 'delivered');
    const before = statSync(join(carol.inbox, 'alice/a')).ino;
    assert.match(await alice.home.ok('repost', '--failed', '--overdue'), /posted [12] of [12] files? again/);
    assertHas(await alice.traced('alice/a', 'delivered'), '304 carol hub');
    assert.equal(textOf(join(bob.inbox, 'alice/a')), 'a'.repeat(600));
    assert.equal(statSync(join(carol.inbox, 'alice/a')).ino, before);
    assert.deepEqual(await alice.traces('--failed', 'alice/a'), []);
  });
}
