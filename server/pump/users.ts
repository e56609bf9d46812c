import { hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Limits } from '../../src/core/config/neighbour-line.ts';
import { refusal } from '../../src/core/errors.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import type { Recipient } from '../../src/core/message/scope.ts';

export const ROLES = ['source', 'subscriber', 'feeder'] as const;
export type Role = (typeof ROLES)[number];

export interface Terms extends Limits {
  /** The pump pulls this user's files only from below these URLs. */
  readonly pullUrls: readonly string[];
  /** The pumps that a feeder leads to. Every feeder has this, and nobody else. */
  readonly reaches?: readonly string[] | undefined;
}

export interface User extends Terms {
  readonly name: string;
  readonly role: Role;
}

export interface UserRow {
  readonly name: string;
  readonly role: Role;
  readonly secret_hash: string;
  readonly terms: string;
}

// A name is a folder, and the start of queue names, where a dot ends it.
const NAME = /^[a-z\d][\w-]{0,63}$/i;

/** Secrets are long and random, so a plain hash protects them and every request can afford it. */
function hashOf(secret: string): string {
  return hash('sha256', secret);
}

function userOf({ name, role, terms }: UserRow): User {
  return { name, role, ...(JSON.parse(terms) as Terms) };
}

export function recipientOf({ name, reaches }: User): Recipient {
  return { user: name, reaches };
}

function checkedTerms(role: Role, terms: Terms): string {
  if (terms.reaches && role !== 'feeder')
    throw refusal(`only a feeder reaches other pumps, and not a ${role}`);
  return JSON.stringify({ ...terms, pullUrls: terms.pullUrls.map(pullUrl) });
}

function unknown(name: string): Error {
  return refusal(`there is no user ${name}`, 404);
}

function pullUrl(text: string): string {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw refusal(`${text} is not an http:// or https:// URL`);
  return url.origin + `${url.pathname}/`.replaceAll(/\/+/g, '/');
}

export function mayPull({ pullUrls }: User, url: URL): boolean {
  // A server may decode these before it resolves `..`.
  if (/%2f|%5c/i.test(url.pathname)) return false;
  return pullUrls.some((allowed) => (url.origin + url.pathname).startsWith(allowed));
}

/** The pump's users. They are read from the ledger each time, so a change takes effect at once. */
export class Users {
  readonly #ledger: Ledger;
  readonly #revision: Note<string>;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#revision = new Note(ledger, NODE, 'users revision');
  }

  /** Differs after any change, by any process. */
  get revision(): string | undefined {
    return this.#revision.read();
  }

  /** Returns the new user's secret. */
  add(name: string, role: Role, terms: Partial<Terms> = {}): string {
    if (!NAME.test(name))
      throw refusal(
        'a user name is up to 64 letters, digits, "_" and "-", and starts with a letter or digit',
      );
    const reaches = role === 'feeder' ? [name.toLowerCase()] : undefined;
    const json = checkedTerms(role, { pullUrls: [], reaches, ...terms });
    return this.#ledger.transaction(() => {
      const { changes } = this.#ledger.run(
        "INSERT OR IGNORE INTO users VALUES (?, ?, '', ?)",
        name,
        role,
        json,
      );
      if (changes === 0)
        throw refusal(`the user ${name} exists; "pitcher user rotate ${name}" prints a new link`);
      return this.#renew(name);
    });
  }

  /** Returns the new secret. */
  rotate(name: string): string {
    return this.#ledger.transaction(() => this.#renew(name));
  }

  /** Changes the given terms, and keeps the rest. */
  set(name: string, terms: Partial<Terms>): void {
    this.#ledger.transaction(() => {
      const row = this.#row(name);
      if (!row) throw unknown(name);
      const json = checkedTerms(row.role, { ...(JSON.parse(row.terms) as Terms), ...terms });
      this.#change(name, 'UPDATE users SET terms = ? WHERE name = ?', json);
    });
  }

  remove(name: string): void {
    this.#ledger.transaction(() => this.#change(name, 'DELETE FROM users WHERE name = ?'));
  }

  get feederCount(): number {
    return (
      this.#ledger.get<{ count: number }>("SELECT count(*) AS count FROM users WHERE role = 'feeder'")
        ?.count ?? 0
    );
  }

  list(): User[] {
    return this.rows().map(userOf);
  }

  rows(): UserRow[] {
    return this.#ledger.all('SELECT * FROM users ORDER BY name');
  }

  /** Takes a user as another node of this pump has it. Writes within the caller's transaction. */
  replace(name: string, row: UserRow | null): void {
    if (!row) this.#ledger.run('DELETE FROM users WHERE name = ?', name);
    else
      this.#ledger.run(
        'REPLACE INTO users VALUES (?, ?, ?, ?)',
        row.name,
        row.role,
        row.secret_hash,
        row.terms,
      );
    this.#revise();
  }

  find(name: string): User | undefined {
    const row = this.#row(name);
    return row && userOf(row);
  }

  named(name: string): User {
    const user = this.find(name);
    if (!user) throw unknown(name);
    return user;
  }

  /** The user that an `Authorization` header proves, if any. */
  authenticate(header: string | undefined): User | undefined {
    const login = Buffer.from(/^Basic (.*)$/i.exec(header ?? '')?.[1] ?? '', 'base64').toString();
    const [, name = '', secret = ''] = /^([^:]*):(.*)$/s.exec(login) ?? [];
    return this.check(name, secret);
  }

  check(name: string, secret: string): User | undefined {
    const row = this.#row(name);
    return row && timingSafeEqual(Buffer.from(row.secret_hash), Buffer.from(hashOf(secret)))
      ? userOf(row)
      : undefined;
  }

  #row(name: string): UserRow | undefined {
    return this.#ledger.get('SELECT * FROM users WHERE name = ?', name);
  }

  #renew(name: string): string {
    const secret = randomBytes(24).toString('hex');
    this.#change(name, 'UPDATE users SET secret_hash = ? WHERE name = ?', hashOf(secret));
    return secret;
  }

  #change(name: string, sql: string, ...values: string[]): void {
    if (this.#ledger.run(sql, ...values, name).changes === 0) throw unknown(name);
    this.#revise();
  }

  #revise(): void {
    this.#revision.write(randomBytes(8).toString('hex'));
  }
}
