import assert from 'node:assert/strict';
import { test } from 'node:test';
import { flowConfigFromSettings } from '../../src/core/config/load.ts';
import { nextTurn } from '../../src/core/gather/timetable.ts';

function timetable(...lines) {
  const settings = ['broker amqp://localhost/', ...lines].map((line) => line.split(' '));
  return flowConfigFromSettings('subscribe', 't', settings, { configDir: import.meta.dirname }).options;
}

/** The first turns after noon on a New Year's Eve, as `day hour:minute`. */
function firstTurns(count, ...lines) {
  let [now, last] = [Date.parse('2026-12-31T12:00:30Z'), undefined];
  return Array.from({ length: count }, () => {
    last = now = nextTurn(timetable(...lines), now, last);
    return new Date(now).toISOString().slice(8, 16).replace('T', ' ');
  });
}

test('an interval starts at once, and outranks a timetable and sleep', () => {
  assert.deepEqual(firstTurns(2), ['31 12:00', '31 12:05']);
  assert.deepEqual(firstTurns(2, 'sleep 1h'), ['31 12:00', '31 13:00']);
  assert.deepEqual(firstTurns(2, 'scheduled_interval 2m', 'scheduled_hour 3', 'sleep 1h'), [
    '31 12:00',
    '31 12:02',
  ]);
});

test('a timetable takes every hour with every minute, and its own times, across midnight', () => {
  assert.deepEqual(firstTurns(2, 'scheduled_minute 17'), ['31 12:17', '31 13:17']);
  assert.deepEqual(firstTurns(2, 'scheduled_time 12:00'), ['01 12:00', '02 12:00']);
  assert.deepEqual(
    firstTurns(
      5,
      'scheduled_hour 18, 06',
      'scheduled_minute 0',
      'scheduled_minute 30',
      'scheduled_time 0:05',
    ),
    ['31 18:00', '31 18:30', '01 00:05', '01 06:00', '01 06:30'],
  );
});

test('a time that no day has is refused', () => {
  for (const line of [
    'scheduled_hour 24',
    'scheduled_minute 1,60',
    'scheduled_time 6.30',
    'scheduled_hour 1-5',
  ])
    assert.throws(() => timetable(line), /scheduled_\w+ takes/);
});
