import assert from 'node:assert/strict';
import { chmodSync, readdirSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { DataServer } from '../support/data-server.js';
import { filesIn, Site, until, write } from '../support/pitcher.js';
import { pollConformance } from '../support/poll-conformance.js';
import { arrives, overhear } from '../support/source.js';

pollConformance('a local folder', (_, site) => ({
  folder: site.folder('share/data'),
  lines: [`pollUrl ${pathToFileURL(site.path('share')).href}`, 'path data'],
}));

const page = (...names) =>
  names
    .map(
      (name) =>
        `<a href="${name}">${name}</a> ${new Date(Date.now() - 3 * 86_400_000).toISOString().slice(0, 10)} 10:00 4`,
    )
    .join('\n');

test('a poll announces to a pump, and a listing that fails or lapses repeats nothing', async (t) => {
  const site = new Site(t);
  const [web, pump] = [await DataServer.start(t), await site.pump()];
  const heard = await overhear(t, await pump.link('bob', 'subscriber'));
  const unavailable = (response) => response.writeHead(503).end();
  for (const name of ['a', 'b', 'locked/c']) web.files.set(`data/${name}`, 'text');
  web.files.set('data/', page('a', 'locked/'));
  const home = site.home('poller');
  const link = await pump.link('alice', 'source', '--allow', web.url);
  home.config('poll/p', `pollUrl ${web.url}data`, `post_broker ${link}`, 'scheduled_interval 0.1');
  const poller = await home.start('foreground', 'poll/p');
  await poller.logged(/cannot poll .*data\/locked: .*404/);
  await arrives(join(pump.tree, 'alice/a'), 'text');

  web.files.set('data/', unavailable);
  await poller.logged(/offline: polling: .*503/);
  web.files.set('data/', page());
  await poller.logged(/back to normal/);
  web.files.set('data/', page('a', 'b', 'locked/'));
  web.files.set('data/locked/', page('c'));
  await until('the new files', () => heard.length >= 3);
  const polls = web.hits('data/');
  await until('more polls', () => web.hits('data/') > polls + 2);
  assert.deepEqual(heard.map(({ relPath }) => relPath).sort(), ['alice/a', 'alice/b', 'alice/locked/c']);
  assert.ok(heard.every(({ identity }) => identity.method === 'sha512'));
});

test('a single pass that cannot list fails, and says why', async (t) => {
  const site = new Site(t);
  const web = await DataServer.start(t);
  const home = site.home('poller');
  home.config('poll/p', `pollUrl ${web.url}`, 'path ${YYYY}', 'download on', 'sleep -1');
  const { code, stderr } = await home.run('foreground', 'poll/p');
  assert.notEqual(code, 0);
  assert.match(stderr, /cannot poll http:\S+\/20\d\d: .*404/);
});

test('a poll passes over files by age, mode and depth, follows links to files, and can delete', async (t) => {
  const site = new Site(t);
  const share = site.folder('share');
  const make = (name, days) => {
    const time = Date.now() / 1000 - days * 86_400;
    utimesSync(write(join(share, name), 'text'), time, time);
    return join(share, name);
  };
  for (const [name, days] of Object.entries({ young: 0, old: 31, fits: 1, 'sub/deep': 1 }))
    chmodSync(make(name, days), 0o644);
  chmodSync(make('private', 1), 0o600);
  for (const [name, target] of Object.entries({ linked: 'sub/deep', loop: '.', dangling: 'nothing' }))
    symlinkSync(target, join(share, name));
  const home = site.home('poller');
  const filters = ['fileAgeMin 1h', 'permDefault 644', 'recursive off', 'fileEvents create'];
  home.config(
    'poll/p',
    `pollUrl ${pathToFileURL(share).href}`,
    ...filters,
    'download on',
    `directory ${site.path('in')}`,
    'delete on',
    'sleep -1',
  );
  await home.ok('foreground', 'poll/p');
  assert.deepEqual(filesIn(site.path('in')), ['fits', 'linked']);
  assert.deepEqual(
    ['fits', 'old', 'young'].filter((name) => readdirSync(share).includes(name)),
    ['old', 'young'],
  );
});
