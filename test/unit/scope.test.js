import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseNeighbour } from '../../src/core/config/neighbour-line.ts';
import { withScope } from '../../src/core/config/scope-options.ts';
import { onward } from '../../src/core/flow/onward.ts';
import { unmoved } from '../../src/core/flow/pipeline.ts';
import { scopeOf } from '../../src/core/message/scope.ts';
import { flowConfigFromSettings } from '../../src/core/config/load.ts';

const LINK = ['post_broker', 'pitcher://alice:secret@127.0.0.1:1/'];
const load = (...settings) =>
  flowConfigFromSettings('post', 'x', settings, { configDir: import.meta.dirname });

function scopeSent({ options }, extra) {
  const message = { pubTime: '20270101T000000', baseUrl: 'upload:', relPath: 'a', extra };
  return scopeOf(onward({ message, exchange: '' }, unmoved(message), undefined, options))?.key;
}

test('a scope is the same however its names are typed', () => {
  for (const lines of [
    [['readers', 'Bob@East,', 'carol@west']],
    [
      ['readers', 'carol@west'],
      ['readers', 'bob@east,bob@east'],
    ],
  ])
    assert.equal(scopeSent(load(LINK, ...lines)), ';bob@east,carol@west');
  assert.equal(scopeOf({ extra: { readers: ['Carol@west', 'bob@east'] } }).key, ';bob@east,carol@west');
  for (const to_clusters of ['ALL', '', null]) assert.equal(scopeOf({ extra: { to_clusters } }), undefined);
});

test("a flag replaces the config's line, and no header or config widens a scope", () => {
  const config = load(LINK, ['to', 'east'], ['to_clusters', 'ALL'], ['header', 'readers=mal']);
  assert.equal(scopeSent(withScope(config, { to: 'west', readers: 'bob' })), 'west;bob');
  assert.equal(
    scopeSent(load(LINK, ['readers', 'carol'], ['to', 'east']), { readers: 'bob', to_clusters: 'west' }),
    'west;bob',
  );
  assert.equal(scopeSent(load(LINK, ['to_clusters', 'ALL']), { to_clusters: 'west', repost: true }), 'west;');
});

test('a scope that could not be kept, or makes no sense, is an error', () => {
  const amqp = [
    ['post_broker', 'amqp://a:b@127.0.0.1:1/'],
    ['post_baseUrl', 'http://127.0.0.1:1/'],
  ];
  assert.throws(() => load(...amqp, ['readers', 'bob@east']), /readers needs .* pitcher:\/\/ link/);
  assert.throws(() => withScope(load(...amqp), { to: 'east' }), /to needs .* pitcher:\/\/ link/);
  assert.deepEqual(load(...amqp, ['to', 'ALL']).options.to, []);
  assert.throws(() => load(LINK, ['to', 'east'], ['readers', 'bob@west']), /bob@west, but to leaves out/);
  for (const readers of [
    '',
    ',',
    'bob@',
    'bob@east;carol',
    Array.from({ length: 1001 }, (_, n) => `u${n}`).join(),
  ])
    assert.throws(() => withScope(load(LINK), { readers }), /--readers (needs|takes)/);
});

test('settings may follow the link of a neighbour', () => {
  const { link, settings } = parseNeighbour(
    'downstream',
    'pitcher://a:b@host/?tls=1 Reaches = x, y byteRateMax=1 MiB',
  );
  assert.deepEqual(
    [link, settings.reaches, settings.byteRateMax],
    ['pitcher://a:b@host/?tls=1', ['x', 'y'], 2 ** 20],
  );
  assert.throws(() => parseNeighbour('upstream', 'pitcher://a:b@host/ reaches=x'), /not reaches/);
  assert.throws(() => parseNeighbour('upstream', 'pitcher://a:b@host/ qouta=1'), /did you mean "quota"/);
});
