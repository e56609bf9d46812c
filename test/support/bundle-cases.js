import assert from 'node:assert/strict';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { filesIn, textOf, until, write } from './pitcher.js';

/** An administrator with a signing key, and the nodes that trust it. */
export class Fleet {
  static async start(net, pump) {
    const admin = await net.source(pump, 'admin');
    return Object.assign(new Fleet(), { net, admin, trustLine: await admin.home.ok('config', 'keygen') });
  }

  /** A node with one subscription of its own. `lines` are added to its default.conf. */
  async node(pump, user, ...lines) {
    const home = this.net.home(user);
    const data = this.net.folder(user, 'data');
    const link = await pump.link(user, 'subscriber');
    home.config(
      'default',
      `broker ${link}`,
      this.trustLine,
      `trustConfigFolder ${data}`,
      `declare env DATA=${data}`,
      ...lines,
    );
    home.config('subscribe/main', `directory ${data}/main`);
    const node = {
      home,
      data,
      configDir: join(home.dir, 'config'),
      restart: async () => (node.process = await home.start('--server')),
    };
    await node.restart();
    return node;
  }

  async publishing(files, ...flags) {
    const folder = mkdtempSync(this.net.path('bundle-'));
    for (const [name, text] of Object.entries(files)) write(join(folder, name), text);
    const { code, stdout } = await this.admin.home.run('config', 'publish', folder, '--json', ...flags);
    return { code, ...JSON.parse(stdout) };
  }

  publish(files, ...flags) {
    return this.publishing(files, '--wait', ...flags);
  }

  async standings() {
    const nodes = JSON.parse(await this.admin.home.ok('config', 'status', '--json'));
    return nodes.map(({ user, pump, runs, state }) => [user, pump, runs, state]);
  }
}

/** What config bundles must do on any bus. `open` makes a `Network`. */
export function bundleCases(open) {
  test('one command changes every node in scope, across pumps, and those that were away', async (t) => {
    const net = open(t);
    const near = await net.pump('near');
    const far = await net.below('far', [near]);
    const fleet = await Fleet.start(net, near);
    const [bob, carol, plain] = await Promise.all([
      fleet.node(near, 'bob'),
      fleet.node(far, 'carol'),
      net.subscriber(far, 'plain'),
    ]);
    await carol.process.stop();
    await fleet.admin.post(fleet.admin.file('queued.nc'));

    const files = {
      'subscribe/main.conf': 'directory ${DATA}/moved',
      'subscribe/radar.conf': 'include radar.inc',
      'radar.inc': 'directory ${DATA}/radar',
    };
    const { version: first } = await fleet.publishing(files);
    const settle = (expected) =>
      until(
        'the standings',
        async () => JSON.stringify(await fleet.standings()) === JSON.stringify(expected),
      );
    await settle([
      ['carol', 'far', null, 'waiting'],
      ['bob', 'near', first, 'current'],
    ]);
    await carol.restart();
    await settle([
      ['carol', 'far', first, 'current'],
      ['bob', 'near', first, 'current'],
    ]);
    await fleet.admin.post('--wait', fleet.admin.file('later.nc'));
    for (const { data } of [bob, carol]) {
      assert.deepEqual(
        filesIn(data).filter((name) => name.endsWith('later.nc')),
        ['moved/later.nc', 'radar/later.nc'],
      );
      assert.equal(filesIn(data).filter((name) => name.endsWith('queued.nc')).length, 1);
    }
    assert.deepEqual(plain.files(), ['admin/later.nc', 'admin/queued.nc']);

    const { code, version: second } = await fleet.publish(
      { 'subscribe/other.conf': 'directory ${DATA}/other' },
      '--to',
      'far',
    );
    assert.equal(code, 0);
    assert.deepEqual(await fleet.standings(), [
      ['carol', 'far', second, 'current'],
      ['bob', 'near', first, 'current'],
    ]);
    assert.deepEqual(filesIn(carol.configDir), [
      'default.conf',
      'subscribe/main.conf',
      'subscribe/other.conf',
    ]);
    assert.equal(textOf(join(carol.configDir, 'subscribe/main.conf')), `directory ${carol.data}/main\n`);
    assert.equal(textOf(join(bob.configDir, 'subscribe/main.conf')), files['subscribe/main.conf']);
    assert.match(await fleet.admin.home.ok('config', 'status'), /^carol@\S+ +far +\S+Z +up to date$/m);
  });
}
