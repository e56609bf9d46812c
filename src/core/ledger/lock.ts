import { hash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { isBusy } from './sqlite-errors.ts';

export interface Lock {
  release(): void;
}

/**
 * Takes the named lock, or returns nothing if another has it. It is a file lock of the system's, so it
 * dies with its process; SQLite is the portable way to one.
 */
export function tryLock(stateDir: string, name: string, waitMs = 0): Lock | undefined {
  const folder = join(stateDir, 'locks');
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const db = new DatabaseSync(join(folder, hash('sha256', name).slice(0, 32)), { timeout: waitMs });
  try {
    db.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
    return { release: () => db.close() };
  } catch (error) {
    db.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}

export function isLocked(stateDir: string, name: string): boolean {
  const lock = tryLock(stateDir, name);
  lock?.release();
  return lock === undefined;
}
