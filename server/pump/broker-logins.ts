import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import { RabbitUsers } from './rabbit-users.ts';
import type { User } from './users.ts';

/** Gives a pump's users the same logins on its RabbitMQ, for sr3 and other AMQP clients. */
export class BrokerLogins {
  readonly #rabbit: RabbitUsers;
  /** Marks the broker's users that this pump made. It touches no other. */
  readonly #tag: string;

  /** Nothing, for a pump with no `management` line. */
  static of({ management, name }: PumpConfig): BrokerLogins | undefined {
    return management && new BrokerLogins(new RabbitUsers(management.url, management), `pitcher-${name}`);
  }

  private constructor(rabbit: RabbitUsers, tag: string) {
    this.#rabbit = rabbit;
    this.#tag = tag;
  }

  /** Ends any connection that has an older secret. */
  async put({ name, role }: Pick<User, 'name' | 'role'>, secret: string): Promise<void> {
    const tags = await this.#rabbit.tagsOf(name);
    if (tags && !tags.includes(this.#tag))
      throw refusal(`RabbitMQ has a user ${name} that this pump did not make; choose another name`);
    if (tags) await this.#rabbit.remove(name);
    await this.#rabbit.put({ name, role: role === 'subscriber' ? role : 'source', secret }, [this.#tag]);
  }

  async remove(name: string): Promise<void> {
    if ((await this.#rabbit.tagsOf(name))?.includes(this.#tag)) await this.#rabbit.remove(name);
  }
}
