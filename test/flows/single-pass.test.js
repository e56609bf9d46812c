import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { DataServer } from '../support/data-server.js';
import { filesIn, Site, textOf } from '../support/pitcher.js';

/** Longer than a stop waits for work under way. */
const SLOW_MS = 3000;

async function fetchingOnce(t, ...lines) {
  const site = new Site(t);
  const web = await DataServer.start(t);
  const listing = [{ name: 'a', type: 'file', mtime: new Date(Date.now() - 5000).toUTCString(), size: 4 }];
  web.files.set('data/', (response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify(listing)),
  );
  web.files.set('data/a', (response) => response.writeHead(503).end());
  const home = site.home('poller');
  const into = ['download on', 'mirror off', `directory ${site.path('in')}`];
  home.config('poll/p', `pollUrl ${web.url}`, 'path data', ...into, 'sleep -1', ...lines);
  return { site, web, home };
}

describe('a flow that ends by itself', { concurrency: true }, () => {
  test('fails while a file is owed, and the next run sees a slow retry through', async (t) => {
    const { site, web, home } = await fetchingOnce(t);
    const { code, stderr } = await home.run('foreground', 'poll/p');
    assert.equal(code, 1);
    assert.match(stderr, /for the next run: 1 file/);

    web.files.set('data/a', (response) => {
      response.write('te');
      setTimeout(() => response.end('xt'), SLOW_MS);
    });
    await home.ok('foreground', 'poll/p');
    assert.equal(textOf(site.path('in/a')), 'text');
  });

  test('fails if it gave up on a file', async (t) => {
    const { site, home } = await fetchingOnce(t, 'fileSizeMax 2');
    const { code, stderr } = await home.run('foreground', 'poll/p');
    assert.deepEqual([code, filesIn(site.path('in'))], [1, []]);
    assert.match(stderr, /1 file failed/);
  });
});
