import type { Announcement } from '../message/announcement.ts';
import { NODE, Note } from './flows.ts';
import type { Ledger } from './ledger.ts';

const KEPT = 500_000;
const TRIM_EVERY = 1000;
const CHECK_MS = 1000;

/** Set once a window has been opened on this ledger. Until then nobody would read the list. */
export function arrivalsWanted(ledger: Ledger): Note<boolean> {
  return new Note(ledger, NODE, 'keep arrivals');
}

/** Returns the function that adds a delivered file to the window's history. */
export function arrivalRecorder(ledger: Ledger): (message: Announcement, path: string) => void {
  let [isWanted, checkedAt] = [false, -Infinity];
  return ({ relPath, source, size, fileOp }, path) => {
    if (!isWanted && performance.now() - checkedAt > CHECK_MS)
      [isWanted, checkedAt] = [arrivalsWanted(ledger).read() ?? false, performance.now()];
    if (!isWanted || (fileOp && size === undefined)) return;
    void ledger.commit(() => {
      const sql = 'INSERT INTO arrivals VALUES (NULL, ?, ?, ?, ?, ?)';
      const number = Number(
        ledger.run(sql, relPath, path, source ?? null, size ?? null, Date.now()).lastInsertRowid,
      );
      if (number % TRIM_EVERY === 0) ledger.run('DELETE FROM arrivals WHERE number <= ?', number - KEPT);
    });
  };
}
