import type { Channel, ConsumeMessage } from 'amqplib';
import { InFlight } from '../async/in-flight.ts';
import { pause } from '../async/waiting.ts';
import { AckRuns } from './amqp-acks.ts';
import type { AmqpSession } from './amqp-admin.ts';
import { AmqpQueues, standInFor } from './amqp-queues.ts';
import { type Delivery, isSameBinding, PREFETCH, type Subscription } from './bus.ts';

const REBIND_MS = 5000;
const CHECK_MS = 250;
/** Longer than the broker takes to drop a connection that has gone silent. */
const LINGER_MS = 20_000;

/** Brings a queue on the broker to what the config says, without losing its backlog, and reads it. */
export class AmqpConsumer {
  readonly acks: AckRuns;
  readonly #session: AmqpSession;
  readonly #channel: Channel;
  readonly #wanted: Subscription;
  readonly #deliver: (delivery: Delivery) => void;
  readonly #queues: AmqpQueues;
  readonly #drains = new InFlight();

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
    this.#queues = new AmqpQueues(session, wanted);
  }

  async start(): Promise<string[]> {
    const { queue, bindings, formerQueues, formerBindings, declare } = this.#wanted;
    const active = await this.#queues.declare();
    const missing = await this.#queues.bind(active);
    const stale = formerBindings.filter((former) => !bindings.some((each) => isSameBinding(each, former)));
    await this.#queues.unbind(active, stale);
    await this.#channel.prefetch(PREFETCH);
    await this.#consume(active);

    const draining: string[] = [];
    const deadline = performance.now() + LINGER_MS;
    for (const former of declare ? new Set([...formerQueues, queue]) : []) {
      for (const name of [former, standInFor(former)]) {
        if (name === active || !(await this.#isOursToEmpty(name, deadline))) continue;
        await this.#queues.unbind(name, [...bindings, ...stale]);
        this.#drains.track(this.#drain(name).catch(this.#session.end));
        if (!draining.includes(former)) draining.push(former);
      }
    }
    await this.#failIfCutOff(active, missing);
    this.#keepBound(active, missing).catch(this.#session.end);
    return draining;
  }

  /** A consumer that stays is another flow's. One that goes was a lost connection of ours. */
  async #isOursToEmpty(queue: string, deadline: number): Promise<boolean> {
    let use = await this.#queues.use(queue);
    while (use === 'busy' && performance.now() < deadline) {
      await pause(CHECK_MS, this.#session.signal);
      use = await this.#queues.use(queue);
    }
    if (use === 'busy') this.#session.warn(`leaving the former queue ${queue} to its other consumers`);
    return use === 'idle';
  }

  /** Nothing tells a consumer that its binding or exchange was deleted, so bind again now and then. */
  async #keepBound(queue: string, missingAtFirst: readonly Error[]): Promise<void> {
    const { signal, warn } = this.#session;
    let told = new Set<string>();
    for (let missing = missingAtFirst; ; missing = await this.#queues.bind(queue)) {
      await this.#failIfCutOff(queue, missing);
      const causes = new Set(missing.map(({ message }) => message));
      for (const cause of causes.difference(told)) warn(`a binding waits for its exchange: ${cause}`);
      told = causes;
      await pause(missing.length > 0 ? CHECK_MS : REBIND_MS, signal);
      if (signal.aborted) return;
    }
  }

  /** A flow with no binding is offline, but only once it has read its backlog. */
  async #failIfCutOff(queue: string, missing: readonly Error[]): Promise<void> {
    const [cause] = missing;
    if (!cause || missing.length < this.#wanted.bindings.length) return;
    const { messageCount } = await this.#channel.checkQueue(queue);
    if (messageCount + this.#drains.count + this.acks.unsent === 0) throw cause;
  }

  async #consume(queue: string, unacked?: InFlight): Promise<string> {
    const { consumerTag } = await this.#channel.consume(queue, (message: ConsumeMessage | null) => {
      if (!message) return this.#session.end(new Error(`the queue ${queue} was deleted on the broker`));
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
        ack: this.acks.track(message, unacked?.end),
      });
    });
    return consumerTag;
  }

  async #drain(queue: string): Promise<void> {
    const { signal, end } = this.#session;
    const unacked = new InFlight();
    const consumer = await this.#consume(queue, unacked);
    while ((await this.#channel.checkQueue(queue)).messageCount > 0) await pause(CHECK_MS, signal);
    await this.#channel.cancel(consumer);
    await unacked.atMost(0);
    this.acks.flush();
    if ((await this.#queues.remove(queue)) && queue === this.#wanted.queue)
      end(new Error(`reconnecting to remake the queue ${queue} with its new settings`));
  }
}
