// Drives the real window in Chromium, against a real node and pump.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, globSync, readFileSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { test } from 'node:test';
import { Staging } from '../../server/desktop/staging.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { alice, confirmSend, drop, goTo, heading, openWindow, press, row } from './window.js';

test('a pasted link, a drop and a watched folder deliver files, whose names stay text', async (t) => {
  // As an e-mail would wrap it.
  const { site, page, home, link, arrives } = await alice(
    t,
    (given) => `<${given.slice(0, 40)} ${given.slice(40)}>.`,
  );
  const odd = '<img src=x onerror=alert(1)> é#1.csv';
  write(site.path('run/deep/b.nc'), 'nested');
  await drop(page, [write(site.path(odd), 'odd'), site.path('run')]);
  await page.keyboard.press('Enter');
  await arrives(odd, 'odd');
  await arrives('run/deep/b.nc', 'nested');
  write(site.path('chosen/in/c.nc'), 'chosen');
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(page, 'Choose a folder')]);
  await chooser.setFiles(site.path('chosen'));
  await confirmSend(page);
  await arrives('chosen/in/c.nc', 'chosen');
  write(site.path('Pitcher/Outbox/watched.txt'), 'watched');
  await arrives('watched.txt', 'watched');

  await row(page, odd, 'Delivered', '1 of 1 recipient has it').click();
  await heading(page, odd);
  await row(page, 'hub', 'Passed on')
    .getByRole('listitem')
    .filter({ hasText: /bob.*Delivered after/ })
    .waitFor();
  assert.equal(await page.locator('img[src=x]').count(), 0);
  await page.keyboard.press('Escape');
  await until('the focus to return', () =>
    page.evaluate(() => document.activeElement.textContent.includes('onerror')),
  );
  assert.deepEqual(filesIn(site.path('Pitcher/Inbox')), []);

  const [secret] = /[\da-f]{48}/.exec(link.replace(' ', ''));
  assert.equal(statSync(join(home.dir, 'config/credentials.conf')).mode & 0o077, 0);
  home.config(
    'subscribe/own',
    '# the password is swordfish',
    'declare env KEY=opensesame',
    'broker amqp://u:hunter22@127.0.0.1:1/',
    'directory hunter22',
  );
  await goTo(page, 'Settings');
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Save the log')]);
  const log = readFileSync(await download.path(), 'utf8');
  assert.match(log, /subscribe\/own\.conf[^]*announced watched\.txt/);
  for (const word of [secret, 'swordfish', 'opensesame', 'hunter22']) assert.ok(!log.includes(word), word);
});

test('a bad link or folder is explained, and nothing is contacted before the user agrees', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const proxy = await startProxy(t, pump.port);
  const link = proxy.via(await pump.link('carol', 'subscriber'));
  const home = site.home('laptop');
  const { page, url } = await openWindow(t, home);
  const says = (text) => page.getByRole('alert').filter({ hasText: text }).waitFor();
  const paste = (text) =>
    page
      .getByLabel('Paste the link')
      .fill(text)
      .then(() => press(page, 'Continue'));
  await paste(`${link}?fp=12ab`);
  await says('cut short');
  await paste(link.replace(/:\w+@/, ':wrong@'));
  await heading(page, 'Connect to this pump?');
  assert.equal(proxy.accepted, 0);
  await press(page, 'Connect');
  await says('does not accept this login');
  await press(page, 'Back');
  await paste(link);
  await press(page, 'Connect');
  for (const [folder, why] of [
    ['Pitcher', 'whole path'],
    [join(home.dir, 'config'), 'own configs'],
    [write(site.path('a file'), ''), 'ENOTDIR'],
  ]) {
    await page.getByLabel('Folder', { exact: true }).fill(folder);
    await press(page, 'Start');
    await says(why);
  }
  assert.deepEqual(globSync('*/*.conf', { cwd: join(home.dir, 'config') }), []);
  await page.getByLabel('Folder', { exact: true }).fill(`"${site.path('My # files')}"`);
  await press(page, 'Start');
  await heading(page, 'Up to date');
  assert.deepEqual(
    [existsSync(site.path('My # files/Inbox')), existsSync(site.path('My # files/Outbox'))],
    [true, false],
  );

  for (const path of ['/', '/wrong/', '/wrong/call/snapshot', '/index.html'])
    assert.equal((await fetch(new URL(path, url), { method: 'POST', body: '{}' })).status, 403);
  const escape = await fetch(`${url}drop?batch=${crypto.randomUUID()}&path=../../x`, {
    method: 'POST',
    body: 'x',
  });
  assert.match((await escape.json()).detail, /"\.\." segment/);
});

test('what is dropped offline or paused goes later, even after a crash', async (t) => {
  const { site, pump, home, page, ui, url, arrives } = await alice(t);
  await pump.process.stop();
  await heading(page, 'Offline');
  await drop(page, [write(site.path('offline.txt'), 'offline')]);
  await confirmSend(page);
  await row(page, 'offline.txt', 'On its way').waitFor();
  // The app sends from where a file is, so its owner may edit it meanwhile.
  const paths = [write(site.path('edited.txt'), 'first')];
  const body = JSON.stringify({
    connection: `pitcher://alice@127.0.0.1:${pump.port}/`,
    paths,
    audience: { to: [], readers: [] },
  });
  await fetch(`${url}call/send`, { method: 'POST', body });
  await row(page, 'edited.txt', 'On its way').waitFor();
  write(site.path('edited.txt'), 'second, and longer');
  await press(page, 'Pause');
  await heading(page, 'Paused');
  await drop(page, [write(site.path('paused.txt'), 'paused')]);
  await confirmSend(page);
  await ui.kill();
  await page.getByText('Pitcher is not answering').waitFor();

  await pump.restart();
  const again = await openWindow(t, home);
  await heading(again.page, 'Paused');
  await again.page.getByText('3 files waiting').waitFor();
  await press(again.page, 'Resume');
  await arrives('offline.txt', 'offline');
  await arrives('paused.txt', 'paused');
  await arrives('edited.txt', 'second, and longer');
  await heading(again.page, 'Up to date');
});

test('a drive that is unplugged and comes back needs no help', async (t) => {
  const { site, pump, page, arrives } = await alice(t);
  const dave = site.home('dave');
  dave.config('post/out', `post_broker ${await pump.link('dave', 'source')}`);
  // A link that leads nowhere cannot be written to, as a missing drive cannot.
  renameSync(site.path('Pitcher'), site.path('drive'));
  symlinkSync(site.path('nowhere'), site.path('Pitcher'));
  await dave.ok('post', '-c', 'out', write(site.path('in.txt'), 'in'));
  write(site.path('drive/Outbox/out.txt'), 'out');
  await press(page, 'See problems');
  for (const name of ['Inbox', 'Outbox']) await heading(page, `${name} is missing`);
  rmSync(site.path('Pitcher'));
  renameSync(site.path('drive'), site.path('Pitcher'));
  await arrives('out.txt', 'out');
  await until('the file', () => textOf(site.path('Pitcher/Inbox/dave/in.txt')) === 'in');
  await page.getByText('No problems').waitFor();
});

test("a browser's dropped copies are kept until they are delivered", async (t) => {
  const site = new Site(t);
  const ledger = new Ledger(site.dir);
  t.after(() => ledger.close());
  const staging = new Staging(site.dir, ledger);
  const stage = async (...states) => {
    const path = await staging.take(crypto.randomUUID(), 'a.txt', Readable.from(['a']));
    const sql =
      "INSERT INTO posts (flow, id, rel_path, local_path, deadman, posted, state, due) VALUES (1, '', '', ?, 0, 0, ?, 0)";
    for (const state of states) ledger.run(sql, path, state);
    return path;
  };
  const paths = await Promise.all([
    stage(),
    stage('in-flight'),
    stage('failed'),
    stage('delivered'),
    stage('failed', 'delivered'),
  ]);
  await staging.sweep(() => [paths[3]]);
  assert.deepEqual(
    paths.map((path) => existsSync(path)),
    [true, true, true, true, false],
  );
});

test('each problem is mended by its button', async (t) => {
  const { site, pump, bob, home, page, receiving, arrives } = await alice(t);
  const mended = () => page.getByText('No problems').waitFor();
  await goTo(page, 'Problems');

  const link = await pump.home.ok('user', 'rotate', 'alice');
  await heading(page, 'Pitcher cannot log in to hub');
  await press(page, 'Enter a new link');
  await page.getByRole('textbox', { name: 'New link' }).fill(link);
  await press(page, 'Connect');
  await mended();

  renameSync(site.path('Pitcher/Outbox'), site.path('unplugged'));
  await heading(page, /Outbox is missing/);
  await press(page, 'Create it again');
  await mended();

  await receiving.stop();
  const conf = join(bob.dir, 'config/subscribe/all.conf');
  const generous = textOf(conf);
  write(conf, `${generous}fileSizeMax 3\n`);
  const strict = await bob.start('foreground', 'subscribe/all');
  write(site.path('Pitcher/Outbox/big.txt'), 'too big');
  await heading(page, '1 file did not reach everyone');
  await press(page, 'Show the files');
  await row(page, 'big.txt', 'Failed').click();
  await page.getByRole('dialog').getByText('more than fileSizeMax').waitFor();
  await page.keyboard.press('Escape');
  await strict.stop();
  write(conf, generous);
  await bob.start('foreground', 'subscribe/all');
  await goTo(page, 'Problems');
  await press(page, 'Send again');
  await arrives('big.txt', 'too big');
  await mended();

  const lines = (option) => [
    `broker pitcher://alice@127.0.0.1:${pump.port}/`,
    `${option} ${site.path('copies')}`,
    'retry_ttl 1',
  ];
  home.config('subscribe/copies', ...lines('dirctory'));
  await page.getByText('did you mean "directory"?').waitFor();
  await press(page, 'Edit the config');
  await page.getByRole('textbox').fill(lines('directry').join('\n'));
  await press(page, 'Save');
  await page.getByRole('alert').filter({ hasText: 'copies.conf:2' }).waitFor();
  await page.getByRole('textbox').fill(lines('directory').join('\n'));
  await press(page, 'Save');
  await mended();
  await until(
    'the flow',
    async () =>
      (await home.status('subscribe/copies')).firstAttempt === undefined &&
      (await home.status('subscribe/copies')).state === 'running',
  );

  site.folder('copies/blocked.txt/in the way');
  write(site.path('Pitcher/Outbox/blocked.txt'), 'at last');
  await heading(page, 'Pitcher gave up on 1 file');
  rmSync(site.path('copies/blocked.txt'), { recursive: true });
  await press(row(page, 'gave up'), 'Try again now');
  await until('the file', () => textOf(site.path('copies/blocked.txt')) === 'at last');
  await mended();
});

test('forms edit a hand-written config around its comments, while a server runs it', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const home = site.home('server');
  for (const name of ['a.nc', 'B.NC', 'notes.txt']) write(site.path('data', name), name);
  const lines = [
    '# Model output, by hand',
    `post_broker ${await pump.link('alice', 'source')}`,
    '',
    `PATH  ${site.path('data')}   # the big disk`,
    '# No scratch files',
    String.raw`reject .*\.scratch$  # they are huge`,
    'fileAgeMin 0.1',
  ];
  const file = write(join(home.dir, 'config/watch/model.conf'), `${lines.join('\r\n')}\r\n`);
  const server = await home.start('--server');
  const { page } = await openWindow(t, home);
  await heading(page, 'Up to date');
  assert.equal(await page.getByRole('button', { name: 'Pause' }).count(), 0);
  await goTo(page, 'Folders');
  await press(page, 'Edit: data');
  await heading(page, 'Takes 3 of 3 files');
  await press(page, 'Add a filter');
  await page.getByLabel('Filter 2, pattern').fill('*.nc');
  await heading(page, 'Takes 2 of 3 files');
  await page.getByLabel('Try a file name').fill('x.nc.md5');
  await page.locator('.beside').getByRole('img', { name: 'Skipped' }).waitFor();
  await press(page, 'Save');
  await row(page, '2 filters').waitFor();
  const edited = lines.toSpliced(6, 0, String.raw`accept (?i).*/[^/]*\.nc$`);
  assert.equal(textOf(file), [...edited, 'acceptUnmatched off', ''].join('\r\n'));
  await server.logged(/restarting, since its config has changed/);
  write(site.path('data/new.txt'), 'no');
  write(site.path('data/new.nc'), 'yes');
  await until('the file', () => textOf(join(pump.tree, 'alice/new.nc')));
  assert.deepEqual(filesIn(pump.tree), ['alice/new.nc']);

  await press(page, 'Edit: data');
  assert.equal(await page.getByLabel('Filter 2, pattern').inputValue(), '*.nc');
  write(file, `${textOf(file)}# edited meanwhile\r\n`);
  await press(page, 'Save');
  await page.getByText('has changed since you opened it').waitFor();
  await press(page, 'Cancel');

  await press(page, 'Receive files');
  await page.getByLabel('Folder', { exact: true }).fill(site.path('data/in'));
  await press(page, 'Save');
  await page.getByText('go round in a loop').waitFor();
  await page.getByLabel('Folder', { exact: true }).fill(site.path('incoming'));
  await press(page, 'Save');
  await row(page, 'incoming', 'Active').waitFor();
  await until('its queue', async () => (await home.status('subscribe/incoming')).firstAttempt === undefined);
  write(site.path('data/round.nc'), 'trip');
  await goTo(page, 'Activity');
  await row(page, 'round.nc', 'Received').waitFor();

  await goTo(page, 'Folders');
  await press(page, 'Edit: incoming');
  await press(page, 'Remove');
  await page.getByText('Its files stay').waitFor();
  await press(page, 'Remove');
  await row(page, 'incoming').waitFor({ state: 'detached' });
  assert.equal(textOf(site.path('incoming/alice/round.nc')), 'trip');
  await page.getByRole('dialog').waitFor({ state: 'detached' });
  write(site.path('data/last.nc'), 'nobody waits for it');
  await goTo(page, 'Activity');
  await row(page, 'last.nc', 'Delivered', 'No subscriber').waitFor();

  await server.stop();
  write(site.path('data/after.nc'), 'from the window');
  await press(page, 'See problems');
  await press(page, 'Run them here');
  await until('the file', () => textOf(join(pump.tree, 'alice/after.nc')));
});

test('a trial on one computer follows its pump to another port, and lists a long history', async (t) => {
  const site = new Site(t);
  const home = site.home('laptop');
  const first = await openWindow(t, home);
  await press(first.page, 'Try it on this computer');
  await press(first.page, 'Start');
  await heading(first.page, 'Up to date');
  await first.ui.stop();

  const [, port] = /127\.0\.0\.1:(\d+)/.exec(textOf(join(home.dir, 'config/credentials.conf')));
  const squatter = createServer((socket) => socket.destroy()).listen(Number(port), '127.0.0.1');
  t.after(() => squatter.close());
  await once(squatter, 'listening');
  const ledger = new Ledger(join(home.dir, 'state'));
  ledger.run(`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
    INSERT INTO arrivals SELECT i, 'radar/' || iif(i = 777, 'E\u0301te\u0301[1]', 'scan') || '_' || i || '.h5', '/data/x', 'radar', i, i FROM n`);
  ledger.close();

  const { page } = await openWindow(t, home, { locale: 'fr-CA' });
  await heading(page, 'À jour');
  await goTo(page, 'Historique');
  await page.getByRole('radio', { name: 'Reçus' }).check();
  await page.getByText(/^100\s000 fichiers$/).waitFor();
  const list = page.getByRole('region', { name: 'Reçus' });
  await list.evaluate((element) => (element.scrollTop = 50_000 * 56));
  const top = async () => (await row(page, 'scan_50000.h5').boundingBox()).y;
  const before = await top();
  assert.ok(Math.abs(before - (await list.boundingBox()).y) < 56);
  assert.ok((await page.getByRole('listitem').count()) <= 80);
  write(site.path('home/Pitcher/Outbox/trial.txt'), 'trial');
  await until('the file', () => textOf(site.path('home/Pitcher/Inbox/me/trial.txt')) === 'trial');
  await page.waitForResponse(/history/);
  await page.waitForResponse(/history/);
  assert.equal(await top(), before, 'a new file does not move the rows that are being read');
  await list.press('End');
  await row(page, 'scan_1.h5').waitFor();
  await list.press('Home');
  await row(page, 'trial.txt').waitFor();
  await page.getByRole('searchbox').fill('éTÉ[');
  await page.getByText(/^1 fichier$/).waitFor();
  await row(page, '_777.h5').waitFor();
});

test('a setting stays as chosen while the engine is slow to take it', async (t) => {
  const site = new Site(t);
  const home = site.home('laptop');
  home.config('subscribe/broken', 'dirctory in');
  const { page } = await openWindow(t, home);
  const held = Promise.withResolvers();
  await page.route('**/changeSettings', (route) => held.resolve(route));
  await goTo(page, 'Settings');
  await page.getByLabel('Dark').click();
  const route = await held.promise;
  for (const _ of [1, 2]) await page.waitForResponse('**/snapshot');
  assert.ok(await page.getByLabel('Dark').isChecked());
  await route.continue();
  await until('the setting', () => /dark/.test(textOf(join(home.dir, 'config/desktop.json'))));
});
