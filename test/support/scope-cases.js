import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { outcomes } from './network.js';
import { filesIn, textOf, until } from './pitcher.js';

/** What `to` and `readers` promise across pumps, on any bus. `open` makes a `Network`. */
export function scopeCases(open) {
  test('to and readers hold at every pump, by upstream and downstream', async (t) => {
    const net = open(t);
    const [first, last] = await Promise.all([net.pump('first'), net.pump('last')]);
    const toMiddle = await first.link('middle', 'feeder', '--reaches', 'middle,Last');
    const toLast = await last.link('middle', 'feeder');
    const [middle, aside] = await Promise.all([
      net.pump('middle', `upstream ${toMiddle}`, `downstream ${toLast}`),
      net.below('aside', [first]),
    ]);
    const [alice, near, between, bob, bobby] = await Promise.all([
      net.source(first, 'alice', 'segmentSize 256KiB'),
      net.subscriber(first, 'near'),
      net.subscriber(middle, 'between'),
      net.subscriber(last, 'bob'),
      net.subscriber(last, 'bobby'),
    ]);
    const large = randomBytes(3_000_000);
    await Promise.all([
      alice.post('--wait', '--to', 'last', alice.file('to last')),
      alice.post('--wait', '--to', 'first', '--to', 'middle', alice.file('to two')),
      alice.post('--wait', '--readers', 'Bob@last', alice.file('for bob'), alice.file('large', large)),
      alice.post('--wait', '--readers', 'near', alice.file('for near')),
      alice.post('--wait', alice.file('open')),
    ]);
    const named = (...names) => names.map((name) => `alice/${name}`);
    assert.deepEqual(near.files(), named('for near', 'open', 'to two'));
    assert.deepEqual(between.files(), named('open', 'to two'));
    assert.deepEqual(bob.files(), named('for bob', 'large', 'open', 'to last'));
    assert.deepEqual(bobby.files(), named('open', 'to last'));
    assert.ok(readFileSync(join(bob.inbox, 'alice/large')).equals(large));
    assert.deepEqual(
      [first, middle, last, aside].map(({ tree }) => filesIn(tree)),
      [named('open', 'to two'), named('open', 'to two'), named('open', 'to last'), named('open')],
    );
    assert.deepEqual(filesIn(join(aside.home.dir, 'state/private')), []);
    assert.deepEqual(outcomes((await alice.traces('alice/for bob'))[0]), [
      '201 bob first>middle>last',
      '202 first first',
      '202 middle first>middle',
      '202 middle first>middle>last',
    ]);
  });

  test('a path posted again follows its new scope, and a re-post keeps the old one', async (t) => {
    const net = open(t);
    const hub = await net.pump();
    const [alice, bob, carol] = await Promise.all([
      net.source(hub, 'alice'),
      net.subscriber(hub, 'bob'),
      net.subscriber(hub, 'carol'),
    ]);
    await alice.post('--wait', alice.file('oops'));
    await alice.post('--wait', '--readers', 'bob@hub', alice.file('oops'));
    assert.deepEqual(filesIn(hub.tree), []);

    await bob.process.stop();
    alice.home.config('post/hasty', 'include out.conf', 'deadman 1s');
    await alice.home.ok(
      'post',
      '-c',
      'post/hasty',
      '--readers',
      'bob@hub',
      alice.file('shared'),
      alice.file('late'),
    );
    await alice.post('--wait', '--readers', 'carol@hub', alice.file('shared'), alice.file('oops', 'second'));
    await alice.traced('alice/late', 'overdue');
    await alice.home.ok('repost', '--overdue', 'alice/late');
    await bob.restart();
    await alice.traced('alice/late', 'delivered');
    await until('the copy that waited for bob', () => textOf(join(bob.inbox, 'alice/shared')));
    assert.equal(textOf(join(bob.inbox, 'alice/oops')), 'oops');
    assert.deepEqual(carol.files(), ['alice/oops', 'alice/shared']);
    assert.deepEqual(filesIn(hub.tree), []);
    assert.equal(
      filesIn(join(hub.home.dir, 'state/private')).filter((path) => path.endsWith('oops')).length,
      1,
    );
  });
}
