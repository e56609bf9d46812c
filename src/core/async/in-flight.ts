/** Counts unfinished work, so that a producer can wait for room and a stop can wait for quiet. */
export class InFlight {
  #count = 0;
  #waiters: { readonly limit: number; readonly resolve: () => void }[] = [];

  get count(): number {
    return this.#count;
  }

  begin(): void {
    this.#count++;
  }

  readonly end = (): void => {
    this.#count--;
    if (!this.#waiters.some(({ limit }) => this.#count <= limit)) return;
    for (const { limit, resolve } of this.#waiters) if (this.#count <= limit) resolve();
    this.#waiters = this.#waiters.filter(({ limit }) => this.#count > limit);
  };

  /** `work` must handle its own errors. */
  track(work: Promise<unknown>): void {
    this.begin();
    void work.finally(this.end);
  }

  atMost(limit: number): Promise<void> {
    if (this.#count <= limit) return Promise.resolve();
    return new Promise((resolve) => this.#waiters.push({ limit, resolve }));
  }
}
