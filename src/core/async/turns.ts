/** Runs work on one key in the order in which it was asked for, and on different keys side by side. */
export class Turns<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  get isEmpty(): boolean {
    return this.#last.size === 0;
  }

  run<Result>(key: Key, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const over = result.catch(() => {}).finally(() => this.#last.get(key) === over && this.#last.delete(key));
    this.#last.set(key, over);
    return result;
  }
}
