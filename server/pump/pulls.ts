import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { Failure, refusal } from '../../src/core/errors.ts';
import type { Task } from '../../src/core/flow/task.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { HttpTransport } from '../../src/core/transport/http.ts';
import { encodePath, type RemoteFile, type Transport } from '../../src/core/transport/transport.ts';
import { mayPull, type User, type Users } from './users.ts';

/** Where the pump may fetch from: a user's allowed URLs, or the upstream pump that announced the file. */
export class Pulls {
  readonly #config: FlowConfig;
  readonly #users: Users;
  readonly #ofUsers = new Map<string, HttpTransport>();
  readonly #ofUpstreams = new Map<string, (file: RemoteFile) => Transport>();

  constructor(config: FlowConfig, users: Users) {
    this.#config = config;
    this.#users = users;
  }

  addUpstream(address: string, transportFor: (file: RemoteFile) => Transport): void {
    this.#ofUpstreams.set(address, transportFor);
  }

  transportFor({ exchange, message }: Task): Transport {
    if (exchange.startsWith('xs_')) return this.#ofUser(exchange.slice('xs_'.length));
    const transportFor = this.#ofUpstreams.get(exchange);
    if (!transportFor) throw new Failure('retry', 'the upstream pump that announced it is not connected');
    return transportFor(message);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#ofUsers.values()].map((each) => each.close()));
  }

  #ofUser(name: string): Transport {
    let transport = this.#ofUsers.get(name);
    if (transport) return transport;
    const mayFetch = (url: URL): boolean => {
      const user = this.#users.find(name);
      return user !== undefined && mayPull(user, url);
    };
    const { options, loginFor } = this.#config;
    this.#ofUsers.set(
      name,
      (transport = new HttpTransport({ timeoutMs: options.timeout, loginFor, mayFetch })),
    );
    return transport;
  }
}

export function checkPull(user: User, { baseUrl, relPath, retrievePath }: Announcement): void {
  const url = URL.parse(
    `${baseUrl.replace(/\/+$/, '')}/${retrievePath?.replace(/^\/+/, '') ?? encodePath(relPath)}`,
  );
  if (url && mayPull(user, url)) return;
  throw refusal(
    `the pump may not pull from ${baseUrl}; its operator can allow that with "pitcher user allow ${user.name} URL"`,
  );
}
