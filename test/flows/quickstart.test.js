import assert from 'node:assert/strict';
import { appendFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Site, textOf, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { arrives } from '../support/source.js';

async function moves(folder, name) {
  renameSync(write(join(folder, 'outbox', `${name}.tmp`), name), join(folder, 'outbox', name));
  await arrives(join(folder, 'inbox/local', name), name);
}

describe('quickstart', { concurrency: 3 }, () => {
  test('moves files from nothing, with configs that are ordinary and hold no secret', async (t) => {
    const site = new Site(t);
    const home = site.home('my home');
    const folder = site.path("Zoë's 100% #1 data");
    write(join(folder, 'outbox/run/early'), 'early');
    const running = await home.start('quickstart', folder);
    await moves(folder, 'late');
    await arrives(join(folder, 'inbox/local/run/early'), 'early');
    const { code, stdout, stderr } = await running.stop('SIGINT');
    assert.equal(code, 0);

    const credentials = join(home.dir, 'config/credentials.conf');
    const secret = new URL(textOf(credentials).trim()).password;
    const configs = ['watch', 'subscribe'].map((each) =>
      textOf(join(home.dir, `config/${each}/quickstart.conf`)),
    );
    assert.ok(![stdout, stderr, ...configs].join().includes(secret));
    if (process.platform !== 'win32') assert.equal(statSync(credentials).mode & 0o077, 0);
    await home.ok('check');
  });

  test("keeps a pump.conf and the user's edits, and follows the pump to a new port", async (t) => {
    const site = new Site(t);
    const home = site.home('home');
    const watchFile = join(home.dir, 'config/watch/quickstart.conf');
    for (const round of ['first', 'second']) {
      const line = `listen 127.0.0.1:${await freePort()}`;
      const pumpFile = home.config('pump', line);
      const running = await home.start('quickstart');
      await moves(site.dir, round);
      assert.equal(textOf(pumpFile), `${line}\n`);
      assert.equal((await running.stop()).code, 0);
      if (round === 'first') appendFileSync(watchFile, 'fileAgeMin 1s\n');
    }
    assert.match(textOf(watchFile), /fileAgeMin 1s/);
    await home.start('--server');
    await moves(site.dir, 'third');
  });

  test('gives a second folder its own configs, even if its path ends the first one', async (t) => {
    const site = new Site(t);
    const home = site.home('home');
    home.config('pump', `listen 127.0.0.1:${await freePort()}`);
    const second = site.path('data');
    const first = site.path('backup', process.platform === 'win32' ? '' : second);
    const running = await home.start('quickstart', first);
    const rival = await home.run('quickstart', second);
    assert.equal(rival.code, 1);
    assert.match(rival.stderr, /another pump/);
    await running.stop();
    await home.start('quickstart', second);
    await moves(second, 'file');
  });
});
