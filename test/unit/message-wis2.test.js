import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { canCarry, decode, encode, fromV03, toV03 } from '../../src/core/message/codec.ts';

const TOPIC = 'origin/a/wis2/xx-test/data/core/weather';
const WIS = { broker: { kind: 'mqtt' }, exchanges: ['xs'], format: 'wis', topicPrefix: 'v03', topic: TOPIC };
const FILE = {
  pubTime: '20270105T155100.331155',
  baseUrl: 'https://127.0.0.1/data',
  relPath: 'radar/site 1/#2.h5',
  identity: { method: 'sha512', value: hash('sha512', 'x', 'base64') },
  size: 1,
};
const written = (members) => JSON.parse(encode({ ...FILE, ...members }, WIS).body);

test('a file becomes a notification, with the same id each time that it is sent', () => {
  const { id, ...feature } = written({ extra: { metadata_id: 'urn:x', cache: 'False' } });
  assert.deepEqual(feature, {
    conformsTo: ['http://wis.wmo.int/spec/wnm/1/conf/core'],
    type: 'Feature',
    geometry: null,
    properties: {
      pubtime: '2027-01-05T15:51:00.331155Z',
      data_id: 'radar/site 1/#2.h5',
      metadata_id: 'urn:x',
      datetime: null,
      integrity: FILE.identity,
      cache: false,
    },
    links: [{ href: 'https://127.0.0.1/data/radar/site%201/%232.h5', rel: 'canonical', length: 1 }],
  });
  assert.match(id, /^[\da-f]{8}-[\da-f]{4}-5[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  assert.equal(written().id, id);
  assert.notEqual(written({ baseUrl: 'https://127.0.0.1/copy' }).id, id);
});

test('a removal is a deletion, and folders and symbolic links are left out', () => {
  assert.equal(written({ fileOp: { kind: 'remove' } }).links[0].rel, 'deletion');
  for (const kind of ['mkdir', 'rmdir', 'link'])
    assert.equal(canCarry(WIS, { ...FILE, fileOp: { kind } }), false);
});

test('what the standard does not allow is refused by name', () => {
  for (const [extra, message] of [
    [{ geometry: '{"type":"Point","coordinates":[1]}' }, /geometry must be/],
    [{ geometry: 'Ottawa' }, /geometry is not JSON/],
    [{ datetime: 'noon' }, /datetime is not a valid time/],
    [{ cache: 1 }, /cache must be/],
    [{ metadata_id: 7 }, /metadata_id must be/],
    [{ note: 'é'.repeat(4096) }, /8192 bytes/],
  ])
    assert.throws(() => written({ extra }), { code: 417, message });
});

test('a notification keeps its topic and meaning through a relay and its ledger', () => {
  const text = fc
    .string({ unit: 'grapheme', minLength: 1, maxLength: 20 })
    .filter((each) => !/^\/|\/$/.test(each));
  const extras = fc.record(
    {
      data_id: text,
      linkRel: fc.constant('update'),
      geometry: fc.constant({ type: 'Point', coordinates: [6.1, 46.2] }),
      start_datetime: fc.constant('2027-01-05T00:00:00Z'),
      end_datetime: fc.constant('2027-01-05T06:00:00Z'),
    },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(text, extras, (relPath, extra) => {
      const first = encode({ ...FILE, relPath, extra }, WIS);
      const second = encode(fromV03(toV03(decode(first))), { ...WIS, topic: undefined });
      assert.equal(second.topic, TOPIC);
      assert.deepEqual({ ...JSON.parse(second.body), id: '' }, { ...JSON.parse(first.body), id: '' });
    }),
    { seed: 8 },
  );
});

test('copies from other caches have one id, and an update has another', () => {
  const idOf = (members, topic) => decode(encode({ ...FILE, ...members }, { ...WIS, topic })).id;
  const original = idOf({}, TOPIC);
  assert.equal(
    idOf({ baseUrl: 'https://localhost/', size: undefined }, TOPIC.replace('origin', 'cache')),
    original,
  );
  assert.notEqual(idOf({ extra: { linkRel: 'update' } }, TOPIC), original);
});
