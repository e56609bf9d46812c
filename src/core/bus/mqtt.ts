import type { IPubackPacket, ISubackPacket } from 'mqtt-packet';
import { pause } from '../async/waiting.ts';
import type { Binding, Broker } from '../config/flow-config.ts';
import { asFailure } from '../errors.ts';
import type { WireMessage } from '../message/announcement.ts';
import { type Bus, type Delivery, type Subscription } from './bus.ts';
import { MqttConnection, type MqttSession } from './mqtt-connection.ts';
import { MqttInbox } from './mqtt-inbox.ts';
import { packetOf } from './mqtt-message.ts';
import { isFailure, mqttFailure, TAKEN_OVER } from './mqtt-reasons.ts';

/** Some brokers mishandle the value that means "never", so this is ten years. */
const LONGEST_SESSION_SECONDS = 315_360_000;
const SR3_INSTANCES_MAX = 99;
/** MQTT cannot say that a session is empty; one that stays quiet this long is taken to be. */
const QUIET_MS = 2000;
const NEW_SUBSCRIPTIONS_GET_RETAINED = 1;

/** A session that stands for a queue, or for one reader's share of it. */
interface Reader {
  readonly queue: string;
  readonly connection: MqttConnection;
  readonly inbox: MqttInbox;
  readonly existed: boolean;
}

/** A queue named `GROUP/NODE` is one of several sessions that share a group's messages. */
function clientIdOf(queue: string, instance: number): string {
  return queue.includes('/') ? queue : `${queue}_i${String(instance).padStart(2, '0')}`;
}

function sharedFilter(queue: string, { pattern }: Binding): string {
  return `$share/${queue.split('/', 1)[0]}/${pattern}`;
}

/** sr3 always shares, but Mosquitto 2.0 forgets shared subscriptions when it restarts, so a lone reader does not. */
function filterOf(queue: string, binding: Binding): string {
  return queue.includes('/') ? sharedFilter(queue, binding) : binding.pattern;
}

function everyFilter(queue: string, bindings: readonly Binding[]): string[] {
  return bindings.flatMap((binding) => [binding.pattern, sharedFilter(queue, binding)]);
}

/** A broker must be told the session as it connects, so nothing connects until the bus is used. */
export class MqttBus implements Bus {
  readonly closed: Promise<Error>;
  readonly #broker: Broker;
  readonly #warn: (text: string) => void;
  readonly #end: (cause: Error) => void;
  readonly #closing = new AbortController();
  readonly #connections = new Set<MqttConnection>();
  #publisher: MqttConnection | undefined;

  constructor(broker: Broker, warn: (text: string) => void) {
    const { promise, resolve } = Promise.withResolvers<Error>();
    this.closed = promise;
    this.#end = resolve;
    this.#broker = broker;
    this.#warn = warn;
  }

  async declare(subscription: Subscription): Promise<void> {
    const reader = await this.#resume(subscription.queue, 1, subscription, () => {});
    await this.#bind(reader, subscription);
    await this.#release(reader.connection);
  }

  async subscribe(subscription: Subscription, deliver: (delivery: Delivery) => void): Promise<string[]> {
    const { queue, bindings, formerQueues, formerBindings, declare } = subscription;
    const reader = await this.#resume(queue, 1, subscription, deliver);
    void reader.connection.closed.then(this.#end);
    await this.#bind(reader, subscription);
    const all = subscription.bind ? [...bindings, ...formerBindings] : [];
    const wanted = bindings.map((binding) => filterOf(queue, binding));
    if (reader.existed)
      await this.#unbind(
        reader,
        everyFilter(queue, all).filter((filter) => !wanted.includes(filter)),
      );

    const draining: string[] = [];
    for (const name of declare ? new Set([...formerQueues, queue]) : []) {
      const formers = await this.#formerReaders(name, subscription, deliver);
      for (const former of formers) await this.#unbind(former, everyFilter(name, all));
      if (formers.length > 0) draining.push(name);
      void this.#drain(formers);
    }
    return draining;
  }

  async discard(subscription: Subscription): Promise<void> {
    const { queue, formerQueues } = subscription;
    const readers = [await this.#resume(queue, 1, subscription, () => {})];
    for (const name of new Set([queue, ...formerQueues]))
      readers.push(...(await this.#formerReaders(name, subscription, () => {})));
    for (const { connection } of readers.toReversed()) await this.#release(connection, true);
  }

  async prepare(): Promise<void> {
    const connection = this.#connect({ clientId: '', expirySeconds: 0 });
    const { properties } = await connection.accepted;
    if (properties?.maximumQoS === 0) throw mqttFailure('cannot confirm messages', 155);
    void connection.closed.then(this.#end);
    this.#publisher = connection;
  }

  async publish(messages: readonly WireMessage[]): Promise<void> {
    const publisher = this.#publisher;
    if (!publisher) throw new Error('publish came before prepare');
    await Promise.all(
      messages.map(async (message) => {
        const { reasonCode, properties } = await publisher.request<IPubackPacket>(packetOf(message));
        if (isFailure(reasonCode))
          throw mqttFailure(`refused a message on ${message.topic}`, reasonCode, properties?.reasonString);
      }),
    );
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#connections].map((connection) => this.#release(connection)));
    this.#end(new Error('the connection closed'));
  }

  #connect(session: MqttSession): MqttConnection {
    this.#closing.signal.throwIfAborted();
    const connection = new MqttConnection(this.#broker, session);
    this.#connections.add(connection);
    return connection;
  }

  async #release(connection: MqttConnection, forget = false): Promise<void> {
    await connection.close(forget);
    this.#connections.delete(connection);
  }

  async #resume(
    queue: string,
    instance: number,
    { expireMs }: Subscription,
    deliver: (delivery: Delivery) => void,
  ): Promise<Reader> {
    const expirySeconds = Math.min(Math.ceil(expireMs / 1000) || Infinity, LONGEST_SESSION_SECONDS);
    const connection = this.#connect({ clientId: clientIdOf(queue, instance), expirySeconds });
    const inbox = new MqttInbox(connection, deliver);
    const { sessionPresent } = await connection.accepted;
    return { queue, connection, inbox, existed: sessionPresent };
  }

  async #bind(reader: Reader, { bindings, bind }: Subscription): Promise<void> {
    for (const topic of bind ? bindings.map((binding) => filterOf(reader.queue, binding)) : []) {
      const subscriptions = [{ topic, qos: 1, rh: NEW_SUBSCRIPTIONS_GET_RETAINED } as const];
      const answer = await reader.connection.request<ISubackPacket>({ cmd: 'subscribe', subscriptions });
      const reason = Number(answer.granted[0]);
      if (isFailure(reason))
        throw mqttFailure(`refused the subscription ${topic}`, reason, answer.properties?.reasonString);
      if (reason === 0) this.#warn(`the broker grants only QoS 0 for ${topic}, so it keeps no backlog`);
    }
  }

  async #unbind({ connection }: Reader, unsubscriptions: string[]): Promise<void> {
    if (unsubscriptions.length > 0) await connection.request({ cmd: 'unsubscribe', unsubscriptions });
  }

  /** The sessions that remain of a former queue, and of sr3's further instances, which would take their share. */
  async #formerReaders(
    queue: string,
    wanted: Subscription,
    deliver: (delivery: Delivery) => void,
  ): Promise<Reader[]> {
    const found: Reader[] = [];
    const last = queue.includes('/') ? 1 : SR3_INSTANCES_MAX;
    for (let instance = queue === wanted.queue ? 2 : 1; instance <= last; instance++) {
      const reader = await this.#resume(queue, instance, wanted, deliver).catch((error: unknown) => {
        // A login may be tied to one client id.
        if (asFailure(error).policy !== 'refuse') throw error;
      });
      if (!reader?.existed) {
        if (reader) await this.#release(reader.connection, true);
        break;
      }
      found.push(reader);
    }
    return found;
  }

  /** The last goes first, so that after a crash no gap hides the others. */
  async #drain(formers: readonly Reader[]): Promise<void> {
    const { signal } = this.#closing;
    for (const { queue, connection, inbox } of formers.toReversed()) {
      for (let seen = -1; seen !== inbox.received || !inbox.isIdle;) {
        seen = inbox.isIdle ? inbox.received : -1;
        const lost = await Promise.race([connection.closed, pause(QUIET_MS, signal)]);
        if (signal.aborted) return;
        if (lost?.code === TAKEN_OVER)
          return this.#warn(`leaving the former queue ${queue} to another client`);
        if (lost) return this.#end(lost);
        // A stalled link is quiet too; an answer shows that this one is not.
        await connection.request({ cmd: 'unsubscribe', unsubscriptions: ['none'] }).catch(() => (seen = -1));
      }
      await this.#release(connection, true);
    }
  }
}
