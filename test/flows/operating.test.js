import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Network } from '../support/network.js';
import { filesIn, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';

describe('operating a pump', { concurrency: 3 }, () => {
  test('status, /healthz and /metrics tell of trouble and its end', async (t) => {
    const net = new Network(t);
    const [near, port] = await Promise.all([net.pump('near'), freePort()]);
    const far = await net.below('far', [near], `metrics 127.0.0.1:${port}`);
    const [alice] = await Promise.all([net.source(near, 'alice'), net.subscriber(far, 'bob')]);
    await alice.post('--wait', alice.file('a', 'x'.repeat(2048)));
    const get = (path) => fetch(`http://127.0.0.1:${port}/${path}`);
    assert.equal(await (await get('healthz')).text(), 'ok\n');
    const metrics = await (await get('metrics')).text();
    assert.match(metrics, /^pitcher_files_delivered_total\{flow="pump"\} 1$/m);
    assert.match(metrics, /^pitcher_spool_bytes\{flow="pump"\} 2048$/m);
    assert.match(await far.home.ok('status'), /holds 2 KiB of at most[^]*^bob@\S+ +up +0$/m);

    const watching = far.home.spawn(['status', '--watch']);
    await near.process.kill();
    await until('the live status', () =>
      /upstream\/far@\S+ is offline: .*ECONNREFUSED/.test(watching.stdout),
    );
    assert.equal((await get('healthz')).status, 503);
    await near.restart();
    await until('health', async () => (await get('healthz')).ok);
    assert.equal((await watching.stop()).code, 0);
    assert.doesNotMatch(watching.stdout + (await far.home.ok('show', 'pump')), /[\da-f]{48}/);
  });

  test('retain removes what the pump stored, and reports it to those still owed', async (t) => {
    const net = new Network(t);
    const pump = await net.pump('hub', 'retain 1s');
    write(join(pump.tree, 'README'), "the operator's");
    const [alice, bob] = await Promise.all([net.source(pump, 'alice'), net.subscriber(pump, 'bob')]);
    await bob.process.stop();
    await alice.post(alice.file('run/a'));
    const { events } = await alice.traced('alice/run/a', 'failed');
    assert.match(events.at(-1).message, /older than retain/);
    assert.deepEqual(filesIn(pump.tree), ['README']);
  });

  test('spoolMax bounds the tree, and a live subscriber still gets everything', async (t) => {
    const net = new Network(t);
    const pump = await net.pump('hub', 'spoolMax 20000');
    const [alice, bob] = await Promise.all([net.source(pump, 'alice'), net.subscriber(pump, 'bob')]);
    for (let index = 0; index < 60; index++) alice.file(`many/${index}`, String(index).padEnd(1000));
    await alice.post('--wait', alice.folder);
    assert.equal(bob.files().length, 60);
    assert.ok(filesIn(pump.tree).length <= 20);
  });

  test('two pumps of one name, or a link of the wrong role, are refused with the cause', async (t) => {
    const net = new Network(t);
    const near = await net.pump('near');
    const twin = await net.below('twin', [near], 'name near');
    await twin.process.logged(/that pump is named near too/);
    const pusher = await net.pump('pusher', `downstream ${await near.link('pusher', 'source')}`);
    await pusher.process.logged(/pusher is not a feeder there/);
  });
});
