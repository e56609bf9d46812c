import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Pace } from '../../src/core/async/pace.ts';
import { Throttle } from '../../src/core/transport/throttle.ts';

// Only lower bounds are checked here, since load can slow these down but not speed them up.

test('streams and small items together stay within the rate', async () => {
  const pace = new Pace(100_000, new AbortController().signal);
  const order = [];
  const start = performance.now();
  const [slices] = await Promise.all([
    Array.fromAsync(pace.stream([Buffer.alloc(30_000, 7)])),
    ...[1, 2, 3].map((item) => pace.admit(10_000).then(() => order.push(item))),
  ]);
  assert.ok(performance.now() - start > 450);
  assert.deepEqual([Buffer.concat(slices), order], [Buffer.alloc(30_000, 7), [1, 2, 3]]);
});

test('a stop ends every wait', async () => {
  const stop = new AbortController();
  const pace = new Pace(1, stop.signal);
  const waits = Promise.allSettled([
    pace.admit(1e6),
    pace.admit(1),
    Array.fromAsync(pace.stream([Buffer.alloc(1e6)])),
  ]);
  stop.abort();
  assert.deepEqual(
    (await waits).map(({ status }) => status),
    ['rejected', 'rejected', 'rejected'],
  );
});

test('a file that is announced again while it waits is fetched once', async () => {
  const fetched = [];
  const transport = new Throttle(1e6).slow({ read: async ({ size }) => fetched.push(size) });
  await Promise.allSettled([1, 2, 3].map((size) => transport.read({ baseUrl: 'x', relPath: 'a', size })));
  assert.deepEqual(fetched, [3]);
});
