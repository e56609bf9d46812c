import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as tick } from 'node:timers/promises';
import { Batcher } from '../../src/core/async/batcher.ts';
import { InFlight } from '../../src/core/async/in-flight.ts';

test('batches keep within their limits, and an oversized item goes alone', async () => {
  const batches = [];
  let running = 0;
  const batcher = new Batcher(
    { concurrency: 1, items: 3, bytes: { max: 10, of: (size) => size } },
    async (items) => {
      assert.equal(++running, 1);
      batches.push(items);
      await tick();
      running--;
      return items;
    },
  );
  const sizes = [1, 1, 1, 6, 4, 50, 2];
  assert.deepEqual(await Promise.all(sizes.map((size) => batcher.add(size))), sizes);
  assert.deepEqual(batches, [[1, 1, 1], [6, 4], [50], [2]]);
});

test('an error fails its item, and a short answer fails its batch', async () => {
  const answers = [['fine', new Error('bad')], ['only one'], ['fine again']];
  const batcher = new Batcher({ concurrency: 1, items: 2 }, async () => answers.shift());
  const results = await Promise.allSettled([1, 2, 3, 4, 5].map((item) => batcher.add(item)));
  assert.deepEqual(
    results.map(({ value }) => value),
    ['fine', undefined, undefined, undefined, 'fine again'],
  );
});

test('each waiter wakes at its own limit', async () => {
  const work = new InFlight();
  const woken = [];
  for (let count = 0; count < 3; count++) work.begin();
  for (const limit of [0, 2]) work.atMost(limit).then(() => woken.push(limit));
  for (const wanted of [[2], [2], [2, 0]]) {
    work.end();
    await tick();
    assert.deepEqual(woken, wanted);
  }
});
