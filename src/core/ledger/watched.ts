import { basename, dirname, sep } from 'node:path';
import type { Entry } from '../disk/entry.ts';
import type { Ledger } from './ledger.ts';

export interface Watched extends Pick<Entry, 'kind' | 'size' | 'mtime' | 'ctime' | 'device'> {
  readonly name: string;
  /** The checksum or link target as last announced; null if it never was. */
  readonly content: string | null;
}

const SELECT =
  'SELECT name, kind, size, mtime, ctime, device, content FROM watched WHERE flow = ? AND folder = ?';
const SELECT_ONE = `${SELECT} AND name = ?`;

/** What a watch has already dealt with. */
export class WatchedRecords {
  readonly #ledger: Ledger;
  readonly #flow: number;

  constructor(ledger: Ledger, flow: number) {
    this.#ledger = ledger;
    this.#flow = flow;
  }

  get(path: string): Watched | undefined {
    return this.#ledger.get(SELECT_ONE, this.#flow, dirname(path), basename(path));
  }

  within(folder: string): Watched[] {
    return this.#ledger.all(SELECT, this.#flow, folder);
  }

  set(path: string, { kind, size, mtime, ctime, device }: Entry, content: string | null): void {
    const sql = 'REPLACE INTO watched VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)';
    this.#ledger.run(
      sql,
      this.#flow,
      dirname(path),
      basename(path),
      kind,
      size,
      mtime,
      ctime,
      device,
      content,
    );
  }

  moveTo(path: string, device: number): void {
    const sql = 'UPDATE watched SET device = ? WHERE flow = ? AND folder = ? AND name = ?';
    this.#ledger.run(sql, device, this.#flow, dirname(path), basename(path));
  }

  latestChange(): number {
    const sql = 'SELECT max(ctime) AS ctime FROM watched WHERE flow = ?';
    return this.#ledger.get<{ ctime: number | null }>(sql, this.#flow)?.ctime ?? 0;
  }

  /** Makes the files below `root` that were never announced look new. */
  forgetUnsent(root: string): void {
    const sql = `DELETE FROM watched WHERE flow = ? AND content IS NULL AND kind = 'file' AND instr(folder || ?, ?) = 1`;
    this.#ledger.run(sql, this.#flow, sep, root + sep);
  }

  remove(path: string): void {
    const sql = 'DELETE FROM watched WHERE flow = ? AND folder = ? AND name = ?';
    this.#ledger.run(sql, this.#flow, dirname(path), basename(path));
  }
}
