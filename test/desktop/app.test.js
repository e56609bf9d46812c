// Runs src/main, the preload script, the engine's process and the window together, with a stand-in for Electron.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { LocalFolder } from '../../src/core/jobs/local-folder.ts';
import { presetLink } from '../../src/main/launch.ts';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { app, becomeReady, nativeTheme, powerMonitor, reboot, system } from './electron-stand-in.ts';
import { confirmSend, drop, goTo, heading, openPage, press, row } from './window.js';

registerHooks({
  resolve: (name, context, next) =>
    next(name === 'electron' ? new URL('electron-stand-in.ts', import.meta.url).href : name, context),
});
const { start } = await import('../../src/main/start.ts');

function quit() {
  app.quit();
  return system.exit.promise;
}

function launch(home, args = [], prepare = () => {}) {
  reboot();
  Object.assign(process.env, { PITCHER_HOME: home.dir, HOME: home.site.folder('home') });
  system.paths.set('appData', home.site.path('appData'));
  prepare();
  start(['pitcher', ...args]);
  becomeReady();
  home.site.processes.push({ kill: quit });
}

function invoke(senderFrame, ...request) {
  return system.channels.get('pitcher')({ senderFrame }, ...request);
}

async function ask(method, input = {}) {
  const window = await until('the window', () => system.windows[0]);
  const reply = await invoke(window.webContents.mainFrame, method, input);
  return reply.fault ? reply : reply.value;
}

const trayShows = (state) =>
  until(
    `the tray to show ${state}`,
    () => system.trays[0]?.menu && basename(system.trays[0].image) === `${state}.png`,
  );
const menuItem = (label) => system.trays[0].menu.template.find((item) => item.label === label);

/** Shows the app's window in Chromium, with the built preload script, and main's own answers to its requests. */
async function showWindow(t, site) {
  const window = await until('the window', () => system.windows[0]);
  const page = await openPage(t);
  await page.route('**', async (route) => {
    const url = route.request().url().replace('http://localhost/', window.webContents.mainFrame.url);
    const response = await system.schemes.get('app')(new Request(url));
    await route.fulfill({
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body: Buffer.from(await response.arrayBuffer()),
    });
  });
  await page.exposeFunction('invoke', (channel, ...request) =>
    system.channels.get(channel)({ senderFrame: window.webContents.mainFrame }, ...request),
  );
  await page.addInitScript(`((require) => { ${readFileSync(window.options.webPreferences.preload, 'utf8')} })(() => ({
    contextBridge: { exposeInMainWorld: (name, api) => (window[name] = api) },
    ipcRenderer: { invoke: (...request) => window.invoke(...request) },
    webUtils: { getPathForFile: ({ name }) => ${JSON.stringify(site.dir)} + '/' + name },
  }))`);
  await page.goto('http://localhost/');
  return page;
}

test('a clicked link sets the app up, and it carries on through a closed window, a dead engine and a restart', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const link = await pump.link('alice', 'source');
  const home = site.home('laptop');
  launch(home, [link]);
  const page = await showWindow(t, site);
  await heading(page, 'Connect to this pump?');
  await press(page, 'Connect');
  system.picked = [site.path('Chosen')];
  await press(page, 'Choose…');
  await until(
    'the choice',
    async () => (await page.getByLabel('Folder', { exact: true }).inputValue()) === site.path('Chosen'),
  );
  await press(page, 'Start');
  await heading(page, 'Up to date');
  assert.deepEqual(system.protocols, ['pitcher']);
  assert.match(
    await until('the login item', () => textOf(site.path('appData/autostart/pitcher.desktop'))),
    /^Exec=".*" --hidden$/m,
  );

  await drop(page, [write(site.path('dropped.nc'), 'in place')]);
  await confirmSend(page);
  await row(page, 'dropped.nc', 'Delivered').waitFor();
  assert.equal(textOf(join(pump.tree, 'alice/dropped.nc')), 'in place');
  await goTo(page, 'Folders');
  await press(page, 'Open folder: Inbox');
  await until('the folder to open', () => system.opened[0] === site.path('Chosen/Inbox'));
  await goTo(page, 'Settings');
  await page.getByLabel('Dark').check();
  await until('the theme', () => nativeTheme.themeSource === 'dark');
  await page.close();
  system.windows[0].destroy();

  const bob = site.home('bob');
  bob.config('post/out', `post_broker ${await pump.link('bob', 'source')}`);
  system.engines[0].kill('SIGKILL');
  await bob.ok('post', '-c', 'out', write(site.path('R&D <b>.txt'), 'for alice'));
  await until('the file', () => textOf(site.path('Chosen/Inbox/bob/R&D <b>.txt')) === 'for alice');
  assert.equal(system.engines.length, 2);
  const notification = await until('a notification', () => system.notifications[0]);
  assert.deepEqual(
    [notification.options.title, notification.options.body],
    ['A file arrived', 'R&D ‹b›.txt'],
  );
  await trayShows('idle');
  const [newest] = menuItem('Recent files').submenu;
  assert.equal(newest.label, 'R&&D <b>.txt');
  newest.click();
  assert.deepEqual([system.revealed, system.opened.length], [[site.path('Chosen/Inbox/bob/R&D <b>.txt')], 1]);
  notification.emit('click');
  assert.deepEqual(await ask('nextPrompt'), { page: 'activity' });

  menuItem('Pause').click();
  await trayShows('paused');
  write(site.path('Chosen/Outbox/later.txt'), 'after the pause');
  menuItem('Quit Pitcher').click();
  assert.equal(await system.exit.promise, 0);
  assert.equal(system.engines[1].exitCode, 0);
  assert.equal(existsSync(join(pump.tree, 'alice/later.txt')), false);
  const secret = new URL(link).password;
  for (const file of filesIn(home.dir))
    assert.ok(!readFileSync(join(home.dir, file), 'latin1').includes(secret), file);

  launch(home, ['--hidden']);
  await trayShows('paused');
  assert.equal(system.windows.length, 0);
  menuItem('Resume').click();
  await until('the waiting file', () => textOf(join(pump.tree, 'alice/later.txt')) === 'after the pause');
  await pump.process.stop();
  await trayShows('offline');
  await pump.restart();
  powerMonitor.emit('resume');
  await trayShows('idle');
  rmSync(site.path('Chosen/Outbox'), { recursive: true });
  await trayShows('attention');
  await until('a notification', () =>
    system.notifications.some(({ options }) => /Outbox is missing/.test(options.title)),
  );
  await quit();

  launch(home, [], () => (system.isUnlocked = false));
  await trayShows('attention');
  assert.deepEqual(
    (await ask('snapshot')).problems.map(({ kind }) => kind),
    ['login'],
  );
  assert.match(textOf(join(home.dir, 'state/logins.json')), /alice@/);
});

test('the engine starts again after a fatal error, or a rejection that nothing handles', async (t) => {
  const site = new Site(t);
  const home = site.home('laptop');
  write(join(home.dir, 'state/logins.json'), '{"damaged');
  launch(home, ['--hidden']);
  await trayShows('idle');
  system.engines[0].emit('error', 'FatalError', 'Reached heap limit', '{}');
  system.engines[0].kill('SIGKILL');
  await until('a second engine', () => system.engines[1]);

  const plugIn = write(
    site.path('faulty.mjs'),
    'export default () => (Promise.reject(Error("astray")), {});',
  );
  home.config('flow/faulty', `callback ${plugIn}`, 'sleep 60', `directory ${site.path('in')}`);
  await until('a third engine', () => system.engines[2]);
  assert.match(textOf(join(home.dir, 'state/log/desktop.log')), /astray/);
});

test('the window is shut in, and only its own page is heard', async (t) => {
  launch(new Site(t).home('laptop'));
  await trayShows('idle');
  const [{ options, webContents }] = system.windows;
  const { contextIsolation, sandbox, nodeIntegration } = options.webPreferences;
  assert.deepEqual([contextIsolation, sandbox, nodeIntegration], [true, true, false]);
  assert.deepEqual(webContents.mayOpen({}), { action: 'deny' });
  const preventDefault = t.mock.fn();
  webContents.emit('will-navigate', { preventDefault });
  assert.equal(preventDefault.mock.callCount(), 1);
  assert.equal(await new Promise((grant) => system.mayHave(webContents, 'media', grant)), false);

  const fetchPage = (url) => system.schemes.get('app')(new Request(url));
  assert.match(
    (await fetchPage('app://pitcher/')).headers.get('content-security-policy'),
    /^default-src 'none'; script-src 'self';/,
  );
  for (const url of [
    'app://pitcher/assets/..%2f..%2fbin%2fengine.js',
    'app://pitcher/../../package.json',
    'app://other/',
  ])
    assert.equal((await fetchPage(url)).status, 404, url);

  for (const frame of [null, { url: webContents.mainFrame.url }])
    assert.throws(() => invoke(frame, 'snapshot', {}), /may not talk/);
  assert.match((await ask('reveal', { path: 7 })).detail, /a bad reveal request/);
  assert.match((await ask('pause', { paused: 'yes' })).detail, /a bad pause request/);
  assert.match((await ask('constructor')).detail, /no such request/);
});

test('a second instance hands its link to the first, and ends', async (t) => {
  const home = new Site(t).home('laptop');
  launch(home, [], () => (system.hasLock = false));
  assert.equal(await system.exit.promise, 0);
  assert.deepEqual([system.engines, system.trays], [[], []]);

  launch(home, ['--hidden']);
  await trayShows('idle');
  app.emit('second-instance', {}, [
    'Pitcher.exe',
    '--allow-file-access-from-files',
    'pitcher://a:b@127.0.0.1:1/',
  ]);
  assert.deepEqual(await ask('nextPrompt'), { link: 'pitcher://a:b@127.0.0.1:1/' });
  app.emit('open-url', { preventDefault() {} }, 'pitcher://c:d@127.0.0.1:1/');
  assert.deepEqual(await ask('nextPrompt'), { link: 'pitcher://c:d@127.0.0.1:1/' });
  assert.equal(system.windows.length, 1);
});

test('--server leaves the display behind, runs the configs with no window, and stops cleanly', async (t) => {
  const [home, port] = [new Site(t).home('server'), await freePort()];
  home.config('pump', `listen 127.0.0.1:${port}`);
  const execve = t.mock.method(process, 'execve', () => {
    throw new Error('replaced');
  });
  assert.throws(() => launch(home, ['--server']), /replaced/);
  const [, ...again] = execve.mock.calls[0].arguments[1];
  assert.ok(again.includes('--ozone-platform=headless'));

  launch(home, again);
  await until('the pump', () =>
    fetch(`http://127.0.0.1:${port}/`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  assert.deepEqual([system.windows, system.trays], [[], []]);
  const exited = once(system.engines[0], 'exit');
  assert.equal(await quit(), 0);
  assert.deepEqual(await exited, [0, null]);

  home.config('pump', 'lsten 1');
  launch(home, again);
  assert.equal(await system.exit.promise, 1);
});

test('given the job runner as its argument, the app runs that job and opens nothing', async (t) => {
  const site = new Site(t);
  const [stateDir, name] = [site.folder('state'), 'pabcdefghijklmn'];
  await new LocalFolder(stateDir, name).enqueue({
    command: ['touch', 'ran'],
    environment: {},
    cwd: site.dir,
  });
  reboot();
  t.mock.property(process, 'argv', ['pitcher', '/anywhere/job-runner.js', stateDir, name]);
  await import('../../src/main/index.ts');
  assert.equal(await system.exit.promise, 0);
  assert.deepEqual([textOf(site.path('ran')), system.paths.size], ['', 0]);
});

test("an administrator's link is found however the file was saved", (t) => {
  const site = new Site(t);
  const link = 'pitcher://alice:abc@pump.example.org:8480/?fp=00ff';
  const text = `[pitcher]\r\n; link=pitcher://old:x@y/\r\nLink = "${link}"\r\n`;
  for (const bytes of [text, `\uFEFFlink=${link}`, Buffer.from(`\uFEFF${text}`, 'utf16le')])
    assert.equal(presetLink(write(site.path('preset.ini'), bytes)), link);
  assert.equal(presetLink(site.path('absent.ini')), undefined);
});
