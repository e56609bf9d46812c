export interface BatchLimits<Item> {
  /** Batches under way at once. */
  readonly concurrency: number;
  readonly items: number;
  readonly bytes?: { readonly max: number; readonly of: (item: Item) => number };
}

interface Waiter<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/** Turns single calls into batches: one item goes at once when idle, and batches grow with the load. */
export class Batcher<Item, Result> {
  readonly #run: (items: Item[]) => Promise<readonly (Result | Error)[]>;
  readonly #limits: BatchLimits<Item>;
  readonly #waiting: Waiter<Item, Result>[] = [];
  #running = 0;
  #scheduled = false;

  /** `run` answers each item in order; an `Error` fails that item alone. */
  constructor(limits: BatchLimits<Item>, run: (items: Item[]) => Promise<readonly (Result | Error)[]>) {
    this.#limits = limits;
    this.#run = run;
  }

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ item, resolve, reject });
      if (this.#scheduled) return;
      this.#scheduled = true;
      setImmediate(() => {
        this.#scheduled = false;
        this.#dispatch();
      });
    });
  }

  #dispatch(): void {
    while (this.#waiting.length > 0 && this.#running < this.#limits.concurrency) {
      void this.#send(this.#waiting.splice(0, this.#nextLength()));
    }
  }

  #nextLength(): number {
    const { items, bytes } = this.#limits;
    if (!bytes) return items;
    let length = 0;
    let total = 0;
    for (const { item } of this.#waiting) {
      total += bytes.of(item);
      if (length === items || (length > 0 && total > bytes.max)) break;
      length++;
    }
    return length;
  }

  async #send(batch: Waiter<Item, Result>[]): Promise<void> {
    this.#running++;
    try {
      const results = await this.#run(batch.map(({ item }) => item));
      if (results.length !== batch.length)
        throw new Error('a batch came back with the wrong number of answers');
      results.forEach((result, index) => {
        if (result instanceof Error) batch[index]?.reject(result);
        else batch[index]?.resolve(result);
      });
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.#running--;
    this.#dispatch();
  }
}
