import type { Channel, ChannelModel, ConsumeMessage } from 'amqplib';
import { InFlight } from '../async/in-flight.ts';
import { pause } from '../async/waiting.ts';
import type { Binding } from '../config/flow-config.ts';
import { describe } from '../errors.ts';
import { AckRuns } from './amqp-acks.ts';
import { ACCESS_REFUSED, lookUp, onSpareChannel, PRECONDITION_FAILED, replyCode } from './amqp-admin.ts';
import { type Delivery, isSameBinding, PREFETCH, type Subscription } from './bus.ts';

const REBIND_MS = 5000;
const DRAIN_CHECK_MS = 500;

export interface AmqpSession {
  readonly model: ChannelModel;
  readonly signal: AbortSignal;
  readonly end: (cause: unknown) => void;
  readonly warn: (text: string) => void;
}

/** Brings a queue on the broker to what the config says, without losing its backlog, and reads it. */
export class AmqpConsumer {
  readonly acks: AckRuns;
  readonly #session: AmqpSession;
  readonly #channel: Channel;
  readonly #wanted: Subscription;
  readonly #deliver: (delivery: Delivery) => void;

  constructor(
    session: AmqpSession,
    channel: Channel,
    wanted: Subscription,
    deliver: (delivery: Delivery) => void,
  ) {
    this.acks = new AckRuns(channel);
    this.#session = session;
    this.#channel = channel;
    this.#wanted = wanted;
    this.#deliver = deliver;
  }

  async start(): Promise<string[]> {
    const { queue, bindings, formerQueues, formerBindings } = this.#wanted;
    // A queue's arguments cannot change, so a stand-in takes new messages while it is emptied and remade.
    const standIn = `${queue}.next`;
    const active = (await this.#declare(queue)) ? queue : standIn;
    if (active === standIn) await this.#assert(standIn);
    await this.#bind(active);
    const stale = formerBindings.filter((former) => !bindings.some((each) => isSameBinding(each, former)));
    await this.#unbind(active, stale);

    await this.#channel.prefetch(PREFETCH);
    const draining: string[] = [];
    for (const former of new Set([...formerQueues, queue, standIn])) {
      if (former === active || !(await this.#isOursToEmpty(former))) continue;
      await this.#unbind(former, [...bindings, ...stale]);
      this.#drain(former).catch(this.#session.end);
      draining.push(former);
    }
    await this.#consume(active);
    this.#keepBound(active).catch(this.#session.end);
    return draining;
  }

  /** Returns false if the queue exists with other arguments and is to be remade. */
  async #declare(queue: string): Promise<boolean> {
    if (!this.#wanted.declare) return true;
    try {
      await this.#assert(queue);
      return true;
    } catch (error) {
      if (replyCode(error) !== PRECONDITION_FAILED) throw error;
      // The broker names the differing argument only in its text.
      const setByConfig = /x-expires|x-message-ttl|'durable'/.test(describe(error));
      if (setByConfig && (await this.#isOursToEmpty(queue))) return false;
      this.#session.warn(`using the queue ${queue} as it is, since others rely on it: ${describe(error)}`);
      return true;
    }
  }

  async #assert(queue: string): Promise<void> {
    const { durable, expireMs, messageTtlMs } = this.#wanted;
    await onSpareChannel(this.#session.model, (channel) =>
      channel.assertQueue(queue, {
        durable,
        ...(expireMs > 0 && { expires: Math.round(expireMs) }),
        ...(messageTtlMs > 0 && { messageTtl: Math.round(messageTtlMs) }),
      }),
    );
  }

  async #isOursToEmpty(queue: string): Promise<boolean> {
    if (!this.#wanted.declare) return false;
    try {
      const found = await lookUp(this.#session.model, (channel) => channel.checkQueue(queue));
      return found?.consumerCount === 0;
    } catch (error) {
      if (replyCode(error) === ACCESS_REFUSED) return false;
      throw error;
    }
  }

  async #bind(queue: string): Promise<void> {
    if (!this.#wanted.bind) return;
    await onSpareChannel(this.#session.model, async (channel) => {
      for (const { exchange, pattern } of this.#wanted.bindings)
        await channel.bindQueue(queue, exchange, pattern);
    });
  }

  async #unbind(queue: string, bindings: readonly Binding[]): Promise<void> {
    for (const { exchange, pattern } of this.#wanted.bind ? bindings : []) {
      try {
        await lookUp(this.#session.model, (channel) => channel.unbindQueue(queue, exchange, pattern));
      } catch (error) {
        // A binding that this login may not remove is one that it could not have made.
        if (replyCode(error) !== ACCESS_REFUSED) throw error;
      }
    }
  }

  /** Nothing tells a consumer that its binding or exchange was deleted, so bind again now and then. */
  async #keepBound(queue: string): Promise<void> {
    const { signal } = this.#session;
    for (await pause(REBIND_MS, signal); !signal.aborted; await pause(REBIND_MS, signal))
      await this.#bind(queue);
  }

  async #consume(queue: string, unacked?: InFlight): Promise<string> {
    const { consumerTag } = await this.#channel.consume(queue, (message: ConsumeMessage | null) => {
      if (!message) return this.#session.end(new Error(`the queue ${queue} was deleted on the broker`));
      const ack = this.acks.track(message);
      unacked?.begin();
      const { fields, properties, content } = message;
      this.#deliver({
        message: {
          exchange: fields.exchange,
          topic: fields.routingKey,
          contentType: properties.contentType as string | undefined,
          headers: properties.headers,
          body: content.toString(),
        },
        ack: unacked
          ? () => {
              ack();
              unacked.end();
            }
          : ack,
      });
    });
    return consumerTag;
  }

  async #drain(queue: string): Promise<void> {
    const { signal, end } = this.#session;
    const unacked = new InFlight();
    const consumer = await this.#consume(queue, unacked);
    while ((await this.#channel.checkQueue(queue)).messageCount > 0) await pause(DRAIN_CHECK_MS, signal);
    await this.#channel.cancel(consumer);
    await unacked.atMost(0);
    this.acks.flush();
    await this.#channel.deleteQueue(queue, { ifEmpty: true, ifUnused: true });
    if (queue === this.#wanted.queue)
      end(new Error(`reconnecting to remake the queue ${queue} with its new settings`));
  }
}
