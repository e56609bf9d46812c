import { addAbortListener } from 'node:events';
import { Failure } from '../errors.ts';

const STALL_MS = 2000;

/**
 * Bounds the requests under way to one server. When those stall, the rest fail at once and go to the
 * ledger for a retry, since waiting here would fill the flow's window and hold up other servers.
 */
export class Gate {
  readonly #name: string;
  #free: number;
  #waiting: PromiseWithResolvers<void>[] = [];
  #progressAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(name: string, slots: number) {
    this.#name = name;
    this.#free = slots;
  }

  /** `signal` ends the wait for a slot. */
  async run<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    if (this.#free > 0) {
      this.#free--;
      this.progress();
    } else {
      const turn = Promise.withResolvers<void>();
      this.#waiting.push(turn);
      if (!this.#timer) this.#check();
      using _ = signal && addAbortListener(signal, () => this.#withdraw(turn, signal.reason));
      await turn.promise;
    }
    try {
      return await work();
    } finally {
      this.progress();
      const next = this.#waiting.shift();
      if (next) next.resolve();
      else this.#free++;
    }
  }

  progress(): void {
    this.#progressAt = performance.now();
  }

  /** Counts each chunk as progress. */
  async *watch(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    for await (const chunk of chunks) {
      this.progress();
      yield chunk;
    }
  }

  #withdraw(turn: PromiseWithResolvers<void>, cause: unknown): void {
    this.#waiting = this.#waiting.filter((each) => each !== turn);
    turn.reject(cause);
  }

  readonly #check = (): void => {
    this.#timer = undefined;
    if (this.#waiting.length === 0) return;
    const left = this.#progressAt + STALL_MS - performance.now();
    if (left > 0) {
      this.#timer = setTimeout(this.#check, left).unref();
      return;
    }
    const stalled = new Failure('retry', `${this.#name} is not answering earlier requests`);
    for (const { reject } of this.#waiting.splice(0)) reject(stalled);
  };
}
