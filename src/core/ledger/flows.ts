import type { Recipe } from '../config/flow-config.ts';
import type { Ledger } from './ledger.ts';

export interface FlowRow {
  readonly id: number;
  readonly name: string;
}

/** What a flow has not finished. */
export interface Unfinished {
  /** Transfers that wait for their turn or for another try. */
  readonly waiting: number;
  /** Announcements that the bus has not confirmed. */
  readonly unsent: number;
  /** Files given up on, and messages that could not be read. */
  readonly setAside: number;
}

/** The flow under which the node keeps its own notes. */
export const NODE = 0;

export function flowId(ledger: Ledger, name: string): number {
  const known = ledger.get<FlowRow>('SELECT id FROM flows WHERE name = ?', name);
  return known?.id ?? Number(ledger.run('INSERT INTO flows (name) VALUES (?)', name).lastInsertRowid);
}

/** A dry run has rows of its own, so that it marks nothing as done. */
export function rowsName(name: string, isDryRun: boolean): string {
  return isDryRun ? `${name} (dry run)` : name;
}

export function knownFlows(ledger: Ledger): FlowRow[] {
  return ledger.all('SELECT id, name FROM flows ORDER BY name');
}

export function unfinished(ledger: Ledger, flow: number): Unfinished {
  const counts = ledger.get<Unfinished>(
    `SELECT count(due) AS waiting, count(*) - count(due) AS setAside,
       (SELECT coalesce(sum(count), 0) FROM outbox WHERE flow = ? AND lane GLOB 'announcements*') AS unsent
     FROM duties WHERE flow = ?`,
    flow,
    flow,
  );
  return { waiting: 0, unsent: 0, setAside: 0, ...counts };
}

/** One small fact of a flow's, kept as JSON. */
export class Note<Value> {
  readonly #ledger: Ledger;
  readonly #key: readonly [flow: number, name: string];

  constructor(ledger: Ledger, flow: number, name: string) {
    this.#ledger = ledger;
    this.#key = [flow, name];
  }

  read(): Value | undefined {
    const sql = 'SELECT value FROM notes WHERE flow = ? AND name = ?';
    const row = this.#ledger.get<{ value: string }>(sql, ...this.#key);
    return row && (JSON.parse(row.value) as Value);
  }

  /** Writes within the caller's transaction. */
  write(value: Value): void {
    this.#ledger.run('REPLACE INTO notes VALUES (?, ?, ?)', ...this.#key, JSON.stringify(value));
  }

  /** Saves it unless it is so already. */
  async update(value: Value): Promise<void> {
    if (JSON.stringify(value) !== JSON.stringify(this.read())) await this.save(value);
  }

  save(value: Value): Promise<void> {
    return this.#ledger.commit(() => this.write(value));
  }
}

/** How to load the config of a flow that sends, for whoever finishes or follows its work. */
export function recipeNote(ledger: Ledger, flow: number): Note<Recipe> {
  return new Note(ledger, flow, 'recipe');
}
