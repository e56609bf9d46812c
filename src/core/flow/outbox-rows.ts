import type { FlowContext } from './context.ts';

const UNCONFIRMED_ROWS = 16;
const ITEMS_A_ROW = 500;

export type Lane = `announcements${string}` | 'reports' | 'sr3 reports';

/** How one kind of item is kept in the ledger. */
export interface RowFormat<Item, Row> {
  seal(items: Item[]): { row: Row; text: string };
  load(text: string): Row;
  /** For an item as large as several. */
  weigh?(item: Item): number;
}

interface Sender<Row> {
  readonly send: (row: Row) => Promise<void>;
  readonly drop: (cause: unknown) => void;
  /** The last row handed to this connection. */
  cursor: number;
  unconfirmed: number;
}

/** What a flow still has to send. Each commit's items are one ledger row, deleted once they are confirmed. */
export class OutboxRows<Item, Row> {
  readonly #context: FlowContext;
  readonly #lane: string;
  readonly #format: RowFormat<Item, Row>;
  /** Rows just written, which need not be read again. */
  readonly #fresh = new Map<number, Row>();
  #filling: Item[] | undefined;
  #weight = 0;
  #sender: Sender<Row> | undefined;

  constructor(context: FlowContext, lane: Lane, format: RowFormat<Item, Row>) {
    this.#context = context;
    this.#lane = lane;
    this.#format = format;
  }

  /** Joins the ledger's current commit group. */
  add(item: Item): void {
    (this.#filling && this.#weight < ITEMS_A_ROW ? this.#filling : this.#startRow()).push(item);
    this.#weight += this.#format.weigh?.(item) ?? 1;
  }

  isEmpty(): boolean {
    return this.#rowAfter(0) === undefined;
  }

  /** Sends every row, from the oldest, over a new connection. `drop` is told if one fails. */
  attach(send: (row: Row) => Promise<void>, drop: (cause: unknown) => void): void {
    this.#sender = { send, drop, cursor: 0, unconfirmed: 0 };
    this.#sendMore();
  }

  detach(): void {
    this.#sender = undefined;
  }

  #startRow(): Item[] {
    const { ledger, id: flow } = this.#context;
    const items: Item[] = (this.#filling = []);
    this.#weight = 0;
    let stored: [id: number, row: Row] | undefined;
    const committed = ledger.commit(() => {
      this.#filling = undefined;
      const { row, text } = this.#format.seal(items);
      const sql = 'INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)';
      stored = [Number(ledger.run(sql, flow, this.#lane, items.length, text).lastInsertRowid), row];
    });
    committed.then(
      () => {
        if (stored && this.#fresh.size < UNCONFIRMED_ROWS && stored[0] > (this.#sender?.cursor ?? 0))
          this.#fresh.set(...stored);
        // The group's other rows are kept first, in these same microtasks.
        queueMicrotask(() => this.#sendMore());
      },
      () => (this.#filling = undefined),
    );
    return items;
  }

  #sendMore(): void {
    for (const sender = this.#sender; sender && sender.unconfirmed < UNCONFIRMED_ROWS;) {
      const id = this.#rowAfter(sender.cursor);
      if (id === undefined) return;
      sender.cursor = id;
      sender.unconfirmed++;
      this.#send(sender, id).catch(sender.drop);
    }
  }

  async #send(sender: Sender<Row>, id: number): Promise<void> {
    const { ledger } = this.#context;
    const stored = (): string =>
      ledger.get<{ items: string }>('SELECT items FROM outbox WHERE id = ?', id)?.items ?? '';
    const row = this.#fresh.get(id) ?? this.#format.load(stored());
    this.#fresh.delete(id);
    await sender.send(row);
    sender.unconfirmed--;
    this.#sendMore();
    await ledger.commit(() => ledger.run('DELETE FROM outbox WHERE id = ?', id));
  }

  #rowAfter(cursor: number): number | undefined {
    const sql = 'SELECT id FROM outbox WHERE flow = ? AND lane = ? AND id > ? ORDER BY id LIMIT 1';
    return this.#context.ledger.get<{ id: number }>(sql, this.#context.id, this.#lane, cursor)?.id;
  }
}
