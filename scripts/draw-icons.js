// Draws the app's and the tray's PNG icons from assets/icon.svg. The installers make their own formats from icon.png.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { launchChromium } from '../test/support/chromium.js';

const ASSETS = join(import.meta.dirname, '../assets');
const icon = readFileSync(join(ASSETS, 'icon.svg'), 'utf8').replace(/<\/?svg.*?>/g, '');
const pitcher = /<g id="pitcher">.*?<\/g>/s.exec(icon)[0];

// Each state has a shape of its own, since macOS shows no colours.
const BADGES = {
  idle: undefined,
  busy: ['#12a150', 'M-8 15v-30l-9 10M8-15v30l9-10'],
  paused: ['#66717f', 'M-8-12v24M8-12v24'],
  offline: ['#c77700', 'M-11-11l22 22M11-11l-22 22'],
  attention: ['#d92d3c', 'M0-15v16M0 15v.1'],
};

function badge(ground, strokes, ink) {
  return `<g transform="translate(88 88)"><circle r="30" fill="${ground}"/>
    <path d="${strokes}" fill="none" stroke="${ink}" stroke-width="9" stroke-linecap="round" stroke-linejoin="round"/></g>`;
}

function template(strokes) {
  const mark = strokes ? `<circle cx="88" cy="88" r="37"/>${badge('#fff', strokes, '#000')}` : '';
  return `<mask id="shape"><g transform="translate(-20 -22) scale(1.3)">${pitcher}</g>${mark}</mask>
    <rect width="128" height="128" mask="url(#shape)"/>`;
}

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1024, height: 1024 } });

async function draw(name, size, viewBox, shapes) {
  await page.setContent(`<svg width="${size}" height="${size}" viewBox="${viewBox}">${shapes}</svg>`);
  await page.addStyleTag({ content: 'body { margin: 0 } svg { display: block }' });
  await page.locator('svg').screenshot({ path: join(ASSETS, name), omitBackground: true });
}

await draw('icon.png', 1024, '0 0 128 128', icon);
for (const [state, [colour, strokes] = []] of Object.entries(BADGES)) {
  for (const [suffix, scale] of Object.entries({ '': 1, '@2x': 2 })) {
    await draw(
      `tray/${state}${suffix}.png`,
      16 * scale,
      '10 10 108 108',
      icon + (strokes ? badge(colour, strokes, '#fff') : ''),
    );
    await draw(`tray/${state}Template${suffix}.png`, 18 * scale, '10 10 108 108', template(strokes));
  }
}
await browser.close();
