// Walks through every screen with a small network behind it, and scans each in both themes.
// With SCREENSHOTS=DIR it saves pictures of them too.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import axe from 'axe-core';
import { Site, until, write } from '../support/pitcher.js';
import { confirmSend, drop, goTo, heading, openWindow, press, row } from './window.js';

async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`) });
    const { violations, passes } = await page.evaluate(() => window.axe.run({ preload: false }));
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
    );
    assert.deepEqual(found, [], `${name}, ${colorScheme}`);
    assert.ok(passes.length > 0);
  }
}

/** Two pumps, with subscribers at each. */
async function network(site) {
  const ottawa = await site.pump('ottawa');
  const halifax = await site.pump('halifax', `upstream ${await ottawa.link('halifax', 'feeder')}`);
  const readers = {};
  for (const [pump, name, ...lines] of [
    [ottawa, 'archive'],
    [halifax, 'forecast', 'job local true'],
    [halifax, 'ship'],
  ]) {
    const home = site.home(name);
    home.config(
      'subscribe/all',
      `broker ${await pump.link(name, 'subscriber')}`,
      `directory ${site.path(name, 'in')}`,
      ...lines,
      'accept .*',
    );
    readers[name] = await home.start('foreground', 'subscribe/all');
  }
  const radar = site.home('radar');
  radar.config('post/out', `post_broker ${await ottawa.link('radar', 'source')}`);
  return { ottawa, readers, radar };
}

test('every screen passes an accessibility scan, in light and dark', async (t) => {
  const site = new Site(t);
  const { ottawa, readers, radar } = await network(site);
  const home = site.home('laptop');
  const { page } = await openWindow(t, home, { reducedMotion: 'reduce' });
  const base = site.path('home', 'Pitcher');
  const file = (name, size) => write(site.path('home', 'Field', name), randomBytes(size));

  await heading(page, 'Welcome to Pitcher');
  await inspect(page, 'welcome');
  for (const [way, name] of [
    ['Connect to an sr3 broker', 'broker'],
    ['Import sr3 configs', 'import'],
  ]) {
    await press(page, way);
    await heading(page, way);
    await inspect(page, name);
    await press(page, 'Back');
  }
  await page.getByLabel('Paste the link').fill(await ottawa.link('fieldlab', 'source'));
  await press(page, 'Continue');
  await heading(page, 'Connect to this pump?');
  await inspect(page, 'confirm');
  await press(page, 'Connect');
  await heading(page, 'Where should your files go?');
  await inspect(page, 'choose-folder');
  await press(page, 'Start');
  await heading(page, 'Up to date');
  await inspect(page, 'activity-empty');

  await radar.ok(
    'post',
    '-c',
    'out',
    file('CASFT_1800Z_reflectivity.h5', 2_400_000),
    file('CASFT_1806Z_reflectivity.h5', 2_100_000),
  );
  await drop(page, [file('sounding_YOW_12Z.nc', 900_000), file('buoy_44150_january.csv', 40_000)], () =>
    inspect(page, 'dragging'),
  );
  await page.getByLabel('Only some people').check();
  await inspect(page, 'send');
  await page.getByLabel('Anyone').check();
  await confirmSend(page);
  await row(page, 'buoy_44150', 'Delivered').waitFor();
  await row(page, 'sounding_YOW', 'Delivered').waitFor();

  await readers.ship.stop();
  renameSync(file('ice_chart_gulf.tif', 3_000_000), join(base, 'Outbox', 'ice_chart_gulf.tif'));
  await row(page, 'ice_chart', 'On its way').waitFor();
  await goTo(page, 'Settings');
  await page.getByLabel('Bandwidth limit').fill('4');
  await press(page, 'Save');
  await page.getByText('Saved').waitFor();
  await inspect(page, 'settings');
  await goTo(page, 'Activity');
  await radar.ok('post', '-c', 'out', write(site.path('GDPS_00Z_surface.grib2'), randomBytes(60e6)));
  await until('some progress', () =>
    page.getByRole('progressbar').evaluate(({ position }) => position > 0.2),
  );
  await inspect(page, 'activity');
  await press(page, 'ice_chart');
  await page.getByRole('dialog').getByText('2 of 3 recipients have it').waitFor();
  await inspect(page, 'journey');
  await page.keyboard.press('Escape');

  await goTo(page, 'History');
  await row(page, 'ice_chart').waitFor();
  await inspect(page, 'history');
  await goTo(page, 'Problems');
  await inspect(page, 'no-problems');
  await goTo(page, 'Folders');
  await inspect(page, 'folders');
  await press(page, 'Send a folder');
  await page.getByLabel('Folder', { exact: true }).fill('~/Field');
  await press(page, 'Add a filter');
  await page.getByLabel('Filter 1, pattern').fill('*.h5');
  await heading(page, 'Takes 2 of 4 files');
  await inspect(page, 'folder-form');
  await press(page, 'Cancel');

  home.config(
    'subscribe/models',
    '# Model output',
    `broker pitcher://fieldlab@127.0.0.1:${ottawa.port}/`,
    'dirctory ~/models',
  );
  renameSync(join(base, 'Outbox'), join(base, 'Elsewhere'));
  await goTo(page, 'Problems');
  await until('two problems', async () => (await page.getByRole('listitem').count()) === 2);
  await inspect(page, 'problems');
  await press(page, 'Edit the config');
  await page.getByRole('textbox').waitFor();
  await inspect(page, 'config-text');
  await press(page, 'Cancel');

  await goTo(page, 'Settings');
  await page.getByLabel('Français').check();
  await goTo(page, 'Activité');
  await heading(page, 'Action requise');
  assert.equal(await page.getAttribute('html', 'lang'), 'fr');
  await page.setViewportSize({ width: 780, height: 540 });
  await inspect(page, 'french');
  await goTo(page, 'Dossiers');
  await inspect(page, 'french-folders');
  await press(page, 'Modifier: Inbox');
  await heading(page, /^Prend/);
  await inspect(page, 'french-form');
});
