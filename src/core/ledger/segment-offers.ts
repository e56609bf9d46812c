import type { Ledger } from './ledger.ts';

/** One sender's announcement of a segment that is still to be taken. */
export interface OfferRow {
  readonly number: number;
  readonly failures: number;
  readonly exchange: string;
  readonly message: string;
}

const SELECT = 'SELECT rowid AS number, failures, exchange, message FROM segment_offers';

/** What has been offered of one assembly. Writes are within the caller's commit. */
export class OfferRecords {
  readonly #ledger: Ledger;
  readonly #assembly: number;

  constructor(ledger: Ledger, assembly: number) {
    this.#ledger = ledger;
    this.#assembly = assembly;
  }

  add(position: number, sender: string, exchange: string, message: string): void {
    const sql = 'INSERT OR IGNORE INTO segment_offers VALUES (?, ?, ?, 0, ?, ?)';
    this.#ledger.run(sql, this.#assembly, position, sender, exchange, message);
  }

  /** Those that have failed least come first, in the order of the file. */
  first(limit: number): OfferRow[] {
    return this.#ledger.all(
      `${SELECT} WHERE assembly = ? ORDER BY failures, position LIMIT ?`,
      this.#assembly,
      limit,
    );
  }

  of(position: number): OfferRow[] {
    return this.#ledger.all(`${SELECT} WHERE assembly = ? AND position = ?`, this.#assembly, position);
  }

  failed({ number }: OfferRow): void {
    this.#ledger.run('UPDATE segment_offers SET failures = failures + 1 WHERE rowid = ?', number);
  }

  remove({ number }: OfferRow): void {
    this.#ledger.run('DELETE FROM segment_offers WHERE rowid = ?', number);
  }
}
