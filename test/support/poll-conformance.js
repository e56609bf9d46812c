import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { filesIn, Site, textOf, write } from './pitcher.js';

/**
 * Declares the test that a poll must pass on every kind of server. `open(t, site)` resolves with the config's
 * `lines`, any `credentials` and `env`, and either the `folder` that is polled or a way to `put` a file there.
 */
export function pollConformance(name, open) {
  test(`a poll of ${name} fetches each file once, and again when it changes`, async (t) => {
    const site = new Site(t);
    const {
      lines,
      credentials = [],
      env,
      folder,
      put = (relPath, text) => write(join(folder, relPath), text),
    } = await open(t, site);
    const [home, inbox] = [site.home('poller'), site.path('inbox')];
    home.config('credentials', ...credentials);
    home.config(
      'poll/p',
      ...lines,
      'download on',
      `directory ${inbox}`,
      'strip 1',
      'reject .*skipped',
      'fileEvents create,modify',
      'sleep -1',
      'debug',
    );
    const pass = async () => {
      const { code, stderr } = await home.spawn(['foreground', 'poll/p'], { env }).exited;
      assert.equal(code, 0, stderr);
      return Number(/(\d+) new or changed/.exec(stderr)[1]);
    };
    const files = { 'a b+c%20 #é': 'odd', empty: '', 'sub/deep/large': 'x'.repeat(300_000) };
    const assertArrived = () =>
      assert.deepEqual(
        Object.fromEntries(filesIn(inbox).map((each) => [each, textOf(join(inbox, each))])),
        files,
      );

    for (const [relPath, text] of Object.entries({ ...files, skipped: 'text' })) await put(relPath, text);
    assert.equal(await pass(), 3);
    assertArrived();
    assert.equal(await pass(), 0);

    // The same size, and most likely the same minute.
    await put('sub/deep/large', (files['sub/deep/large'] = 'y'.repeat(300_000)));
    await put('sub/new', (files['sub/new'] = 'new'));
    assert.equal(await pass(), 2);
    assertArrived();
  });
}
