import { describe } from '../errors.ts';
import { Unreachable } from './transport.ts';

const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 30_000;

/** Connects to one server, and rests after a failure, so that a long backlog is no storm of logins. */
export class Dialer<Connection> {
  readonly #label: string;
  readonly #connect: () => Promise<Connection>;
  #failures = 0;
  #restUntil = 0;
  #cause = '';

  constructor(label: string, connect: () => Promise<Connection>) {
    this.#label = label;
    this.#connect = connect;
  }

  get isResting(): boolean {
    return performance.now() < this.#restUntil;
  }

  async dial(): Promise<Connection> {
    if (this.isResting) throw new Unreachable(this.#cause);
    try {
      const connection = await this.#connect();
      this.#failures = 0;
      return connection;
    } catch (error) {
      this.#cause = `cannot connect to ${this.#label}: ${describe(error)}`;
      this.#restUntil = performance.now() + Math.min(FIRST_REST_MS * 2 ** this.#failures++, LONGEST_REST_MS);
      throw new Unreachable(this.#cause);
    }
  }
}
