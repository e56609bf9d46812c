import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { DataServer, LARGE } from '../support/data-server.js';
import { filesIn, Site, until, write } from '../support/pitcher.js';
import { arrives } from '../support/source.js';

function watchAndSend(site, ...lines) {
  const home = site.home('sender');
  home.config('sender/out', `path ${site.folder('out/today')}`, 'fileAgeMin 0.1', ...lines);
  return home.start('foreground', 'sender/out');
}

test('a watching sender names files from baseDir, and places them by its rules', async (t) => {
  const site = new Site(t);
  for (const name of ['a.csv', 'b.txt', 'c.log']) write(site.path('out/today', name), name);
  const rules = [
    'reject .*log',
    'directory tables',
    'accept .*csv',
    `directory ${site.path('rest')}`,
    'accept .*',
  ];
  await watchAndSend(
    site,
    `sendTo ${pathToFileURL(site.path('share')).href}`,
    `baseDir ${site.path('out')}`,
    ...rules,
  );
  await arrives(site.path('share/tables/today/a.csv'), 'a.csv');
  await arrives(site.path('rest/today/b.txt'), 'b.txt');
  assert.deepEqual(
    [filesIn(site.path('share')), filesIn(site.path('rest'))],
    [['tables/today/a.csv'], ['today/b.txt']],
  );
});

test('a PUT that is redirected or denied is retried, and its token goes nowhere else', async (t) => {
  const site = new Site(t);
  const [web, other] = [await DataServer.start(t), await DataServer.start(t)];
  const bytes = randomBytes(LARGE);
  const answers = [[302, { location: `${other.url}login` }], [403], [202], [201]];
  let stored;
  other.files.set('login', 'please log in');
  web.files.set('up', '');
  web.files.set('up/', (response) => response.writeHead(405).end());
  web.files.set('up/file', async (response, request) => {
    stored = await buffer(request);
    response.writeHead(...answers.shift()).end();
  });
  write(site.path('out/today/file'), bytes);
  site.home('sender').config('credentials', `${web.url} bearer_token=abc`);
  await (await watchAndSend(site, `sendTo ${web.url}up/`)).logged(/delivered/);
  assert.deepEqual([answers, other.requests], [[], []]);
  assert.ok(bytes.equals(stored));
  assert.ok(web.requests.every(({ headers }) => headers.authorization === 'Bearer abc'));
});

test('a sender with no baseDir passes on what a pump holds, and announces where it went', async (t) => {
  const site = new Site(t);
  const [near, far] = [await site.pump('near'), await site.pump('far')];
  const web = await DataServer.start(t);
  const share = site.folder('share');
  web.files.set('alice/file', 'text');
  const home = site.home('sender');
  home.config(
    'sender/out',
    `broker ${await near.link('bob', 'subscriber')}`,
    `sendTo ${pathToFileURL(share).href}`,
    `post_broker ${await far.link('carol', 'source', '--allow', web.url)}`,
    `post_baseUrl ${web.url}`,
  );
  await home.start('foreground', 'sender/out');
  home.config('post/p', `post_broker ${await near.link('alice', 'source')}`);
  await home.ok('post', '-c', 'post/p', '--wait', write(site.path('file'), 'text'));
  assert.deepEqual(filesIn(share), ['alice/file']);
  await until('the far pump to pull it', () => web.hits('alice/file') > 0);
  await arrives(join(far.tree, 'carol/alice/file'), 'text');
});
