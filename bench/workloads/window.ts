import { mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Page } from 'playwright-core';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { launchChromium } from '../../test/support/chromium.js';
import { makeSmallFiles, untilDelivered } from '../files.ts';
import { startPitcher } from '../pitcher.ts';
import type { Rig } from '../rig.ts';
import { atMost, type Row } from '../table.ts';
import { interleave, percentile } from '../trials.ts';

const TICK_MS = 100;
const FILES_A_TICK = 100;

/** Runs in the page: notes the time between frames, and scrolls the history if it is shown. */
const WATCH_FRAMES = `window.gaps = [];
  requestAnimationFrame(function frame(now) {
    if (window.last) gaps.push(now - last);
    window.last = now;
    document.querySelector('.scroller')?.scrollBy(0, 40);
    requestAnimationFrame(frame);
  })`;

function fillHistory(stateDir: string, count: number): void {
  const ledger = new Ledger(stateDir);
  const sql = `WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)
    INSERT INTO arrivals SELECT i, 'radar/scan_' || i || '.h5', '/data/radar/scan_' || i || '.h5', 'radar', i, i FROM n`;
  ledger.run(sql, count);
  ledger.close();
}

function press(page: Page, name: string): Promise<void> {
  return page.getByRole('button', { name }).first().click();
}

/** One node sends, pumps and receives 1,000 files a second, while its window shows them and then scrolls. */
export async function window(rig: Rig): Promise<Row[]> {
  const [rows, files] = [rig.scaled(100_000), rig.scaled(10_000)];
  await using browser = await launchChromium();
  const [result] = await interleave(rig.runs, [{ name: 'window' }], async () => {
    const [home, staged, base] = [rig.folder(), rig.folder(), rig.folder()];
    fillHistory(join(home, 'state'), rows);
    const samples = makeSmallFiles(staged, 'run', files);
    await using ui = await startPitcher(home, ['ui']);
    await using page = await browser.newPage({ viewport: { width: 1040, height: 720 }, locale: 'en' });
    await page.goto(ui.readyLine.replace(/^.*? (?=http)/, ''));
    await press(page, 'Try it on this computer');
    await page.getByLabel('Folder', { exact: true }).fill(base);
    await press(page, 'Start');
    await page.getByRole('navigation').waitFor();
    await page.evaluate(WATCH_FRAMES);

    const start = performance.now();
    const flood = (async () => {
      for (const [index, { relPath }] of samples.entries()) {
        if (index % FILES_A_TICK === 0)
          await sleep(Math.max(0, start + (index / FILES_A_TICK) * TICK_MS - performance.now()));
        mkdirSync(dirname(join(base, 'Outbox', relPath)), { recursive: true });
        renameSync(join(staged, relPath), join(base, 'Outbox', relPath));
      }
    })();
    await sleep((files / FILES_A_TICK / 2) * TICK_MS);
    await press(page, 'History');
    await page.getByRole('radio', { name: 'Received' }).check();
    await flood;
    await untilDelivered(join(base, 'Inbox', 'me'), samples, ui.check);
    const gaps = await page.evaluate<number[]>('gaps');

    const typed = performance.now();
    await page.getByRole('searchbox').fill(`SCAN_${rows}.`);
    await page.getByText('1 file', { exact: true }).waitFor();
    return { frame: percentile(gaps, 99), search: performance.now() - typed };
  });
  const { frame = Number.NaN, search = Number.NaN } = result?.medians ?? {};
  return [
    atMost("The window's frame time at 1,000 files/s, p99 ms", frame, 50),
    atMost(`Search ${rows} history rows, from typing to result, ms`, search, 1000),
  ];
}
