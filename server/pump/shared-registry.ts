import type { FlowContext } from '../../src/core/flow/context.ts';
import { Note } from '../../src/core/ledger/flows.ts';
import { MONTH_MS } from './exchanges.ts';
import type { Member, Registration, Registry } from './registry.ts';

export interface RegistryNews {
  readonly registrations: readonly Registration[];
  /** When each flow that is no longer waited for was last seen, by its key. */
  readonly forgotten: Readonly<Record<string, number>>;
}

/** What a pump's nodes tell each other of the flows that are registered at any of them. */
export class SharedRegistry {
  readonly #registry: Registry;
  readonly #home: string;
  readonly #note: Note<RegistryNews['forgotten']>;
  readonly #forgotten: Map<string, number>;
  #known: Member[];

  constructor({ ledger, id }: FlowContext, registry: Registry, home: string) {
    this.#registry = registry;
    this.#home = home;
    this.#note = new Note(ledger, id, 'forgotten flows');
    this.#forgotten = new Map(Object.entries(this.#note.read() ?? {}));
    this.#known = [...registry.members];
  }

  /** Of this node's own flows; with `all`, for a node that is new, also of those at nodes that may be down. */
  news(all: boolean): RegistryNews {
    this.#noteForgotten();
    const registrations = this.#known
      .map(({ registration }) => registration)
      .filter(({ home, isOwn }) => !isOwn && (all || home === this.#home));
    return { registrations, forgotten: Object.fromEntries(this.#forgotten) };
  }

  learn({ registrations, forgotten }: RegistryNews): void {
    for (const [key, seen] of Object.entries(forgotten)) {
      const registration = this.#registry.member(key)?.registration;
      if (registration && registration.seen <= seen)
        this.#registry.withdraw({ queue: registration.queue, formerQueues: [] });
    }
    this.#noteForgotten();
    this.#registry.merge(registrations.filter(({ key, seen }) => seen > (this.#forgotten.get(key) ?? 0)));
    this.#known = [...this.#registry.members];
  }

  #noteForgotten(): void {
    for (const { registration } of this.#known) {
      const { key, seen, isOwn } = registration;
      if (!isOwn && !this.#registry.member(key)) this.#forgotten.set(key, seen);
    }
    for (const [key, seen] of this.#forgotten)
      if (this.#registry.member(key) || seen < Date.now() - 2 * MONTH_MS) this.#forgotten.delete(key);
    this.#known = [...this.#registry.members];
    this.#note.update(Object.fromEntries(this.#forgotten)).catch(() => {});
  }
}
