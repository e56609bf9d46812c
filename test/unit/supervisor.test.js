import assert from 'node:assert/strict';
import { test } from 'node:test';
import { supervise } from '../../server/service/supervisor.ts';

const QUICK = { tickMs: 10, silenceMs: 600_000, graceMs: 50, longestRestMs: 20 };

/** Supervises `script` until it has failed `times` times, or has sent a message. */
async function causesOf(script, times, timing) {
  const causes = [];
  let heard = false;
  const charge = {
    wanted: () => (causes.length < times && !heard ? ['--eval', script] : undefined),
    started() {},
    heard: () => (heard = true),
    failed: (cause) => causes.push(cause),
  };
  await supervise(charge, new AbortController().signal, { ...QUICK, ...timing });
  return causes;
}

test('a child that ends is started again, and its last words are told', async () => {
  const causes = await causesOf('console.error("no luck"); process.exitCode = 3', 2);
  assert.deepEqual(causes, Array(2).fill('it exited with status 3: no luck'));
});

test('a child that hangs is killed', async () => {
  const hang = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0)';
  assert.deepEqual(await causesOf(hang, 1, { silenceMs: 100 }), ['it had stopped answering']);
});

test('a child that will not stop is killed, and that is no failure', async () => {
  assert.deepEqual(await causesOf('process.send("up"); setInterval(() => {}, 1000)', 1), []);
});
