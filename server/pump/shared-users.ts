import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { type UserRow, Users } from './users.ts';

/** The latest change to each user, by its name in lower case. A removed user has no row. */
export type UserChanges = readonly (readonly [name: string, time: number, row: UserRow | null])[];

/** Keeps the users of a pump's nodes alike, so that a link holds at each. The latest change to a user wins. */
export class SharedUsers {
  readonly #ledger: Ledger;
  readonly #users: Users;
  readonly #note: Note<UserChanges>;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#users = new Users(ledger);
    this.#note = new Note(ledger, NODE, 'shared users');
  }

  get revision(): string | undefined {
    return this.#users.revision;
  }

  /** Notes what commands have changed here, takes in what is newer of `theirs`, and returns the result. */
  merge(theirs: UserChanges = []): UserChanges {
    return this.#ledger.transaction(() => {
      const known = new Map((this.#note.read() ?? []).map((change) => [change[0], change]));
      const rows = new Map(this.#users.rows().map((row) => [row.name.toLowerCase(), row]));
      for (const name of new Set([...known.keys(), ...rows.keys()])) {
        const [, time = 0, before = null] = known.get(name) ?? [];
        const row = rows.get(name) ?? null;
        // Later than the change that it follows, even if that came from a clock that is ahead.
        if (JSON.stringify(row) !== JSON.stringify(before))
          known.set(name, [name, Math.max(Date.now(), time + 1), row]);
      }
      for (const change of theirs) {
        const [name, time, row] = change;
        const [, ownTime = 0, own = null] = known.get(name) ?? [];
        if (time < ownTime || (time === ownTime && JSON.stringify(row) <= JSON.stringify(own))) continue;
        known.set(name, change);
        this.#users.replace(name, row);
      }
      const changes = [...known.values()];
      this.#note.write(changes);
      return changes;
    });
  }
}
