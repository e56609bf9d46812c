import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { Network } from '../support/network.js';
import { textOf, until } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';

const ROUNDS = 12;
const FILES_A_ROUND = 100;

test('through kills and cut links over three pumps, nothing is lost and every trace ends true', async (t) => {
  const net = new Network(t);
  const [first, last] = await Promise.all([net.pump('first'), net.pump('last')]);
  const [up, down] = await Promise.all([startProxy(t, first.port), startProxy(t, last.port)]);
  const middle = await net.pump(
    'middle',
    `upstream ${up.via(await first.link('middle', 'feeder'))}`,
    `downstream ${down.via(await last.link('middle', 'feeder'))}`,
  );
  const [alice, ...subscribers] = await Promise.all([
    net.source(first, 'alice'),
    net.subscriber(middle, 'bob'),
    net.subscriber(last, 'carol'),
    net.subscriber(last, 'dave'),
  ]);
  alice.home.config('watch/out', `post_broker ${alice.link}`, `path ${alice.folder}`, 'fileAgeMin 0.01s');
  const watch = { restart: async () => (watch.process = await alice.home.start('foreground', 'watch/out')) };
  await watch.restart();

  const kill = (node) => async () => {
    await node.process.kill();
    await node.restart();
  };
  const cut = (proxy) => async () => {
    proxy.cut();
    await sleep(200);
    proxy.restore();
  };
  const faults = [...[watch, first, middle, last, ...subscribers].map(kill), cut(up), cut(down)];
  const plan = await fc.sample(fc.nat(300), { seed: 3, numRuns: ROUNDS });
  const names = [];
  for (const [round, delay] of plan.entries()) {
    for (let index = 0; index < FILES_A_ROUND; index++)
      alice.file(names[names.push(`${round}/${index}`) - 1]);
    await sleep(delay);
    await faults[(round * 2) % faults.length]();
  }

  let traces;
  await until(
    () => `every trace to end, not ${JSON.stringify(traces.find(({ state }) => state !== 'delivered'))}`,
    async () => {
      traces = await alice.traces(alice.folder);
      return (
        new Set(traces.map(({ relPath }) => relPath)).size === names.length &&
        traces.every(({ state }) => state === 'delivered')
      );
    },
  );
  for (const { inbox } of subscribers) {
    assert.deepEqual(
      names.filter((name) => textOf(join(inbox, 'alice', name)) !== name),
      [],
    );
  }
  const latest = new Map(traces.map((trace) => [trace.relPath, trace]));
  for (const { events, relPath } of latest.values()) {
    const holders = new Set(
      events.filter(({ code }) => code === 201 || code === 304).map(({ user }) => user),
    );
    assert.ok(
      ['bob', 'carol', 'dave'].every((user) => holders.has(user)),
      relPath,
    );
  }
});
