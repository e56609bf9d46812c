import type { Ledger } from './ledger.ts';
import { VOICE_USE_SAVED_MS } from './posts.ts';

const STEP = 5000;
export const KEEP_TRACES_MS = 30 * 86_400_000;
const KEEP_SET_ASIDE_MS = 30 * 86_400_000;

/** How long a flow remembers each kind of row, in milliseconds. */
export interface Memory {
  readonly paths: number;
  readonly seen: number;
}

/** Forgets a flow's old rows, a slice at a time so that commits in between stay quick. */
export async function prune(
  ledger: Ledger,
  flow: number,
  memory: Memory,
  signal: AbortSignal,
): Promise<void> {
  const now = Date.now();
  for (const [table, key] of [
    ['paths', 'path'],
    ['seen', 'key'],
  ] as const) {
    for (let after = ''; !signal.aborted;) {
      const slice = `SELECT ${key} FROM ${table} WHERE flow = ? AND ${key} > ? ORDER BY ${key} LIMIT ${STEP}`;
      const last = ledger.get<{ last: string | null }>(
        `SELECT max(${key}) AS last FROM (${slice})`,
        flow,
        after,
      )?.last;
      if (!last) break;
      const sql = `DELETE FROM ${table} WHERE flow = ? AND ${key} > ? AND ${key} <= ? AND updated < ?`;
      await ledger.commit(() => ledger.run(sql, flow, after, last, now - memory[table]));
      after = last;
    }
  }
  if (signal.aborted) return;
  const sql = 'DELETE FROM duties WHERE flow = ? AND due IS NULL AND failing_since < ?';
  await ledger.commit(() => ledger.run(sql, flow, now - memory.paths - KEEP_SET_ASIDE_MS));
}

/** Forgets the journeys of files sent more than a month ago. */
export async function pruneTraces(ledger: Ledger, signal: AbortSignal, now = Date.now()): Promise<void> {
  const before = now - KEEP_TRACES_MS;
  const oldest = `SELECT max(number) AS last FROM (SELECT number, posted FROM posts ORDER BY number LIMIT ${STEP}) WHERE posted < ?`;
  while (!signal.aborted) {
    const last = ledger.get<{ last: number | null }>(oldest, before)?.last ?? 0;
    await ledger.commit(() => {
      ledger.run('DELETE FROM posts WHERE number <= ?', last);
      ledger.run('DELETE FROM events WHERE post <= ?', last);
      ledger.run('DELETE FROM progress WHERE post <= ?', last);
      if (last > 0) return;
      ledger.run('DELETE FROM presence WHERE time < ?', before);
      ledger.run('DELETE FROM voices WHERE used < ?', before - VOICE_USE_SAVED_MS);
    });
    if (last === 0) return;
  }
}
