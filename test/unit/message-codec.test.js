import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { test } from 'node:test';
import { inspect } from 'node:util';
import * as fc from 'fast-check';
import { Failure } from '../../src/core/errors.ts';
import { decode, encode, fromV03, toV03 } from '../../src/core/message/codec.ts';
import { MAX_MESSAGE_BYTES, MAX_NESTING, MAX_PATH_BYTES } from '../../src/core/message/limits.ts';
import { formatTime } from '../../src/core/message/time.ts';

const PLAIN = { pubTime: '20270105T155059.5', baseUrl: 'http://127.0.0.1/', relPath: 'a/b.txt' };
const SHA512 = { method: 'sha512', value: hash('sha512', 'x', 'base64') };
const V03 = { broker: { kind: 'amqp' }, exchanges: ['xs'], format: 'v03', topicPrefix: 'v03' };
const V02 = { ...V03, format: 'v02' };
const V02_BODY = '20270105155059.5 http://127.0.0.1/ a/b.txt';

const read = (body, contentType, headers) =>
  decode({ exchange: 'xs', topic: 'a.b', body, contentType, headers });
const v03 = (members) => read(JSON.stringify({ ...PLAIN, ...members }), 'application/json');
const v02 = (headers, body = V02_BODY) => read(body, 'text/plain', headers);
const nested = (levels) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
const refuses = (action, message) => assert.throws(action, { policy: 'refuse', code: 417, message });

function wis2(properties, links = [{ rel: 'canonical', href: 'https://127.0.0.1:8/x/a%20b.bufr?k=1' }]) {
  const feature = { id: 'e1', type: 'Feature', version: 'v04', geometry: null, links };
  return read(JSON.stringify({ ...feature, properties: { pubtime: '2027-01-05T15:50:59Z', ...properties } }));
}

test('JSON is read whatever its label, and v02 without one', () => {
  const body = JSON.stringify(PLAIN);
  for (const type of ['application/json; charset=utf-8', 'Application/JSON', 'text/plain', undefined]) {
    assert.deepEqual(read(body, type), PLAIN);
  }
  assert.deepEqual(read(`\uFEFF ${body}`), PLAIN);
  assert.deepEqual(read(`${V02_BODY}\n`), PLAIN);
});

for (const [name, members, expected] of [
  ['integrity', { integrity: SHA512 }, { identity: SHA512 }],
  ['a hex digest', { identity: { method: 'SHA-512', value: hash('sha512', 'x') } }, { identity: SHA512 }],
  [
    'an unpadded digest',
    { identity: { ...SHA512, value: hash('sha512', 'x', 'base64url') } },
    { identity: SHA512 },
  ],
  ['a digest of the name', { identity: { method: 'md5name', value: 'x' } }, {}],
  ['retPath', { retPath: 'c' }, { retrievePath: 'c' }],
  ['a size in a string', { size: '12' }, { size: 12 }],
  ['a numeric mode', { mode: 644 }, { mode: '644' }],
  ['stray parts', { parts: '1,12,1,0,0' }, { size: 12 }],
  ['parts of a block', { parts: 'i,10,3,0,1', identity: SHA512 }, { size: 30 }],
  [
    'counted blocks',
    { blocks: { size: 10, count: 3, remainder: 4 }, size: 10, identity: SHA512 },
    { size: 24 },
  ],
  ['blocks of an unknown total', { blocks: { size: 10, number: 1 }, size: 10 }, {}],
  ['nulls', { size: null, identity: null, mtime: null, fileOp: null, source: null, content: null }, {}],
  ['an ISO time', { mtime: '2027-01-05T10:50:59.25-05:00' }, { mtime: '20270105T155059.25' }],
  ['an unknown content encoding', { content: { encoding: 'zstd', value: '' } }, {}],
  ['an early removal', { integrity: { method: 'remove', value: 'x' } }, { fileOp: { kind: 'remove' } }],
  [
    'an early link',
    { integrity: { method: 'link', value: 'x' }, link: 't' },
    { fileOp: { kind: 'link', target: 't' } },
  ],
  ['a member named link', { link: 't', newname: 'n' }, { extra: { link: 't', newname: 'n' } }],
  [
    'foreign members',
    { id: 7, version: {}, origin: [], route: [1] },
    { extra: { id: 7, version: {}, origin: [], route: [1] } },
  ],
]) {
  test(`v03 reads ${inspect(name)}`, () => assert.deepEqual(v03(members), { ...PLAIN, ...expected }));
}

for (const [members, cause] of [
  [{ pubTime: undefined }, 'pubTime is missing'],
  [{ baseUrl: null }, 'baseUrl is missing'],
  [{ relPath: ['a'] }, 'relPath must be a string, not an array'],
  [{ relPath: '' }, 'relPath is empty'],
  [{ relPath: 'a\0b' }, 'relPath holds a NUL character'],
  [{ rename: 'a\uD800' }, 'rename is not valid Unicode'],
  [{ fileOp: { link: '\0' } }, 'fileOp.link holds a NUL character'],
  [{ fileOp: { rename: 1 } }, 'fileOp.rename must be a string, not a number'],
  [{ fileOp: { chown: '' } }, 'unknown fileOp "chown"'],
  [{ pubTime: '20270230T000000' }, 'pubTime is not a valid time: "20270230T000000"'],
  [{ mtime: 'now\n' }, 'mtime is not a valid time: "now\\n"'],
  [{ size: true }, 'size must be a number, not a boolean'],
  [{ size: -1 }, /size must be a whole number/],
  [{ size: 1.5 }, /size must be a whole number/],
  [{ size: '' }, /size must be a whole number/],
  [{ mode: '9' }, 'mode is not octal: "9"'],
  [{ parts: '1,2' }, /parts is not/],
  [{ blocks: { manifest: { 0: {} } } }, 'the size of a block is missing'],
  [{ identity: 5 }, 'identity must be an object, not a number'],
  [{ identity: { method: 'md5', value: 'AAAA' } }, 'the md5 checksum has 3 bytes instead of 16'],
  [{ identity: { ...SHA512, value: `!${SHA512.value}` } }, /neither base64 nor hex/],
  [{ content: { encoding: 'utf-8' } }, 'content.value is missing'],
]) {
  test(`v03 refuses ${inspect(members, { breakLength: Infinity })}`, () =>
    refuses(() => v03(members), cause));
}

test('bodies of no format are refused', () => {
  refuses(() => read('{"pubTime"', 'application/json'), /not JSON/);
  refuses(() => read('[]', 'application/json'), 'the message must be an object, not an array');
  refuses(() => read(''), /neither JSON nor v02/);
  refuses(() => v02({}, `${V02_BODY} c.txt`), /more than three fields/);
  refuses(() => v02({ sum: 'q,1' }), 'unknown sum "q,1"');
  refuses(() => v02({ sum: 'd,00' }), /md5 checksum/);
});

test('__proto__ is a member like any other', () => {
  const message = read(`{"__proto__":{"size":1},${JSON.stringify(PLAIN).slice(1)}`);
  assert.deepEqual(Object.entries(message.extra), [['__proto__', { size: 1 }]]);
  assert.equal(Object.getPrototypeOf(message.extra), Object.prototype);
  for (const output of [V03, V02]) assert.deepEqual(decode(encode(message, output)), message);
});

test('limits hold at their edge, reading and writing', () => {
  const longest = 'é'.repeat(MAX_PATH_BYTES / 2);
  assert.equal(v03({ relPath: longest }).relPath, longest);
  refuses(() => v03({ relPath: `${longest}x` }), /relPath is longer than the limit of 4096/);
  refuses(() => encode({ ...PLAIN, relPath: `${longest}x` }, V02), /relPath is longer/);

  assert.deepEqual(v03({ deep: nested(MAX_NESTING - 1) }).extra.deep, nested(MAX_NESTING - 1));
  refuses(() => v03({ deep: nested(MAX_NESTING) }), /nested deeper/);
  refuses(() => v02({ deep: nested(100_000) }), /nested deeper/);
  refuses(
    () => read(`{"deep":${'['.repeat(1e5)}${']'.repeat(1e5)},${JSON.stringify(PLAIN).slice(1)}`),
    /nested deeper/,
  );
  refuses(() => encode({ ...PLAIN, extra: { deep: nested(MAX_NESTING) } }, V03), /nested deeper/);

  const pad = 'x'.repeat(MAX_MESSAGE_BYTES - JSON.stringify({ ...PLAIN, pad: '' }).length);
  assert.equal(encode(v03({ pad }), V03).body.length, MAX_MESSAGE_BYTES);
  refuses(() => v03({ pad: `${pad}x` }), /larger than the limit/);
  refuses(() => encode({ ...PLAIN, extra: { pad: `${pad}x` } }, V03), /larger than the limit/);
});

test('the ledger gets back even what is past a limit', () => {
  const message = { ...PLAIN, relPath: 'x'.repeat(MAX_PATH_BYTES + 1) };
  assert.deepEqual(fromV03(toV03(message)), message);
});

test('v02 headers become JSON, less those of the broker', () => {
  const headers = {
    'x-death': [{}],
    CC: ['k'],
    mode: Buffer.from('600'),
    at: { '!': 'timestamp', value: 5 },
    sum: 'z,d',
  };
  assert.deepEqual(v02(headers), {
    ...PLAIN,
    mode: '600',
    identity: { method: 'cod', value: 'md5' },
    extra: { at: 5 },
  });
});

test('a v02 report is marked as one', () => {
  assert.deepEqual(v02({}, `${V02_BODY} 201 host bob 0.5`).extra, { report: { code: 201, message: '' } });
});

test('v02 keeps a space apart from a literal %20, and leads sr3 to both', () => {
  const [space, literal] = ['a b.csv', 'a%20b.csv'].map((relPath) => encode({ ...PLAIN, relPath }, V02));
  assert.equal(space.body, literal.body);
  assert.deepEqual(decode(space), { ...PLAIN, relPath: 'a b.csv' });
  assert.deepEqual(decode(literal), { ...PLAIN, relPath: 'a%20b.csv' });
  assert.deepEqual([space.headers.rename, space.headers.retrievePath], ['a b.csv', 'a%20b.csv']);
  assert.equal(v02({ relPath: 'stale' }).relPath, PLAIN.relPath);
});

test('v02 writes link targets, and rmdir apart from remove', () => {
  assert.equal(encode({ ...PLAIN, fileOp: { kind: 'link', target: 't' } }, V02).headers.link, 't');
  assert.match(encode({ ...PLAIN, fileOp: { kind: 'rmdir' } }, V02).headers.sum, /^r,/);
});

test('v02 refuses what AMQP headers cannot carry', () => {
  for (const extra of [
    { big: 'x'.repeat(65_536) },
    { ['k'.repeat(256)]: 1 },
    { a: [{ '!': 'x' }] },
    { CC: 'k' },
    { link: 't' },
  ]) {
    refuses(() => encode({ ...PLAIN, extra }, V02), /v02 cannot carry/);
  }
});

test('extra never replaces a member, nor brings content or blocks', () => {
  const message = {
    ...PLAIN,
    id: 'ours',
    content: { encoding: 'utf-8', value: 'x' },
    extra: { id: 7, relPath: 'c', blocks: {}, content: {} },
  };
  assert.deepEqual(JSON.parse(encode(message, V03).body), { ...PLAIN, id: 'ours' });
});

test('a split exchange goes by override or path, never by checksum', () => {
  const exchangeOf = (members) =>
    encode({ ...PLAIN, ...members }, { ...V03, exchanges: ['x00', 'x01', 'x02'] }).exchange;
  const identity = { method: 'arbitrary', value: 'AC' };
  assert.equal(exchangeOf({ identity, relPath: 'b' }), 'x02');
  assert.equal(exchangeOf({ identity, extra: { exchangeSplitOverride: '-1' } }), 'x02');
  assert.equal(exchangeOf({ relPath: 'a' }), 'x01');
});

test('topics follow the prefix or post_topic, and are cut between characters', () => {
  assert.equal(
    encode({ ...PLAIN, relPath: '/a/b/c' }, { ...V03, topicPrefix: 'v03.post' }).topic,
    'v03.post.a.b',
  );
  assert.equal(encode(PLAIN, { ...V02, topic: 'fixed' }).topic, 'fixed');
  assert.equal(encode({ ...PLAIN, relPath: `${'🌧'.repeat(100)}/f` }, V03).topic, `v03.${'🌧'.repeat(62)}`);
});

test('WIS2 is read from its data link', () => {
  const integrity = { method: 'sha512', value: hash('sha512', 'x') };
  const content = { encoding: 'utf-8', value: 'x' };
  const links = [
    { rel: 'item', href: 'https://127.0.0.1/other' },
    { rel: 'update', href: 'https://127.0.0.1:8/x/a%20b.bufr?k=1#top' },
  ];
  const message = wis2({ data_id: 'set/1', integrity, content: { ...content, size: 1 } }, links);
  assert.deepEqual(message, {
    id: message.id,
    pubTime: '20270105T155059',
    baseUrl: 'https://127.0.0.1:8/',
    relPath: 'a/b/set/1',
    retrievePath: 'x/a%20b.bufr?k=1',
    identity: SHA512,
    size: 1,
    content,
    extra: { data_id: 'set/1', linkRel: 'update' },
  });
  assert.equal(wis2({}).relPath, 'x/a b.bufr');
  assert.deepEqual(wis2({}, [{ rel: 'deletion', href: 'https://127.0.0.1/f' }]).fileOp, { kind: 'remove' });
  refuses(() => wis2({}, [links[0]]), /no canonical/);
  refuses(() => wis2({}, [{ rel: 'canonical', href: 'f' }]), /not an absolute URL/);
  refuses(() => wis2({ pubtime: undefined }), 'properties.pubtime is missing');
});

const RUNS = { seed: 3, numRuns: 500 };
const path = fc.string({
  unit: fc.constantFrom('a', '/', ' ', '%20', '%23', '%', '#', '+', '?', '*', '.', 'é', '🌧', '\n', '"'),
  minLength: 1,
});
const time = fc.integer({ min: -1e15, max: 4e15 }).map(formatTime);
const word = fc.string({ minLength: 1 });
const record = (members, requiredKeys) => fc.record(members, { requiredKeys, noNullPrototype: true });
const announcement = record(
  {
    pubTime: time,
    baseUrl: path.map((text) => `http://127.0.0.1/${text}`),
    relPath: path,
    identity: fc.oneof(
      fc
        .tuple(fc.constantFrom('md5', 'sha256', 'sha512', 'sha3-256'), word)
        .map(([method, text]) => ({ method, value: hash(method, text, 'base64') })),
      record({
        method: fc.constantFrom('arbitrary', 'random', 'cod'),
        value: fc.oneof(word, fc.constant('md5')),
      }),
    ),
    size: fc.maxSafeNat(),
    mtime: time,
    atime: time,
    mode: fc.nat(0o7777).map((mode) => mode.toString(8)),
    fileOp: fc.oneof(
      record({ kind: fc.constantFrom('remove', 'mkdir', 'rmdir') }),
      record({ kind: fc.constantFrom('link', 'hlink'), target: path }),
      record({ kind: fc.constant('rename'), from: path, directory: fc.boolean() }),
    ),
    rename: path.map((text) => `to/${text}`),
    retrievePath: path.map((text) => `from/${text}`),
    source: word,
    id: word,
    version: word,
    origin: word,
    route: fc.array(word),
    extra: record({ colour: word, scope: record({ to: fc.array(word), ttl: fc.integer() }) }),
  },
  ['pubTime', 'baseUrl', 'relPath'],
);

test('any announcement survives either format and the ledger', async () => {
  const property = fc.property(announcement, word, (message, value) => {
    for (const output of [V03, V02]) {
      const wire = encode(message, output);
      assert.ok(Buffer.byteLength(wire.topic) <= 255);
      assert.deepEqual(decode(wire), message);
    }
    const inline = { ...message, content: { encoding: 'utf-8', value } };
    assert.deepEqual(fromV03(toV03(inline)), inline);
  });
  await fc.assert(property, RUNS);
});

test('any value in any member is refused with a cause, or can be stored and sent on', async () => {
  const names = [
    'pubTime',
    'relPath',
    'identity',
    'integrity',
    'size',
    'parts',
    'blocks',
    'mtime',
    'mode',
    'fileOp',
    'content',
    'rename',
    'retPath',
    'source',
    'id',
    'route',
    'sum',
    'link',
    'oldname',
    'exchangeSplitOverride',
  ];
  const property = fc.property(
    fc.constantFrom(...names),
    fc.jsonValue(),
    fc.constantFrom(v03, v02, wis2),
    (name, value, reader) => {
      try {
        const message = reader({ [name]: value });
        assert.equal(toV03(fromV03(toV03(message))), toV03(message));
        for (const output of [V03, V02]) decode(encode(message, { ...output, exchanges: ['x00', 'x01'] }));
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        assert.equal(error.code, 417);
      }
    },
  );
  await fc.assert(property, { ...RUNS, numRuns: 3000 });
});
