// Starts the real, installed app, which PITCHER_APP names. Its fuses shut out Node's inspector, so the
// window is reached through Chromium's own port.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { chromium } from 'playwright-core';
import { confirmSend, drop, heading, press, row } from '../desktop/window.js';
import { Site, textOf, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';

function launch(home, args, env = {}) {
  assert.ok(process.env.PITCHER_APP, 'set PITCHER_APP to the installed executable');
  const child = spawn(process.env.PITCHER_APP, args, {
    env: { ...process.env, PITCHER_HOME: home.dir, ...env },
    stdio: 'inherit',
  });
  const exited = once(child, 'exit');
  home.site.processes.push({ kill: () => (child.kill(), exited) });
  return exited;
}

test('the app takes a clicked link, and sends a dropped file', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const [home, port] = [site.home('laptop'), await freePort()];
  // Without the second flag, macOS would wait for someone to unlock the keychain.
  launch(home, [`--remote-debugging-port=${port}`, '--use-mock-keychain']);
  const browser = await until('the app', () =>
    chromium.connectOverCDP(`http://127.0.0.1:${port}`).catch(() => undefined),
  );
  t.after(() => browser.close());
  const page = await until('its window', () => browser.contexts()[0]?.pages()[0]);
  await heading(page, 'Welcome to Pitcher');

  await launch(home, [await pump.link('alice', 'source')]);
  await heading(page, 'Connect to this pump?');
  await press(page, 'Connect');
  await page.getByLabel('Folder', { exact: true }).fill(site.path('Pitcher'));
  await page.getByLabel('Start Pitcher when I log in').uncheck();
  await press(page, 'Start');
  await heading(page, 'Up to date');
  await drop(page, [write(site.path('run.asar'), 'not an archive')]);
  await confirmSend(page);
  await row(page, 'run.asar', 'Delivered').waitFor();
  assert.equal(await (await fetch(`${pump.url}alice/run.asar`)).text(), 'not an archive');
  assert.equal(textOf(`${home.dir}/config/credentials.conf`), undefined);
});

test('with --server it runs a pump, and needs no display', async (t) => {
  const [home, port] = [new Site(t).home('server'), await freePort()];
  home.config('pump', `listen 127.0.0.1:${port}`);
  launch(home, ['--server'], { DISPLAY: undefined, WAYLAND_DISPLAY: undefined });
  const answer = await until('the pump', () => fetch(`http://127.0.0.1:${port}/`).catch(() => undefined));
  assert.equal(answer.status, 200);
});
