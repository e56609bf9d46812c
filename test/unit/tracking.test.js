import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { pruneTraces } from '../../src/core/ledger/prune.ts';
import { Traces } from '../../src/core/tracking/trace.ts';
import { Site } from '../support/pitcher.js';

const DAY_MS = 86_400_000;
const party = (key) => ({ key, user: key, node: key, state: 'up' });

function open(t) {
  // Hooks run in order, so the ledger is closed before its folder goes.
  t.after(() => ledger.close());
  const ledger = new Ledger(new Site(t).dir);
  const traces = new Traces(ledger);
  const add = (id) => {
    traces.records.add({
      flow: 1,
      id,
      relPath: `alice/${id}`,
      localPath: `/data/${id}`,
      key: null,
      deadman: 0,
    });
    return traces.latest(1)[0];
  };
  const hear = (id, [leg, code, owed]) =>
    traces.records.hear({
      leg,
      route: ['hub'],
      node: 'n',
      user: 'u',
      owed: owed?.map(party),
      events: [[id, `alice/${id}`, code, Date.now(), '']],
    });
  return { ledger, traces, add, hear };
}

test('whatever the order and repetition of reports, a file is delivered only once all are in', async (t) => {
  const { ledger, traces, add, hear } = open(t);
  const reports = [
    [[], 202, ['bob', 'far']],
    [['bob'], 201],
    [['far'], 202, ['carol', 'dave']],
    [['far', 'carol'], 404],
    [['far', 'dave'], 304],
  ];
  let next = 0;
  const property = fc.property(
    fc.array(fc.constantFrom(...reports), { maxLength: 25, size: 'max' }),
    (arrivals) => {
      const post = ledger.transaction(() => {
        const added = add(`id${next++}`);
        for (const report of arrivals) hear(added.id, report);
        traces.records.refresh(10);
        return added;
      });
      const { state, events } = traces.of(post);
      const heard = new Set(arrivals).size;
      assert.deepEqual([state, events.length], [heard === reports.length ? 'delivered' : 'in-flight', heard]);
      assert.equal(traces.storedState(post), state);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 200 });
});

test('journeys are forgotten after a month, and not before', async (t) => {
  const { ledger, traces, add, hear } = open(t);
  hear(add('a').id, [[], 202]);
  const { signal } = new AbortController();
  await pruneTraces(ledger, signal, Date.now() + 29 * DAY_MS);
  assert.equal(traces.latest(5).length, 1);
  await pruneTraces(ledger, signal, Date.now() + 31 * DAY_MS);
  assert.deepEqual([traces.latest(5), ledger.all('SELECT * FROM events')], [[], []]);
});
