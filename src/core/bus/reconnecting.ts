import { pause } from '../async/waiting.ts';
import { asFailure, type Failure } from '../errors.ts';
import type { Connection } from './bus.ts';

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 3000;
const STEADY_MS = 5000;

export interface Lifecycle<Kind extends Connection> {
  open(stop: AbortSignal): Promise<Kind>;
  /** Runs on every new connection. Calling `drop` ends that connection and starts another. */
  setUp(connection: Kind, drop: (cause: unknown) => void): Promise<void>;
  up(): void;
  down(failure: Failure): void;
}

/** Keeps one connection to a bus open and set up, until stopped. */
export class Reconnecting<Kind extends Connection> {
  /** Resolves when the first attempt is over: with its failure, if it failed. */
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;
  #interrupt: (cause: unknown) => void = () => {};

  constructor(lifecycle: Lifecycle<Kind>) {
    const first = Promise.withResolvers<Failure | undefined>();
    this.firstAttempt = first.promise;
    this.#running = this.#run(lifecycle, first.resolve);
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    this.#interrupt('stopped');
    await this.#running;
  }

  async #run(lifecycle: Lifecycle<Kind>, attempted: (failure?: Failure) => void): Promise<void> {
    const { signal } = this.#stop;
    for (let wait = FIRST_WAIT_MS; !signal.aborted; wait = Math.min(wait * 2, LONGEST_WAIT_MS)) {
      const started = performance.now();
      const ended = Promise.withResolvers<never>();
      ended.promise.catch(() => {});
      this.#interrupt = ended.reject;
      let connection: Kind | undefined;
      try {
        connection = await lifecycle.open(signal);
        void connection.closed.then(ended.reject);
        await Promise.race([lifecycle.setUp(connection, ended.reject), ended.promise]);
        lifecycle.up();
        attempted();
        await ended.promise;
      } catch (error) {
        if (!signal.aborted) lifecycle.down(asFailure(error));
        attempted(asFailure(error));
      }
      await connection?.close();
      if (performance.now() - started > STEADY_MS) wait = FIRST_WAIT_MS;
      await pause(wait * (0.75 + Math.random() / 2), signal);
    }
  }
}
