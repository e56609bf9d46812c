import type { Ledger } from './ledger.ts';
import type { Order } from './paths.ts';

/** `unreadable` rows are messages that could not be decoded; nothing tries them again. */
export type Stage = 'receive' | `pull ${string}` | 'upload' | 'segment' | 'unreadable';

export interface Schedule {
  /** Null once given up. */
  readonly due: number | null;
  readonly attempts: number;
  readonly failingSince: number | null;
  readonly error: string | null;
}

export interface NewDuty extends Order {
  readonly path: string;
  /** Tells a repeat from another duty on the same path. */
  readonly key: string;
  readonly exchange: string;
  readonly message: string;
}

export interface DutyRow extends Schedule {
  readonly path: string;
  readonly exchange: string;
  readonly message: string;
}

export interface SetAside {
  readonly flow: string;
  readonly stage: Stage;
  readonly path: string;
  readonly error: string;
}

/** The transfers that one stage of one flow still owes. */
export class DutyRecords {
  readonly #ledger: Ledger;
  readonly #scope: readonly [flow: number, stage: Stage];
  /** Spares a flow that has had no failure a query for each file. Only the owner adds rows. */
  #everAny: boolean;

  constructor(ledger: Ledger, flow: number, stage: Stage) {
    this.#ledger = ledger;
    this.#scope = [flow, stage];
    this.#everAny =
      ledger.get('SELECT 1 FROM duties WHERE flow = ? AND stage = ?', flow, stage) !== undefined;
  }

  /** Returns false for a repeat of a duty that is already there. */
  insert(duty: NewDuty, { due, attempts, failingSince, error }: Schedule): boolean {
    const { path, key, origin, time, exchange, message } = duty;
    this.#everAny = true;
    const sql = 'INSERT OR IGNORE INTO duties VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)';
    const values = [path, key, origin, time, exchange, message, due, attempts, failingSince, error];
    return this.#ledger.run(sql, ...this.#scope, ...values).changes > 0;
  }

  get(id: number): DutyRow | undefined {
    return this.#ledger.get(
      `SELECT path, exchange, message, due, attempts, failing_since AS failingSince, error
       FROM duties WHERE id = ?`,
      id,
    );
  }

  earliest(limit: number, until = Number.MAX_SAFE_INTEGER): { id: number; due: number }[] {
    const sql = 'SELECT id, due FROM duties WHERE flow = ? AND stage = ? AND due <= ? ORDER BY due LIMIT ?';
    return this.#ledger.all(sql, ...this.#scope, until, limit);
  }

  /** Whether any is waiting whose path lies below this one. */
  hasBelow(path: string): boolean {
    const sql = `SELECT 1 FROM duties WHERE flow = ?1 AND stage = ?2 AND path > ?3 || '/' AND path < ?3 || '0' AND +due NOT NULL`;
    return this.#ledger.get(sql, ...this.#scope, path) !== undefined;
  }

  /** The waiting duty that has been tried least. */
  leastTried(): DutyRow | undefined {
    const sql =
      'SELECT id FROM duties WHERE flow = ? AND stage = ? AND due NOT NULL ORDER BY attempts LIMIT 1';
    const row = this.#ledger.get<{ id: number }>(sql, ...this.#scope);
    return row && this.get(row.id);
  }

  reschedule(id: number, { due, attempts, failingSince, error }: Schedule): void {
    const sql = 'UPDATE duties SET due = ?, attempts = ?, failing_since = ?, error = ? WHERE id = ?';
    this.#ledger.run(sql, due, attempts, failingSince, error, id);
  }

  makeDue(id: number, now: number): void {
    this.#ledger.run('UPDATE duties SET due = ? WHERE id = ?', now, id);
  }

  makeAllDue(now: number): void {
    const sql = 'UPDATE duties SET due = ? WHERE flow = ? AND stage = ? AND due > ?';
    this.#ledger.run(sql, now, ...this.#scope, now);
  }

  remove(id: number): void {
    this.#ledger.run('DELETE FROM duties WHERE id = ?', id);
  }

  /** The duties on `path` that an operation of this order makes needless, and perhaps its own. */
  upTo(
    path: string,
    { origin, time }: Order,
  ): { id: number; time: string; message: string; due: number | null }[] {
    const sql =
      'SELECT id, time, message, due FROM duties WHERE flow = ? AND stage = ? AND path = ? AND origin = ? AND time <= ?';
    return this.#everAny ? this.#ledger.all(sql, ...this.#scope, path, origin, time) : [];
  }
}

export function listSetAside(ledger: Ledger): SetAside[] {
  return ledger.all(
    `SELECT flows.name AS flow, stage, path, error FROM duties JOIN flows ON flows.id = duties.flow
     WHERE due IS NULL ORDER BY duties.id`,
  );
}

/** Gives a flow's abandoned transfers a fresh start, and returns how many. */
export function revive(ledger: Ledger, flow: number): number {
  const sql = `UPDATE duties SET due = ?, attempts = 0, failing_since = NULL
               WHERE flow = ? AND due IS NULL AND stage != 'unreadable'`;
  return Number(ledger.run(sql, Date.now(), flow).changes);
}
