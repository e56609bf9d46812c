import { hash, randomBytes } from 'node:crypto';
import type { Broker } from '../../src/core/config/flow-config.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { authorizationOf } from '../../src/core/link/socket.ts';
import { PUBLIC_EXCHANGE } from './exchanges.ts';

const PATIENCE_MS = 30_000;

/** A `daemon` is sr3's `feeder`: the site's own account, which may do anything. */
export type BrokerRole = 'subscriber' | 'source' | 'daemon';

export interface BrokerUser {
  readonly name: string;
  readonly role: BrokerRole;
  readonly secret: string;
  /** More exchanges that are theirs, such as `xs_bob_radar`. */
  readonly exchanges?: readonly string[];
}

interface Permissions {
  readonly configure: string;
  readonly write: string;
  readonly read: string;
}

const literal = (name: string): string => name.replaceAll(/[^\w-]/g, String.raw`\$&`);
const anyOf = (...patterns: readonly string[]): string => `^(${patterns.join('|')})$`;

function exchangesOf({ name, role, exchanges = [] }: BrokerUser): string[] {
  return role === 'daemon' ? [] : [...new Set([`xs_${name}`, `xr_${name}`, ...exchanges])];
}

/** Every pattern ends the user's name, so that bob has nothing of bobby's, or of bob_x's. */
export function permissionsOf(user: BrokerUser): Permissions {
  if (user.role === 'daemon') return { configure: '.*', write: '.*', read: '.*' };
  const queues = String.raw`q_${literal(user.name)}(\..*)?`;
  const own = exchangesOf(user).map(literal);
  const written = user.role === 'source' ? own : [literal(`xr_${user.name}`)];
  return {
    configure: anyOf(queues, ...(user.role === 'source' ? own : [])),
    write: anyOf(queues, ...written),
    read: anyOf(queues, ...own, 'x(.*_)?public'),
  };
}

/** Makes users, their exchanges and their permissions through RabbitMQ's management API. */
export class RabbitUsers {
  readonly #api: URL;
  readonly #admin: Pick<Broker, 'user' | 'secret' | 'vhost'>;
  readonly #vhost: string;

  constructor(url: string, admin: Pick<Broker, 'user' | 'secret' | 'vhost'>) {
    this.#api = new URL(`${url.replace(/(?:\/api)?\/*$/, '')}/api/`);
    this.#admin = admin;
    this.#vhost = encodeURIComponent(admin.vhost);
  }

  /** Nothing, if there is no such user. */
  async tagsOf(name: string): Promise<string[] | undefined> {
    const user = await this.#call<{ tags: string | string[] }>('GET', `users/${encodeURIComponent(name)}`);
    return user && [user.tags].flat().flatMap((tags) => tags.split(',').filter(Boolean));
  }

  /** Makes the user, or brings them up to date. Only a salted hash of the secret is sent. */
  async put(user: BrokerUser, tags: readonly string[]): Promise<void> {
    const name = encodeURIComponent(user.name);
    // `q_a.b` would be a queue of both `a` and `a.b`.
    if (user.role !== 'daemon' && user.name.includes('.'))
      throw refusal(
        `${user.name} has a dot in it, so permissions could not keep its queues from another user`,
      );
    for (const exchange of [PUBLIC_EXCHANGE, ...exchangesOf(user)]) {
      const path = `exchanges/${this.#vhost}/${encodeURIComponent(exchange)}`;
      if (!(await this.#call('GET', path))) await this.#call('PUT', path, { type: 'topic', durable: true });
    }
    const salt = randomBytes(4);
    const digest = hash('sha256', Buffer.concat([salt, Buffer.from(user.secret)]), 'buffer');
    await this.#call('PUT', `users/${name}`, {
      password_hash: Buffer.concat([salt, digest]).toString('base64'),
      hashing_algorithm: 'rabbit_password_hashing_sha256',
      tags: tags.join(),
    });
    await this.#call('PUT', `permissions/${this.#vhost}/${name}`, permissionsOf(user));
  }

  /** The broker closes their connections. Their queues stay. */
  async remove(name: string): Promise<void> {
    await this.#call('DELETE', `users/${encodeURIComponent(name)}`);
  }

  /** Nothing, if what is read or deleted does not exist. */
  async #call<Answer = object>(method: string, path: string, body?: object): Promise<Answer | undefined> {
    const place = `RabbitMQ's management API at ${this.#api.origin}`;
    const response = await fetch(new URL(path, this.#api), {
      method,
      headers: { authorization: authorizationOf(this.#admin), 'content-type': 'application/json' },
      body: body ? JSON.stringify(body) : null,
      redirect: 'error',
      signal: AbortSignal.timeout(PATIENCE_MS),
    }).catch((error: Error) => {
      throw refusal(`cannot reach ${place}: ${describe(error.cause ?? error)}`);
    });
    const text = await response.text();
    if (response.ok) return text === '' ? undefined : (JSON.parse(text) as Answer);
    if (response.status === 404 && method !== 'PUT') return undefined;
    if (response.status === 401)
      throw refusal(
        `${place} refuses ${this.#admin.user}, who needs the tag administrator and rights on the virtual host`,
      );
    throw refusal(`${place} answered ${response.status} to ${method} ${path}: ${text.slice(0, 200)}`);
  }
}
