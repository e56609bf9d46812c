import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { digestAlgorithm, idOf, inlineBytes, versionOf } from '../../src/core/message/identity.ts';

const MESSAGE = {
  pubTime: '20270105T155059',
  baseUrl: 'http://127.0.0.1/',
  relPath: 'a',
  mtime: '20270105T000000',
};
const LATER = '20270106T000000';
const OTHER_FILES = [
  { source: 'bob' },
  { relPath: 'b' },
  { size: 0 },
  { identity: { method: 'random', value: '1' } },
];

function distinct(name, changes) {
  return new Set([{}, ...changes].map((change) => name({ ...MESSAGE, ...change }))).size;
}

test('only digests of content have an algorithm', () => {
  for (const method of ['sha512', 'sha256', 'md5', 'sha3-384'])
    assert.equal(digestAlgorithm({ method, value: '' }), method);
  for (const method of ['cod', 'random', 'constructor'])
    assert.equal(digestAlgorithm({ method, value: 'md5' }), undefined);
  assert.equal(digestAlgorithm(undefined), undefined);
});

test('an id names one posting, from any relay', () => {
  assert.equal(idOf({ ...MESSAGE, id: 'given' }), 'given');
  assert.equal(distinct(idOf, [{ baseUrl: 'http://127.0.0.1:2/' }, { route: ['p'] }]), 1);
  const operations = [{ kind: 'remove' }, { kind: 'link', target: 'x' }, { kind: 'link', target: 'y' }];
  const changes = [...OTHER_FILES, { pubTime: LATER }, ...operations.map((fileOp) => ({ fileOp }))];
  assert.equal(distinct(idOf, changes), changes.length + 1);
});

test('a version survives a re-post, if the message has an mtime', () => {
  assert.equal(versionOf({ ...MESSAGE, version: 'given' }), 'given');
  assert.equal(distinct(versionOf, [{ pubTime: LATER }]), 1);
  const changes = [
    ...OTHER_FILES,
    { mtime: LATER },
    { mtime: undefined },
    { mtime: undefined, pubTime: '20270107T000000' },
  ];
  assert.equal(distinct(versionOf, changes), changes.length + 1);
});

test('inline content is unpacked, within its limit', () => {
  const gzip = (bytes) => ({ encoding: 'gzip', value: gzipSync(bytes).toString('base64') });
  assert.deepEqual(inlineBytes({ encoding: 'iso-8859-1', value: 'é' }, 1), Buffer.of(0xe9));
  assert.deepEqual(inlineBytes(gzip('abc'), 3), Buffer.from('abc'));
  assert.equal(inlineBytes(gzip(''), 0).length, 0);
  assert.throws(() => inlineBytes({ encoding: 'utf-8', value: 'é' }, 1), {
    code: 417,
    message: /larger than 1 /,
  });
  assert.throws(() => inlineBytes(gzip(Buffer.alloc(1e6)), 100), { code: 417, message: /larger than 100 / });
  assert.throws(() => inlineBytes({ encoding: 'gzip', value: 'AAAA' }, 100), {
    code: 417,
    message: /cannot be unpacked/,
  });
});
