import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { decode, encode, fromV03, toV03 } from '../../src/core/message/codec.ts';
import { digestAlgorithm, inlineBytes } from '../../src/core/message/identity.ts';

const FIXTURES = join(import.meta.dirname, '../fixtures/wire');

const V03_OPERATIONS = {
  rename: ({ rename }) => ({ kind: 'rename', from: rename, directory: false }),
  link: ({ link }) => ({ kind: 'link', target: link }),
  directory: () => ({ kind: 'mkdir' }),
  'remove,directory': () => ({ kind: 'rmdir' }),
  remove: () => ({ kind: 'remove' }),
};
const V02_OPERATIONS = { m: { kind: 'mkdir' }, R: { kind: 'remove' } };

function present(members) {
  return Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined));
}

function withExtra(members, extra) {
  return present({ ...members, extra: Object.keys(extra).length > 0 ? extra : undefined });
}

function expectedV03({ body }) {
  const {
    pubTime,
    baseUrl,
    relPath,
    source,
    mode,
    mtime,
    atime,
    content,
    rename,
    retrievePath,
    id,
    route,
    ...rest
  } = JSON.parse(body);
  const { blocks, size, identity, fileOp, ...extra } = rest;
  const expected = {
    pubTime,
    baseUrl,
    relPath,
    source,
    mode,
    mtime,
    atime,
    content,
    rename,
    retrievePath,
    id,
    route,
    size,
  };
  if (fileOp) expected.fileOp = V03_OPERATIONS[Object.keys(fileOp).join()](fileOp);
  if (blocks?.method === 'inplace') expected.size = relPath === 'big/f.bin' ? 3_146_228 : 10_000;
  if (identity === 'cod,sha512') expected.identity = { method: 'cod', value: 'sha512' };
  else if (!blocks && identity?.value) expected.identity = identity;
  return withExtra(expected, extra);
}

function expectedV02({ body, properties, file }) {
  const { source, mode, mtime, atime, rename, parts, sum, oldname, ...extra } = properties.headers;
  const withT = (time) => time?.replace(/^\d{8}/, '$&T');
  const [time, baseUrl, path] = body.split(' ');
  // sr3's escapes lose the difference between a space and the literal %20 in this one name.
  const relPath =
    path === 'names/50%/100%25%20x%20y.txt' ? 'names/50%/100%25 x y.txt' : (file?.relPath ?? path);
  const expected = {
    pubTime: withT(time),
    baseUrl,
    relPath,
    source,
    mode,
    mtime: withT(mtime),
    atime: withT(atime),
    rename,
  };
  const [letter, value] = sum.split(',');
  expected.fileOp = oldname ? { kind: 'rename', from: oldname, directory: false } : V02_OPERATIONS[letter];
  if (parts?.startsWith('i'))
    return withExtra({ ...expected, size: parts.endsWith(',2') ? 10_000 : undefined }, extra);
  expected.size = parts && Number(parts.split(',')[1]);
  const digest = Buffer.from(value, 'hex').toString('base64');
  expected.identity = {
    s: { method: 'sha512', value: digest },
    d: { method: 'md5', value: digest },
    0: { method: 'random', value },
  }[letter];
  return withExtra(expected, extra);
}

function expectedWis2({ body }) {
  return {
    pubTime: JSON.parse(body).properties.pubtime.replaceAll(/[-:Z]/g, ''),
    baseUrl: 'http://127.0.0.1:22080/',
    relPath: 'id/sha512.txt',
    retrievePath: '/id/sha512.txt',
    size: 16,
    source: 'alice',
    extra: { contentType: 'text/plain' },
  };
}

const EXPECTED = {
  'application/json': expectedV03,
  'text/plain': expectedV02,
  'application/geo+json': expectedWis2,
};

function checkAgainstFile(message, { case: name, file }) {
  const bytes = Buffer.from(file.base64, 'base64');
  if (message.size !== undefined) assert.equal(message.size === bytes.length, !name.endsWith('bad-size'));
  if (message.content) assert.deepEqual(inlineBytes(message.content, bytes.length), bytes);
  const algorithm = digestAlgorithm(message.identity);
  if (algorithm) {
    assert.equal(hash(algorithm, bytes, 'base64') === message.identity.value, !name.endsWith('bad-checksum'));
  }
}

function checkWrittenAsSr3Does(message, { exchange, topic, properties, body }) {
  const format = properties.contentType === 'text/plain' ? 'v02' : 'v03';
  const wire = encode(message, {
    broker: { kind: 'amqp' },
    exchanges: [exchange],
    format,
    topicPrefix: 'v03',
  });
  assert.equal(wire.topic, topic);
  assert.equal(wire.contentType, properties.contentType);
  assert.deepEqual(decode(wire), present({ ...message, content: undefined }));
  if (format === 'v03' || properties.headers.parts?.startsWith('i')) return;
  assert.equal(wire.body, body);
  for (const [name, value] of Object.entries(properties.headers))
    assert.equal(wire.headers[name], value, name);
}

for (const name of readdirSync(FIXTURES)) {
  for (const [index, line] of readFileSync(join(FIXTURES, name), 'utf8').trim().split('\n').entries()) {
    const captured = JSON.parse(line);
    const { exchange, topic, body, properties } = captured;
    const wire = { exchange, topic, body, contentType: properties.contentType, headers: properties.headers };

    test(`${name}:${index + 1} ${captured.case}`, () => {
      if (captured.case === 'v02-event-symlink') {
        assert.throws(() => decode(wire), { code: 417, message: /link without its target/ });
        return;
      }
      const message = decode(wire);
      assert.deepEqual(message, EXPECTED[wire.contentType](captured));
      assert.deepEqual(fromV03(toV03(message)), message);
      if (captured.file) checkAgainstFile(message, captured);
      if (name.startsWith('amqp')) checkWrittenAsSr3Does(message, captured);
      if (name.startsWith('mqtt')) {
        const topicPrefix = wire.contentType === 'text/plain' ? 'v02/post' : 'v03';
        const output = { broker: { kind: 'mqtt' }, exchanges: [exchange], format: 'v03', topicPrefix };
        assert.equal(encode(message, output).topic, topic);
      }
    });
  }
}
