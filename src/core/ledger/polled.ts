import type { Ledger } from './ledger.ts';

export interface Polled {
  readonly name: string;
  /** How the listing showed it, after a `?` while the listing could look the same after a change. */
  readonly listing: string;
  /** What was announced. */
  readonly state: string;
  readonly checked: number;
  /** Since when it has been missing from the listing. */
  readonly gone: number | null;
}

/** What a poll has already dealt with. Writes belong within a commit. */
export class PolledRecords {
  readonly #ledger: Ledger;
  readonly #flow: number;

  constructor(ledger: Ledger, flow: number) {
    this.#ledger = ledger;
    this.#flow = flow;
  }

  within(folder: string): Map<string, Polled> {
    const sql = 'SELECT name, listing, state, checked, gone FROM polled WHERE flow = ? AND folder = ?';
    return new Map(this.#ledger.all<Polled>(sql, this.#flow, folder).map((row) => [row.name, row]));
  }

  folders(): string[] {
    const sql = 'SELECT DISTINCT folder FROM polled WHERE flow = ?';
    return this.#ledger.all<{ folder: string }>(sql, this.#flow).map(({ folder }) => folder);
  }

  set(folder: string, { name, listing, state, checked, gone }: Polled): void {
    this.#ledger.run(
      'REPLACE INTO polled VALUES (?, ?, ?, ?, ?, ?, ?)',
      this.#flow,
      folder,
      name,
      listing,
      state,
      checked,
      gone,
    );
  }

  /** For names that are no longer listed. They are kept for `keepMs`, since a mirror or share may lapse. */
  missed(folder: string, rows: Iterable<Polled>, keepMs: number): void {
    const now = Date.now();
    for (const row of rows) {
      if (row.gone === null) this.set(folder, { ...row, gone: now });
      else if (now - row.gone > keepMs)
        this.#ledger.run(
          'DELETE FROM polled WHERE flow = ? AND folder = ? AND name = ?',
          this.#flow,
          folder,
          row.name,
        );
    }
  }
}
