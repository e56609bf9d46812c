import type { Ledger } from './ledger.ts';

/** `ranges` is a plain download, `segments` a segmented one, and `upload` a file that is being sent. */
export type AssemblyKind = 'ranges' | 'segments' | 'upload';

export interface AssemblyRow<Plan> {
  readonly number: number;
  readonly key: string;
  readonly plan: Plan;
}

/** A range that needs no moving again. */
export interface SegmentRow {
  readonly position: number;
  readonly digest: string;
  /** Whether the bytes are in the older copy of the file, and not in the partial one. */
  readonly inBase: number;
  /** Whether the present posting has announced this digest. */
  readonly announced: number;
  /** Names the run of the program that checked the bytes. */
  readonly run: number;
}

const PAGE = 1000;
const SEGMENT = 'SELECT position, digest, in_base AS inBase, announced, run FROM segments';

/** A flow's unfinished large files of one kind. Writes are within the caller's commit. */
export class AssemblyRecords<Plan> {
  readonly #ledger: Ledger;
  readonly #scope: readonly [flow: number, kind: AssemblyKind];

  constructor(ledger: Ledger, flow: number, kind: AssemblyKind) {
    this.#ledger = ledger;
    this.#scope = [flow, kind];
  }

  get(key: string): AssemblyRow<Plan> | undefined {
    return this.#select('key = ?', key)[0];
  }

  /** Those that have made no progress since. */
  idleSince(time: number): AssemblyRow<Plan>[] {
    return this.#select('updated <= ?', time);
  }

  /** Adds or changes one, and returns its number. */
  put(key: string, plan: Plan): number {
    const sql = `INSERT INTO assemblies VALUES (NULL, ?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET plan = excluded.plan, updated = excluded.updated RETURNING number`;
    const row = this.#ledger.get<{ number: number }>(
      sql,
      ...this.#scope,
      key,
      JSON.stringify(plan),
      Date.now(),
    );
    return row?.number ?? 0;
  }

  remove(number: number): void {
    this.clear(number);
    this.#ledger.run('DELETE FROM segment_offers WHERE assembly = ?', number);
    this.#ledger.run('DELETE FROM assemblies WHERE number = ?', number);
  }

  /** Forgets all of its segments. */
  clear(number: number): void {
    this.#ledger.run('DELETE FROM segments WHERE assembly = ?', number);
  }

  segment(number: number, position: number): SegmentRow | undefined {
    return this.#ledger.get(`${SEGMENT} WHERE assembly = ? AND position = ?`, number, position);
  }

  /** In order, a page at a time. */
  *segments(number: number): Generator<SegmentRow> {
    const sql = `${SEGMENT} WHERE assembly = ? AND position > ? ORDER BY position LIMIT ${PAGE}`;
    for (let after: number | undefined = -1; after !== undefined;) {
      const page: SegmentRow[] = this.#ledger.all(sql, number, after);
      yield* page;
      after = page.at(-1)?.position;
    }
  }

  setSegment(number: number, { position, digest, inBase, announced, run }: SegmentRow): void {
    const { changes } = this.#ledger.run(
      'UPDATE assemblies SET updated = ? WHERE number = ?',
      Date.now(),
      number,
    );
    const sql = 'REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?)';
    if (changes > 0) this.#ledger.run(sql, number, position, digest, inBase, announced, run);
  }

  removeSegment(number: number, position: number): void {
    this.#ledger.run('DELETE FROM segments WHERE assembly = ? AND position = ?', number, position);
  }

  /** Forgets those that were in the partial file. */
  forgetWritten(number: number): void {
    this.#ledger.run('DELETE FROM segments WHERE assembly = ? AND NOT in_base', number);
  }

  forgetUnannounced(number: number): void {
    this.#ledger.run('DELETE FROM segments WHERE assembly = ? AND NOT announced', number);
  }

  tally(number: number): { count: number; inBase: number } {
    const sql = 'SELECT count(*) AS count, total(in_base) AS inBase FROM segments WHERE assembly = ?';
    return this.#ledger.get(sql, number) ?? { count: 0, inBase: 0 };
  }

  /** Keeps what an earlier posting brought, for the next to confirm or replace. */
  unannounce(number: number): void {
    this.#ledger.run('DELETE FROM segments WHERE assembly = ? AND in_base', number);
    this.#ledger.run('UPDATE segments SET announced = 0 WHERE assembly = ?', number);
  }

  /** The bytes of the announced segments, in a file of that size. */
  bytesOf(number: number, size: number, segmentSize: number): number {
    const sql = `SELECT total(min(?3, ?2 - position * ?3)) AS bytes FROM segments WHERE assembly = ?1 AND announced`;
    return this.#ledger.get<{ bytes: number }>(sql, number, size, segmentSize)?.bytes ?? 0;
  }

  #select(condition: string, value: string | number): AssemblyRow<Plan>[] {
    const sql = `SELECT number, key, plan FROM assemblies WHERE flow = ? AND kind = ? AND ${condition}`;
    return this.#ledger
      .all<AssemblyRow<string>>(sql, ...this.#scope, value)
      .map((row) => ({ ...row, plan: JSON.parse(row.plan) as Plan }));
  }
}
