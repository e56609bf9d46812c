import { hash } from 'node:crypto';
import type { Channel } from 'amqplib';
import type { Binding } from '../config/flow-config.ts';
import { describe, refusal } from '../errors.ts';
import { ACCESS_REFUSED, type AmqpSession, attempt, NOT_FOUND, PRECONDITION_FAILED } from './amqp-admin.ts';
import type { Subscription } from './bus.ts';

const MAX_NAME_BYTES = 255;
/** RabbitMQ 4 would drop a message at its 20th delivery, and RabbitMQ 3 has no value for "never". */
const QUORUM = { 'x-queue-type': 'quorum', 'x-delivery-limit': 1_000_000 };

/** A queue's arguments cannot change, so a stand-in takes new messages while it is emptied and remade. */
export function standInFor(queue: string): string {
  const name = `${queue}.next`;
  return Buffer.byteLength(name) <= MAX_NAME_BYTES ? name : `${queue.slice(0, 60)}.${hash('sha256', queue)}`;
}

function typedValue(text: string): string | number | boolean {
  if (/^(?:true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  return /^-?\d+$/.test(text) ? Number(text) : text;
}

/** Declares, binds and removes the queues of one subscription, within the rights of its login. */
export class AmqpQueues {
  readonly #session: AmqpSession;
  readonly #wanted: Subscription;

  constructor(session: AmqpSession, wanted: Subscription) {
    this.#session = session;
    this.#wanted = wanted;
  }

  /** Resolves with the queue that is to take new messages: the wanted one, or its stand-in. */
  async declare(): Promise<string> {
    const { queue, declare, bind, quorum, arguments: given = {} } = this.#wanted;
    const conflict = declare ? await this.#assert(queue) : undefined;
    if (!conflict) return queue;
    // The broker names the differing argument only in its text.
    const differs = (name: string): boolean => conflict.message.includes(`'${name}'`);
    const setByConfig =
      ['x-expires', 'x-message-ttl', 'durable', ...Object.keys(given)].some(differs) ||
      (quorum && differs('x-queue-type'));
    // Bindings that someone else made would go with the queue.
    if (setByConfig && bind && (await this.use(queue)) === 'idle') {
      // A stand-in left with yet other settings serves as well.
      await this.#assert(standInFor(queue));
      return standInFor(queue);
    }
    this.#session.warn(`using the queue ${queue} as it is, since others rely on it: ${conflict.message}`);
    return queue;
  }

  /** A queue that exists keeps its settings: only its reader can remake it without loss. */
  async declareAndBind(): Promise<void> {
    const { queue, declare } = this.#wanted;
    if (declare) await this.#assert(queue);
    const [missing] = await this.bind(queue);
    if (missing) throw missing;
  }

  /** Whether a queue has consumers; nothing if it is absent, or not for this login to read. */
  async use(queue: string): Promise<'idle' | 'busy' | undefined> {
    const found = await this.#attempt([NOT_FOUND, ACCESS_REFUSED], async (channel) => {
      if ((await channel.checkQueue(queue)).consumerCount > 0) return 'busy';
      // Only reading shows the right to read. The message goes back when the channel closes.
      await channel.get(queue);
      return 'idle';
    });
    return found instanceof Error ? undefined : found;
  }

  /** Makes every binding that can be made. Resolves with the cause for each of the others. */
  async bind(queue: string): Promise<Error[]> {
    const missing: Error[] = [];
    for (const { exchange, pattern } of this.#wanted.bind ? this.#wanted.bindings : []) {
      const bind = (): Promise<unknown> =>
        this.#attempt([NOT_FOUND], (channel) => channel.bindQueue(queue, exchange, pattern));
      let answer = await bind();
      if (answer instanceof Error && (await this.#declareExchange(exchange))) answer = await bind();
      if (answer instanceof Error) missing.push(answer);
    }
    return missing;
  }

  async unbind(queue: string, bindings: readonly Binding[]): Promise<void> {
    for (const { exchange, pattern } of this.#wanted.bind ? bindings : []) {
      // A binding that this login may not remove is one that it could not have made.
      await this.#attempt([NOT_FOUND, ACCESS_REFUSED], (channel) =>
        channel.unbindQueue(queue, exchange, pattern),
      );
    }
  }

  /** Resolves with false, and leaves the queue, if it has messages or consumers after all. */
  async remove(queue: string): Promise<boolean> {
    const answer = await this.#attempt([NOT_FOUND, ACCESS_REFUSED], async (channel) => {
      // Asked to delete a quorum queue only if it is empty, the broker closes the connection.
      const { messageCount, consumerCount } = await channel.checkQueue(queue);
      if (messageCount + consumerCount > 0) return false;
      await channel.deleteQueue(queue);
      return true;
    });
    if (answer instanceof Error) this.#session.warn(`cannot remove the queue ${queue}: ${describe(answer)}`);
    return answer === true;
  }

  async discard(): Promise<void> {
    const { queue, formerQueues } = this.#wanted;
    if ((await this.use(queue)) === 'busy') throw refusal(`another reader is using the queue ${queue}`);
    for (const name of [queue, standInFor(queue), ...formerQueues]) {
      if (name === queue || (await this.use(name)) === 'idle')
        await this.#attempt([NOT_FOUND], (channel) => channel.deleteQueue(name));
    }
  }

  /** Resolves with the broker's complaint if the queue exists with other arguments. */
  async #assert(queue: string): Promise<Error | undefined> {
    const { durable, quorum, expireMs, messageTtlMs, arguments: given = {} } = this.#wanted;
    const typed = Object.entries(given).map(([name, text]) => [name, typedValue(text)]);
    const answer = await this.#attempt([PRECONDITION_FAILED], (channel) =>
      channel.assertQueue(queue, {
        durable: durable || quorum === true,
        arguments: { ...(quorum && QUORUM), ...Object.fromEntries(typed) },
        ...(expireMs > 0 && { expires: Math.ceil(expireMs) }),
        ...(messageTtlMs > 0 && { messageTtl: Math.ceil(messageTtlMs) }),
      }),
    );
    return answer instanceof Error ? answer : undefined;
  }

  /** A publisher sends as soon as it has declared an exchange, so waiting for that would lose messages. */
  async #declareExchange(exchange: string): Promise<boolean> {
    if (!this.#wanted.declare) return false;
    const answer = await this.#attempt([ACCESS_REFUSED, PRECONDITION_FAILED], (channel) =>
      channel.assertExchange(exchange, 'topic', { durable: true }),
    );
    if (answer instanceof Error) return false;
    this.#session.warn(`declared the missing exchange ${exchange}; if nothing comes, check its name`);
    return true;
  }

  #attempt<Result>(
    codes: readonly number[],
    work: (channel: Channel) => Promise<Result>,
  ): Promise<Result | Error> {
    return attempt(this.#session.model, codes, work);
  }
}
