import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createHasher } from '../../src/core/disk/hasher.ts';
import { decode, encode } from '../../src/core/message/codec.ts';
import { digestAlgorithm } from '../../src/core/message/identity.ts';
import { strideOf } from '../../src/core/message/segment.ts';
import { closingIdentity } from '../../src/core/segments/checksum.ts';
import { countOf, rangeAt } from '../../src/core/segments/geometry.ts';
import { Streams } from '../../src/core/segments/streams.ts';
import { MIB, noise, SEGMENT } from '../support/large-files.js';

const OUTPUT = { broker: { kind: 'amqp' }, exchanges: ['xpublic'], format: 'v03', topicPrefix: 'v03' };
const HEAD = { pubTime: '20270105T120000.5', baseUrl: 'http://pump/', relPath: 'a/big' };
const identity = { method: 'sha256', value: hash('sha256', '', 'base64') };
const read = (members) => decode({ exchange: '', topic: '', body: JSON.stringify({ ...HEAD, ...members }) });

function segmentOf(file, index) {
  return {
    ...HEAD,
    size: file.size,
    segment: { index, count: countOf(file), ...rangeAt(file, index), identity },
  };
}

test('any segment of a file of up to 8 PiB survives the wire, in a message that stays small', async () => {
  const files = fc.record({
    size: fc.integer({ min: 2 ** 31 + 1, max: Number.MAX_SAFE_INTEGER }),
    segmentSize: fc.integer({ min: SEGMENT, max: 2 ** 30 }),
  });
  const property = fc.property(files, fc.constantFrom(0, 0.3, 1), (file, share) => {
    const message = segmentOf(file, Math.floor(share * (countOf(file) - 1)));
    const wire = encode(message, OUTPUT);
    assert.deepEqual(decode(wire), message);
    assert.equal(strideOf(message), file.segmentSize);
    assert.equal(wire.topic, 'pitcher.segment.v03.a');
    assert.ok(wire.body.length < 300);
  });
  await fc.assert(property, { seed: 1 });
});

test("a segment that does not fit its file is refused, and another program's member is left alone", () => {
  const { size, segment } = segmentOf({ size: 10 * MIB + 1, segmentSize: MIB }, 3);
  const flaws = [
    { offset: segment.offset + 1 },
    { size: 2 * MIB },
    { count: 10 },
    { index: 11, offset: 11 * MIB },
  ];
  for (const flaw of [...flaws, { index: 0, offset: 0, size: 1, count: size }])
    assert.throws(() => read({ size, segment: { ...segment, ...flaw } }), /not a part of a file/);
  const weak = { method: 'md5', value: hash('md5', '', 'base64') };
  assert.throws(() => read({ size, segment: { ...segment, identity: weak } }), /must be sha256/);
  for (const theirs of ['north', 'closed', { index: 1 }])
    assert.deepEqual(read({ segment: theirs }), { ...HEAD, extra: { segment: theirs } });
});

test("a file's checksum is the same from its bytes, however they come, as from its segments", async () => {
  const sizes = fc.oneof(fc.integer({ min: 1, max: 5 * SEGMENT }), fc.constant(3 * SEGMENT));
  const property = fc.property(sizes, fc.integer({ min: 1000, max: 2 * SEGMENT }), (size, step) => {
    const [bytes, file] = [noise(size), { size, segmentSize: SEGMENT }];
    const digests = Array.from({ length: countOf(file) }, (_, index) => ({
      digest: hash('sha256', bytes.subarray(index * SEGMENT, (index + 1) * SEGMENT), 'base64'),
    }));
    const closing = closingIdentity(digests, SEGMENT);
    const hasher = createHasher(digestAlgorithm(closing));
    for (let at = 0; at < size; at += step) hasher.update(bytes.subarray(at, at + step));
    assert.equal(hasher.digest('base64'), closing.value);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

/** The mean number of streams that a simulated link settles on. Rates are in bytes a millisecond. */
async function settledWidth({ delay, perStream, total }) {
  let now = 0;
  const streams = new Streams(() => now);
  const running = new Set();
  const { signal } = new AbortController();
  const next = () =>
    streams
      .run(0, signal, (meter) => {
        meter.answered(delay);
        return new Promise((done) => running.add({ meter, done, left: 1000 + 37 * running.size }));
      })
      .then(next);
  for (let index = 0; index < 16; index++) void next();
  const widths = [];
  for (; now < 120_000; now += 20) {
    await new Promise(setImmediate);
    const bytes = 20 * Math.min(perStream, total / running.size);
    for (const range of running) {
      range.meter.moved(bytes);
      if ((range.left -= bytes) <= 0 && running.delete(range)) range.done();
    }
    if (now > 60_000) widths.push(streams.width);
  }
  return widths.reduce((sum, width) => sum + width) / widths.length;
}

test('streams multiply where each is held back, and are few where the link is full, whatever its delay', async () => {
  for (const delay of [1, 60]) {
    assert.ok((await settledWidth({ delay, perStream: 1, total: 100 })) > 8);
    assert.ok((await settledWidth({ delay, perStream: 100, total: 2 })) < 3);
  }
});
