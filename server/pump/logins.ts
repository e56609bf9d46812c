import type { User, Users } from './users.ts';

const CHECK_MS = 100;

interface Login {
  readonly authorization: string | undefined;
  readonly changed: (user: User | undefined) => void;
  user: string;
}

/** The logins of open connections and requests. Another process changes users, so their revision is polled. */
export class Logins {
  readonly #users: Users;
  readonly #open = new Set<Login>();
  #revision: string | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(users: Users, stopping: AbortSignal) {
    this.#users = users;
    this.#revision = users.revision;
    stopping.addEventListener('abort', () => this.#open.clear());
  }

  /** Calls `changed` if the user is changed, or with nothing if the login ends. Returns the way to stop that. */
  watch(user: User, authorization: string | undefined, changed: Login['changed']): () => void {
    const login = { authorization, changed, user: JSON.stringify(user) };
    this.#open.add(login);
    this.#timer ??= setInterval(() => this.check(), CHECK_MS).unref();
    return () => this.#open.delete(login);
  }

  /** Acts on any change now. */
  check(): void {
    if (this.#open.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      return;
    }
    const { revision } = this.#users;
    if (revision === this.#revision) return;
    this.#revision = revision;
    for (const login of this.#open) {
      const user = this.#users.authenticate(login.authorization);
      if (JSON.stringify(user) === login.user) continue;
      if (user) login.user = JSON.stringify(user);
      else this.#open.delete(login);
      login.changed(user);
    }
  }
}
