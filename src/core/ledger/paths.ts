import type { Ledger } from './ledger.ts';

/** Where an operation stands among others on its path. Only one origin's times can be compared. */
export interface Order {
  readonly origin: string;
  readonly time: string;
}

export interface PathState extends Order {
  readonly id: string;
  /** Tells one announced content from another. */
  readonly content: string;
  /** The file as we left it; null after a removal. */
  readonly stamp: string | null;
}

export function isAfter(one: Order, other: Order): boolean {
  return one.origin === other.origin && one.time > other.time;
}

/** The latest operation that a flow has applied to each local path. */
export class PathRecords {
  readonly #ledger: Ledger;
  readonly #flow: number;

  constructor(ledger: Ledger, flow: number) {
    this.#ledger = ledger;
    this.#flow = flow;
  }

  get(path: string): PathState | undefined {
    const sql = 'SELECT origin, time, id, content, stamp FROM paths WHERE flow = ? AND path = ?';
    return this.#ledger.get(sql, this.#flow, path);
  }

  set(path: string, { origin, time, id, content, stamp }: PathState): void {
    const sql = 'REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?)';
    this.#ledger.run(sql, this.#flow, path, origin, time, id, content, stamp, Date.now());
  }
}
