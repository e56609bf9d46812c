import type { Log } from '../log.ts';

const LAPSE_MS = 3000;

export interface Condition {
  readonly state: 'offline' | 'held' | 'standby';
  readonly reason: string;
}

/** What stands in a flow's way just now. Each change is logged once. */
export class Conditions {
  readonly #log: Log;
  readonly #current = new Map<string, Condition>();
  readonly #lapses = new Map<string, NodeJS.Timeout>();

  constructor(log: Log) {
    this.#log = log;
  }

  get worst(): Condition | undefined {
    const all = [...this.#current.values()];
    return all.find(({ state }) => state === 'offline') ?? all[0];
  }

  set(subject: string, state: Condition['state'], cause: string): void {
    const reason = `${subject}: ${cause}`;
    const previous = this.#current.get(subject);
    // A hold's cause names each file in turn, which is no news.
    if (previous?.reason !== reason && previous?.state !== 'held') this.#log.warn(`${state}: ${reason}`);
    this.#current.set(subject, { state, reason });
  }

  /** For trouble whose end nobody reports: it lapses unless it is set again soon. */
  setForAWhile(subject: string, state: Condition['state'], cause: string): void {
    this.set(subject, state, cause);
    clearTimeout(this.#lapses.get(subject));
    this.#lapses.set(subject, setTimeout(() => this.clear(subject), LAPSE_MS).unref());
  }

  clear(subject: string): void {
    if (this.#current.delete(subject)) this.#log.info(`${subject}: back to normal`);
  }
}
