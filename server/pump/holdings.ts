import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import { PIECE_SHELF, pieceName, pieceStem } from './pieces.ts';

/** The shelf of the public tree. Any other is the key of a scope. */
export const PUBLIC_SHELF = '';

/** A file that the pump has stored. */
export interface Holding {
  readonly number: number;
  readonly relPath: string;
  readonly id: string;
  readonly size: number;
  /** A `Trail`, as JSON. */
  readonly trail: string;
  readonly shelf: string;
  /** The exchange of its task, whose quota it counts against. */
  readonly sender: string;
}

type Confirmation = readonly [id: string, relPath: string, code?: number, time?: number, text?: string];

const SELECT = 'SELECT number, rel_path AS relPath, id, size, trail, shelf, sender FROM holdings';
const AT = `${SELECT} WHERE rel_path = ? AND shelf = ?`;
const CONFIRM =
  'DELETE FROM owed WHERE party = ? AND holding IN (SELECT number FROM holdings WHERE rel_path = ? AND id = ?)';
const COPIES = `${SELECT} WHERE rel_path = ?`;

/** What the pump holds, and who has yet to confirm each file. Writes join the current commit group. */
export class Holdings {
  /** The size of them all. */
  bytes = 0;
  /** False while every file is public, which spares look-ups. */
  hasShelves: boolean;
  /** Told of pieces that all who were owed them have confirmed. */
  onSpent: (pieces: Holding[]) => void = () => {};
  #hasPieces: boolean;
  readonly #ledger: Ledger;
  readonly #bytesOf = new Map<string, number>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    const sums = 'SELECT sender, total(size) AS size FROM holdings GROUP BY sender';
    for (const { sender, size } of ledger.all<Holding>(sums)) this.#count(sender, size);
    this.hasShelves =
      ledger.get("SELECT 1 FROM holdings WHERE shelf NOT IN ('', ?)", PIECE_SHELF) !== undefined;
    this.#hasPieces = ledger.get('SELECT 1 FROM holdings WHERE shelf = ?', PIECE_SHELF) !== undefined;
  }

  bytesOf(sender: string): number {
    return this.#bytesOf.get(sender) ?? 0;
  }

  at(relPath: string, shelf: string): Holding | undefined {
    return this.#ledger.get(AT, relPath, shelf);
  }

  /** A path on every shelf, the latest first. */
  copiesOf(relPath: string): Holding[] {
    return this.#ledger.all<Holding>(COPIES, relPath).sort((one, other) => other.number - one.number);
  }

  add({ relPath, id, size, trail, shelf, sender }: Omit<Holding, 'number'>, owedTo: readonly number[]): void {
    void this.remove(relPath, shelf);
    if (shelf === PIECE_SHELF) this.#hasPieces = true;
    else this.hasShelves ||= shelf !== PUBLIC_SHELF;
    this.#count(sender, size);
    void this.#ledger.commit(() => {
      const sql = 'REPLACE INTO holdings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)';
      const number = this.#ledger.run(
        sql,
        relPath,
        id,
        size,
        Date.now(),
        trail,
        shelf,
        sender,
      ).lastInsertRowid;
      for (const party of owedTo) this.#ledger.run('INSERT INTO owed VALUES (?, ?)', number, party);
    });
  }

  remove(relPath: string, shelf: string): Promise<void> | undefined {
    const holding = this.at(relPath, shelf);
    if (!holding) return undefined;
    this.#count(holding.sender, -holding.size);
    return this.#ledger.commit(() => {
      this.#ledger.run('DELETE FROM holdings WHERE number = ?', holding.number);
      this.#ledger.run('DELETE FROM owed WHERE holding = ?', holding.number);
    });
  }

  moveFolder(from: string, to: string, shelf: string): void {
    const sql = `UPDATE OR IGNORE holdings SET rel_path = ?2 || substr(rel_path, length(?1) + 1)
                 WHERE rel_path > ?1 || '/' AND rel_path < ?1 || '0' AND shelf = ?3`;
    void this.#ledger.commit(() => this.#ledger.run(sql, from, to, shelf));
  }

  /** A receipt confirms one piece. Any other event confirms a file, with whatever pieces there are of it. */
  async confirm(party: number, events: readonly Confirmation[]): Promise<void> {
    const pieces = this.#hasPieces ? events.flatMap((event) => this.#piecesOf(event)) : [];
    await this.#ledger.commit(() => {
      for (const [id, relPath, code] of events)
        if (code !== REPORT.receipt) this.#ledger.run(CONFIRM, party, relPath, id);
      for (const { number } of pieces)
        this.#ledger.run('DELETE FROM owed WHERE party = ? AND holding = ?', party, number);
    });
    const spent = pieces.filter((piece) => this.creditorsOf(piece).length === 0);
    if (spent.length > 0) this.onSpent(spent.filter(({ relPath, shelf }) => this.at(relPath, shelf)));
  }

  /** The keys of the registered flows that have not confirmed it. */
  creditorsOf({ number }: Holding): string[] {
    const sql = 'SELECT key FROM owed JOIN parties ON parties.id = owed.party WHERE holding = ?';
    return this.#ledger.all<{ key: string }>(sql, number).map(({ key }) => key);
  }

  /** What a flow has yet to confirm, in order, from after a number. */
  owedTo(party: number, after: number, limit: number): Holding[] {
    const sql = `${SELECT} JOIN owed ON holding = number WHERE party = ? AND holding > ? ORDER BY holding LIMIT ?`;
    return this.#ledger.all(sql, party, after, limit);
  }

  /** Whether a flow has yet to confirm a piece that had arrived by then. */
  owesPieceFrom(party: number, time: number): boolean {
    const sql =
      'SELECT 1 FROM owed JOIN holdings ON number = holding WHERE party = ? AND shelf = ? AND arrived <= ?';
    return this.#hasPieces && this.#ledger.get(sql, party, PIECE_SHELF, time) !== undefined;
  }

  owedCounts(): Map<number, number> {
    const rows = this.#ledger.all<{ party: number; count: number }>(
      'SELECT party, count(*) AS count FROM owed GROUP BY party',
    );
    return new Map(rows.map(({ party, count }) => [party, count]));
  }

  arrivedBefore(time: number, limit: number): Holding[] {
    // They are in order of arrival, so one look at the oldest usually settles it.
    const oldest = this.#ledger.get<{ arrived: number }>(
      'SELECT arrived FROM holdings ORDER BY number LIMIT 1',
    );
    if (!oldest || oldest.arrived >= time) return [];
    const sql = `${SELECT} WHERE number IN (SELECT number FROM holdings ORDER BY number LIMIT ?) AND arrived < ?`;
    return this.#ledger.all(sql, limit, time);
  }

  /** The oldest that none of these flows, or no registered flow at all, has yet to confirm. */
  awaitedByNone(parties: readonly number[] | undefined, limit: number, sender?: string): Holding[] {
    const among = parties ? 'SELECT value FROM json_each(?)' : 'SELECT id FROM parties';
    const sql = `${SELECT} WHERE NOT EXISTS (SELECT 1 FROM owed WHERE holding = number AND +party IN (${among})) ${sender === undefined ? '' : 'AND sender = ?'} ORDER BY number LIMIT ?`;
    return this.#ledger.all(
      sql,
      ...(parties ? [JSON.stringify(parties)] : []),
      ...(sender === undefined ? [] : [sender]),
      limit,
    );
  }

  #piecesOf([id, relPath, code, , text]: Confirmation): Holding[] {
    if (code === REPORT.receipt) return this.copiesOf(pieceName(id, relPath, Number(text)));
    return this.#ledger.all(
      `${SELECT} WHERE rel_path > ?1 || '-' AND rel_path < ?1 || '.'`,
      pieceStem(id, relPath),
    );
  }

  #count(sender: string, bytes: number): void {
    this.bytes += bytes;
    this.#bytesOf.set(sender, this.bytesOf(sender) + bytes);
  }
}
