import assert from 'node:assert/strict';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { Installed } from '../../src/core/bundles/installed.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { bundleCases, Fleet } from '../support/bundle-cases.js';
import { Network } from '../support/network.js';
import { filesIn, textOf, until, write } from '../support/pitcher.js';

describe('config bundles', { concurrency: 3 }, () => {
  bundleCases((t) => new Network(t));

  test('a bundle that is bad, or asks for more than the host allows, changes nothing and is reported', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const fleet = await Fleet.start(net, pump);
    const node = await fleet.node(
      pump,
      'bob',
      `trustConfigFolder ${net.dir}/bob`,
      'trustConfigLine job local true',
    );
    const before = filesIn(node.configDir);
    const good = { 'subscribe/good.conf': `directory ${node.data}/good` };
    const inside = `directory ${node.data}`;
    for (const [text, cause] of [
      [`${inside}\nmirror sideways`, /subscribe\/x\.conf:2: mirror/],
      [`directory ${net.dir}`, /overlaps Pitcher's own folders/],
      [`directory ${node.configDir}/subscribe`, /overlaps Pitcher's own folders/],
      [`directory ${net.dir}/elsewhere`, /does not allow .*elsewhere; it can with trustConfigFolder/],
      [`${inside}/\${YYYY}/../../../elsewhere`, /could lead out of its folder/],
      [`${inside}\nbaseDir ${net.dir}/elsewhere`, /does not allow/],
      [`${inside}\njob local false`, /a job line, which this host does not allow/],
      [`${inside}\nCALLBACK ./x.js`, /a callback line/],
      [`${inside}\ncallback accept.pathreplace\npathReplace bob,eve`, /a pathReplace line/],
      [`${inside}\nrun_work touch x`, /a run_work line/],
      [`${inside}/\${PITCHER_HOME}`, /reads \$\{PITCHER_HOME\}/],
    ]) {
      const { code, nodes } = await fleet.publish({ ...good, 'subscribe/x.conf': text });
      assert.deepEqual([code, nodes[0].state, nodes[0].runs], [1, 'refused', null]);
      assert.match(nodes[0].reason, cause);
      assert.deepEqual(filesIn(node.configDir), before);
    }
    assert.equal((await fleet.publish({ ...good, 'subscribe/x.conf': `${inside}\njob local true` })).code, 0);
  });

  test('a background node starts the configs that a bundle adds', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const fleet = await Fleet.start(net, pump);
    const { home, process } = await fleet.node(pump, 'bob');
    await process.stop();
    await home.ok('start');
    assert.equal((await fleet.publish({ 'subscribe/new.conf': 'directory ${DATA}/new' })).code, 0);
    assert.equal(await home.ok('stop'), 'subscribe/main: stopped\nsubscribe/new: stopped');
  });

  test('publish refuses secrets and trust lines, and keygen keeps its key', async (t) => {
    const net = new Network(t);
    const fleet = await Fleet.start(net, await net.pump());
    for (const [name, text, cause] of [
      ['subscribe/x.conf', '# was amqp://u:hunter2@localhost/', /x\.conf:1: a bundle carries no secrets/],
      ['subscribe/x.conf', 'trustConfigFolder /', /only the host says what it trusts/],
      ['subscribe/x.conf', 'include ../credentials.conf', /only \.inc files/],
      ['credentials.conf', 'amqp://u@localhost/', /holds only COMPONENT\/NAME\.conf/],
    ]) {
      const { code, error } = await fleet.publish({ [name]: text });
      assert.equal(code, 1);
      assert.match(error, cause);
      assert.doesNotMatch(error, /hunter2/);
    }
    assert.equal(await fleet.admin.home.ok('config', 'keygen'), fleet.trustLine);
    assert.equal(statSync(join(fleet.admin.home.dir, 'config/bundle-signing.key')).mode & 0o077, 0);
  });

  test('a tampered, replayed or foreign bundle changes nothing, and its sender is told', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const fleet = await Fleet.start(net, pump);
    const [node, mal] = await Promise.all([fleet.node(pump, 'bob'), net.source(pump, 'mal')]);
    for (const name of ['old', 'new'])
      await fleet.publish({ 'subscribe/x.conf': `directory ${node.data}/${name}` });
    await fleet.publish({ 'subscribe/x.conf': `directory ${node.data}/far` }, '--to', 'far');
    const published = join(fleet.admin.home.dir, 'state/published');
    const [old, current, far] = filesIn(published).map((name) => textOf(join(published, name)));
    const answerTo = async (text) => {
      await mal.tryPost('--wait', mal.file('.pitcher-config/b.json', text));
      const { code, message } = (await mal.traces()).at(-1).events.find(({ user }) => user === 'bob');
      return `${code} ${message}`;
    };
    assert.match(await answerTo(old), /^403 it is older than/);
    assert.match(await answerTo(current), /^304/);
    assert.match(await answerTo(far), /^403 it was not signed for the nodes of hub/);
    assert.match(await answerTo(far.replace(String.raw`[\"far\"]`, '[]')), /^403 its signature is wrong/);
    assert.match(await answerTo('{'), /^403 it is not a config bundle/);
    await fleet.admin.home.ok('config', 'keygen', '--key', net.path('other.key'));
    const foreign = await fleet.publish(
      { 'subscribe/x.conf': `directory ${node.data}/other` },
      '--key',
      net.path('other.key'),
    );
    assert.equal(foreign.nodes[0].state, 'untrusted');
    assert.equal(textOf(join(node.configDir, 'subscribe/x.conf')), `directory ${node.data}/new`);
  });

  test('a bundle that cannot be written changes nothing, and does not stop the node from starting', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const fleet = await Fleet.start(net, pump);
    const node = await fleet.node(pump, 'bob');
    // A folder in the way stops the second file, as a full disk would.
    const obstacle = dirname(write(join(node.configDir, 'subscribe/b.conf.new/x'), ''));
    await fleet.publishing({
      'subscribe/a.conf': `directory ${node.data}/a`,
      'subscribe/b.conf': `directory ${node.data}/b`,
    });
    await node.process.logged(/will retry/);
    await node.process.kill();
    await node.restart();
    assert.ok(!existsSync(join(node.configDir, 'subscribe/a.conf')));
    rmSync(obstacle, { recursive: true });
    await until('the bundle', async () => (await fleet.standings())[0][3] === 'current');
    assert.deepEqual(readdirSync(join(node.configDir, 'subscribe')), ['a.conf', 'b.conf', 'main.conf']);
  });

  test('a background node that died while it wrote a bundle finishes it, and starts its configs', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const fleet = await Fleet.start(net, pump);
    const { home, process, configDir } = await fleet.node(pump, 'bob');
    await process.stop();
    const files = { 'subscribe/a.conf': 'directory ${DATA}/a', 'subscribe/b.conf': 'directory ${DATA}/b' };
    const { version } = await fleet.publishing(files);
    const ledger = new Ledger(join(home.dir, 'state'));
    new Installed(ledger, configDir).apply(fleet.trustLine.split(' ')[1], Date.parse(version), {
      files,
      undo: {},
    });
    ledger.close();
    rmSync(join(configDir, 'subscribe/b.conf'));
    await home.ok('start', 'subscribe/main');
    await until('the bundle', async () => (await fleet.standings())[0][3] === 'current');
    assert.equal(
      await home.ok('stop'),
      'subscribe/a: stopped\nsubscribe/b: stopped\nsubscribe/main: stopped',
    );
  });
});
