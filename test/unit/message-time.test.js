import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { formatTime, normaliseTime, parseTime, timeOrder } from '../../src/core/message/time.ts';

test('times are normalised, and valid ones keep their text', () => {
  for (const [text, expected] of [
    ['20270105T155105.000887715816', '20270105T155105.000887715816'],
    ['20280229T000000', '20280229T000000'],
    ['20270105155105.50', '20270105T155105.50'],
    ['20270105T155105.', '20270105T155105'],
    ['20270105T155105.80135803e-05', '20270105T155105.000008014'],
    ['20270105T155105e-05', '20270105T155105'],
    ['2027-01-05 15:51:05.123456789Z', '20270105T155105.123456789'],
    ['2027-01-01T01:00:00+05:30', '20261231T193000'],
    ['2016-12-31T23:59:60Z', '20161231T235959.999999999'],
  ]) {
    assert.equal(normaliseTime(text), expected);
  }
});

test('what is not on the calendar is refused', () => {
  for (const text of [
    '',
    '20270105',
    '21000229T000000',
    '20271301T000000',
    '20270100T000000',
    '20270105T240000',
    '00000101T000000',
    '20270105T155105.5x',
  ]) {
    assert.throws(() => parseTime(text), { code: 417, message: /not a valid time/ }, text);
  }
});

test('parseTime and formatTime agree with Date', () => {
  assert.equal(parseTime('20270105T155105.0005'), Date.parse('2027-01-05T15:51:05Z') + 0.5);
  assert.equal(parseTime('00010101T000000'), Date.parse('0001-01-01T00:00:00Z'));
  assert.equal(formatTime(Date.parse('2027-01-05T15:51:05Z') * 1000 + 7), '20270105T155105.000007');
  assert.equal(formatTime(-1), '19691231T235959.999999');
  assert.equal(formatTime(999_999.7), '19700101T000001.000000');
});

test('timeOrder ignores how a time is written, and sees a nanosecond', () => {
  assert.equal(timeOrder('20270105T155105'), timeOrder('20270105155105.000'));
  assert.ok(timeOrder('20270105T155105.1') < timeOrder('20270105T155105.100000001'));
  assert.equal(timeOrder('20270105T155105.000887715816'), '20270105T155105.000887715');
});

test('microseconds survive, and sort as they did', async () => {
  const micros = fc.integer({ min: -2e15, max: 4e15 });
  const property = fc.property(micros, micros, (a, b) => {
    assert.equal(Math.round(parseTime(formatTime(a)) * 1000), a);
    assert.equal(timeOrder(formatTime(a)) < timeOrder(formatTime(b)), a < b);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
