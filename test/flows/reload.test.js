import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { filesIn, until, write } from '../support/pitcher.js';
import { arrives, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);

function becomes(home, flow, state) {
  return until(`${flow} to be ${state}`, async () => (await home.status(flow))?.state === state);
}

describe('a config that changes under a running node', { concurrency: 3 }, () => {
  test('applies to a foreground flow, unless it is bad', async (t) => {
    const source = await Sender.create(t, pump);
    const watch = await source.watch('reject .*\\.a$');
    source.configure('nonsense 1');
    await watch.logged(/running on with the config as it was: .*out\.conf:4/);
    for (const name of ['1.a', '1.b']) source.write(name);
    assert.deepEqual(await source.settled(), ['1.b']);

    source.configure('reject .*\\.b$');
    await watch.logged(/restarting, since its config has changed/);
    for (const name of ['2.a', '2.b']) source.write(name);
    await source.hears('2.a');
    assert.deepEqual(await source.settled(), ['1.b', '2.a']);
    assert.equal((await watch.stop()).code, 0);
  });

  test('starts a new flow, stops a deleted one, and keeps its backlog', async (t) => {
    const source = await Sender.create(t, pump);
    const { home, site } = source;
    source.configure();
    const server = await home.start('--server');
    const subscribeInto = (folder) =>
      home.config(
        'subscribe/in',
        `broker ${source.link}`,
        `subtopic ${source.user}.#`,
        `directory ${site.path(folder)}`,
      );
    const file = subscribeInto('first');
    await until('the new flow to deliver', async () => {
      await source.mark();
      return filesIn(site.path('first')).length > 0;
    });
    rmSync(file);
    await server.logged(/stopping, since its config is gone/);
    await until('it to stop', async () => !(await home.status('subscribe/in')));
    source.write('meanwhile');
    await source.hears('meanwhile');
    subscribeInto('second');
    await arrives(site.path('second/meanwhile'), 'meanwhile');
  });

  test('starts a flow whose included file is mended', async (t) => {
    const source = await Sender.create(t, pump);
    const { home } = source;
    home.config('pump', 'listen 127.0.0.1:0');
    const included = write(join(home.dir, 'config/watch/common.inc'), 'nonsense 1\n');
    source.configure('include common.inc');
    const server = await home.start('--server');
    await becomes(home, 'watch/out', 'failed');
    write(included, 'recursive on\n');
    await becomes(home, 'watch/out', 'running');
    assert.equal(server.stderr.match(/nonsense/g).length, 1);
  });
});
