// Who gets a file, how fast, and by which way.
import assert from 'node:assert/strict';
import { randomBytes, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { makeCertificate } from '../support/certificates.js';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { startRabbit } from '../support/rabbitmq.js';
import { alice, confirmSend, connect, drop, goTo, heading, openWindow, press, row } from './window.js';

test('a drop or a folder for named people reaches nobody else, even when it is sent again', async (t) => {
  const { site, pump, page, arrives } = await alice(t);
  const carol = site.home('carol');
  const lines = [`broker ${await pump.link('carol', 'subscriber')}`, `directory ${site.path('carol/in')}`];
  carol.config('subscribe/all', ...lines, 'fileSizeMax 1');
  await carol.start('foreground', 'subscribe/all').then(async (strict) => {
    await drop(page, [write(site.path('private.txt'), 'for carol')]);
    await page.getByLabel('Only some people').check();
    await page.keyboard.press('Enter');
    assert.equal(
      await page.getByLabel('Only some people').evaluate((input) => input.validationMessage),
      'Name at least one person or site.',
    );
    await page.getByLabel('People', { exact: true }).fill('carol!');
    await page.keyboard.press('Enter');
    await page.getByRole('alert').filter({ hasText: '"carol!"' }).waitFor();
    await page.getByLabel('People', { exact: true }).fill('carol');
    await confirmSend(page);
    await row(page, 'private.txt', 'Failed').waitFor();
    await strict.stop();
  });
  carol.config('subscribe/all', ...lines);
  await carol.start('foreground', 'subscribe/all');
  await row(page, 'private.txt').click();
  await press(page, 'Send again');
  await until("Carol's copy", () => textOf(site.path('carol/in/private.txt')) === 'for carol');

  write(site.path('Embargo/draft.txt'), 'for carol too');
  await goTo(page, 'Folders');
  await press(page, 'Send a folder');
  await page.getByLabel('Folder', { exact: true }).fill(site.path('Embargo'));
  await page.getByLabel('Only some people').check();
  await page.getByLabel('People', { exact: true }).fill('carol@hub');
  await press(page, 'Save');
  await row(page, 'Embargo', 'Restricted').waitFor();
  await until("Carol's second", () => textOf(site.path('carol/in/draft.txt')) === 'for carol too');

  await drop(page, [write(site.path('public.txt'), 'for all')]);
  await confirmSend(page);
  await arrives('public.txt', 'for all');
  assert.deepEqual(
    [filesIn(site.path('bob/in')), filesIn(pump.tree)],
    [['alice/public.txt'], ['alice/public.txt']],
  );
});

test('under a bandwidth limit a large file shows its progress each way, and lifting it lets them finish', async (t) => {
  const { site, pump, home, page } = await alice(t);
  const limit = async (text) => {
    await goTo(page, 'Settings');
    await page.getByLabel('Bandwidth limit').fill(text);
    await press(page, 'Save');
  };
  await limit('1,000');
  await page.getByText('Give a number').waitFor();
  await limit('0,2');
  await page.getByText('Saved').waitFor();
  assert.equal(textOf(join(home.dir, 'config/default.conf')), 'byteRateMax 200000\n');

  const bytes = randomBytes(30e6);
  const dave = site.home('dave');
  dave.config('post/out', `post_broker ${await pump.link('dave', 'source')}`);
  await dave.ok('post', '-c', 'out', write(site.path('down.bin'), bytes));
  await drop(page, [write(site.path('up.bin'), bytes)]);
  await confirmSend(page);
  for (const name of ['Receiving: down.bin', 'Sending: up.bin']) {
    const bar = page.getByRole('progressbar', { name });
    await page
      .getByRole('listitem')
      .filter({ has: bar, hasText: /of 30\sMB · .*B\/s · .* left/ })
      .waitFor();
    assert.ok(await bar.evaluate(({ position }) => position > 0 && position < 1));
  }
  await limit('');
  for (const path of [site.path('Pitcher/Inbox/dave/down.bin'), site.path('bob/in/alice/up.bin')]) {
    await until(path, () => existsSync(path));
    assert.ok(readFileSync(path).equals(bytes));
  }
});

// A lower bound only: load can slow this down but not speed it up.
test('the bandwidth limit is shared by all folders, each way', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const [home, dave] = [site.home('laptop'), site.home('dave')];
  const [link, names] = [await pump.link('alice', 'source'), ['a', 'b', 'c', 'd', 'e', 'f']];
  dave.config('post/out', `post_broker ${await pump.link('dave', 'source')}`);
  home.config('default', 'byteRateMax 400000');
  for (const name of names) {
    home.config(`watch/${name}`, `post_broker ${link}`, `path ${site.folder('out', name)}`);
    home.config(
      `subscribe/${name}`,
      `broker ${link}`,
      `directory ${site.path('in', name)}`,
      'accept .*down',
      'reject .*',
    );
  }
  await home.spawn(['ui']).ready();
  const secondsUntil = async (paths) => {
    const start = performance.now();
    await until('the files', () => paths.every(existsSync));
    return (performance.now() - start) / 1000;
  };
  const sent = secondsUntil(names.map((name) => join(pump.tree, 'alice', name)));
  const received = secondsUntil(names.map((name) => site.path('in', name, 'down')));
  for (const name of names) write(site.path('out', name, name), randomBytes(600_000));
  await dave.ok('post', '-c', 'out', write(site.path('down'), randomBytes(600_000)));
  for (const seconds of await Promise.all([sent, received])) assert.ok(seconds > 8, `${seconds} s`);
});

test('a file in segments shows how far a slow recipient has come', async (t) => {
  const { site, pump, page } = await alice(t);
  const slow = site.home('slow');
  slow.config(
    'subscribe/all',
    `broker ${await pump.link('slow', 'subscriber')}`,
    `directory ${site.path('slow/in')}`,
    'byteRateMax 500k',
  );
  await slow.start('foreground', 'subscribe/all');
  await drop(page, [write(site.path('huge.bin'), Buffer.alloc(70e6, 'pitcher'))]);
  await confirmSend(page);
  await row(page, 'huge.bin', '1 of 2 recipients have it').click();
  const bar = page.getByRole('dialog').getByRole('progressbar', { name: 'slow' });
  assert.ok(await bar.evaluate(({ position }) => position > 0 && position < 1));
});

test('a link goes through the proxy in the settings, whose password is kept out of them', async (t) => {
  const site = new Site(t);
  const { certFile: cert, keyFile: key } = await makeCertificate(site.dir);
  const pump = await site.pump('hub', `tlsCertificate ${cert}`, `tlsKey ${key}`);
  const fingerprint = new X509Certificate(readFileSync(cert)).fingerprint256;
  // Only the proxy knows where this name leads.
  const link = (await pump.link('alice', 'source')).replace(
    /@.*/,
    `@pump.invalid:${pump.port}/?fp=${fingerprint}`,
  );
  const asked = new Set();
  const proxy = createServer().on('connect', ({ url, headers }, client) => {
    client.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:s3cret/')}`)
      return client.end('HTTP/1.1 407 Who\r\n\r\n');
    asked.add(url);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connectSocket(pump.port, '127.0.0.1').on('error', () => client.destroy())).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => proxy.close());
  const address = `127.0.0.1:${proxy.address().port}`;
  const home = site.home('laptop');
  write(join(home.dir, 'config/desktop.json'), JSON.stringify({ proxy: `http://${address}` }));
  const { page } = await openWindow(t, home);

  await page.getByLabel('Paste the link').fill(link);
  await press(page, 'Continue');
  await press(page, 'Connect');
  await page.getByRole('alert').filter({ hasText: 'answered 407' }).waitFor();
  await page.getByLabel('Proxy').fill(`me:s3cret%2F@${address}`);
  await press(page, 'Connect');
  await heading(page, 'Where should your files go?');
  await press(page, 'Back');
  await connect(page, link, site.path('Pitcher'));
  write(site.path('Pitcher/Outbox/a.txt'), 'tunnelled');
  await row(page, 'a.txt', 'Delivered').waitFor();
  assert.deepEqual([...asked], [`pump.invalid:${pump.port}`]);
  assert.equal(JSON.parse(textOf(join(home.dir, 'config/desktop.json'))).proxy, `http://me@${address}`);
});

test('an sr3 broker is joined by its address, and imported configs run once they are turned on', async (t) => {
  const site = new Site(t);
  const rabbit = await startRabbit();
  t.after(() => rabbit.stop());
  const { password } = new URL(rabbit.url());
  const address = rabbit.url().replace(`:${password}@`, '@');
  const web = await site.pump('web');
  const source = site.home('source');
  source.config(
    'post/out',
    `post_broker ${rabbit.url()}`,
    'post_exchange xpublic',
    `post_baseUrl ${web.url}`,
    `post_baseDir ${web.tree}`,
  );
  const post = (name) => source.ok('post', '-c', 'out', write(join(web.tree, name), name));
  const home = site.home('laptop');
  const { page } = await openWindow(t, home);

  await press(page, 'Connect to an sr3 broker');
  await page.getByLabel('Broker address').fill(address);
  await page.getByLabel('Password').fill('wrong');
  await page.getByLabel('Topics').fill('radar.#');
  await page.keyboard.press('Enter');
  await page.getByText('does not accept this login').waitFor();
  await page.getByLabel('Password').fill(password);
  await page.keyboard.press('Enter');
  await heading(page, 'Up to date');
  await post('text/other.txt');
  await post('radar/a.gif');
  await row(page, 'a.gif', 'Received').waitFor();
  assert.deepEqual(filesIn(site.path('home/Pitcher')), ['radar/a.gif']);

  const lines = [`broker ${address}`, 'exchange xpublic', 'subtopic text.#'];
  for (const name of ['text', 'stale'])
    write(site.path(`sr3/subscribe/${name}.conf`), [...lines, `directory ${site.path(name)}`].join('\n'));
  write(site.path('sr3/subscribe/python.conf'), [...lines, 'callback my.plugin'].join('\n'));
  await goTo(page, 'Folders');
  await press(page, 'Add a connection');
  await press(page, 'Import sr3 configs');
  await page.getByLabel('config folder').fill(site.path('sr3'));
  await press(page, 'Import');
  await row(page, 'subscribe/python', 'python.conf:4', 'Needs changes').waitFor();
  await page.getByLabel('Use subscribe/text').check();
  await press(page, 'Done');
  await heading(page, 'Up to date');
  await until('its queue', () =>
    home.status('subscribe/text').then(({ state, firstAttempt }) => state === 'running' && !firstAttempt),
  );
  await post('text/b.txt');
  await until('the file', () => textOf(site.path('text/b.txt')) === 'text/b.txt');
  assert.equal(existsSync(site.path('stale')), false);
});
