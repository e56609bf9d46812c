import assert from 'node:assert/strict';
import { after } from 'node:test';
import { launchChromium } from '../support/chromium.js';
import { Site, textOf, until } from '../support/pitcher.js';

let browser;
after(async () => (await browser)?.close());

/** Opens a page that fails the test if its script throws or breaks the content security policy. */
export async function openPage(t, options = {}) {
  const context = await (
    await (browser ??= launchChromium())
  ).newContext({ viewport: { width: 1040, height: 700 }, locale: 'en-CA', ...options });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.stack));
  page.on(
    'console',
    (line) => /Content Security Policy|Trusted/.test(line.text()) && errors.push(line.text()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  return page;
}

/** Starts `pitcher ui`, and opens its window. */
export async function openWindow(t, home, options) {
  const ui = await home.spawn(['ui'], { env: { HOME: home.site.folder('home') } }).ready();
  const page = await openPage(t, options);
  const url = /http\S+/.exec(ui.stdout)[0];
  await page.goto(url);
  return { ui, url, page };
}

export function press(scope, name) {
  return scope.getByRole('button', { name }).first().click();
}

export function goTo(page, name) {
  return press(page.getByRole('navigation'), name);
}

export function heading(page, name) {
  return page.getByRole('heading', { name }).first().waitFor();
}

export function row(page, ...texts) {
  return texts.reduce((rows, hasText) => rows.filter({ hasText }), page.getByRole('listitem')).first();
}

/** Goes through the first run. */
export async function connect(page, link, folder) {
  await page.getByLabel('Paste the link').fill(link);
  await press(page, 'Continue');
  await heading(page, 'Connect to this pump?');
  await press(page, 'Connect');
  await page.getByLabel('Folder', { exact: true }).fill(folder);
  await press(page, 'Start');
  await page.getByRole('navigation').waitFor();
}

/** Drags real files and folders over the window as a file manager does, and lets go. */
export async function drop(page, files, hovering = async () => {}) {
  const session = await page.context().newCDPSession(page);
  const drag = (type) =>
    session.send('Input.dispatchDragEvent', {
      type,
      x: 600,
      y: 400,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  await drag('dragEnter');
  await drag('dragOver');
  await hovering();
  await drag('drop');
  await heading(page, 'Send files');
}

export async function confirmSend(page) {
  await page.getByRole('dialog').getByRole('button', { name: 'Send', exact: true }).click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

/** Alice's window, connected to a pump at which Bob receives. */
export async function alice(t, via = (link) => link) {
  const site = new Site(t);
  const pump = await site.pump();
  const bob = site.home('bob');
  bob.config(
    'subscribe/all',
    `broker ${await pump.link('bob', 'subscriber')}`,
    `directory ${site.path('bob/in')}`,
    'mirror on',
  );
  const link = await via(await pump.link('alice', 'source'), pump);
  const home = site.home('laptop');
  const [window, receiving] = await Promise.all([
    openWindow(t, home),
    bob.start('foreground', 'subscribe/all'),
  ]);
  await connect(window.page, link, site.path('Pitcher'));
  const arrives = (name, content) =>
    until(`${name} at Bob's`, () => textOf(site.path('bob/in/alice', name)) === content);
  return { site, pump, bob, home, link, receiving, arrives, ...window };
}
