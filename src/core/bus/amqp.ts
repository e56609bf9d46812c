import type { Socket } from 'node:net';
import { type Channel, type ChannelModel, type ConfirmChannel, connect } from 'amqplib';
import { coalesceWrites } from '../async/coalesce.ts';
import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { asFailure, describe, refusal } from '../errors.ts';
import type { WireMessage } from '../message/announcement.ts';
import {
  ACCESS_REFUSED,
  type AmqpSession,
  attempt,
  NOT_FOUND,
  onSpareChannel,
  replyCode,
} from './amqp-admin.ts';
import { AmqpConsumer } from './amqp-consumer.ts';
import { AmqpQueues } from './amqp-queues.ts';
import type { Bus, Delivery, PublishSettings, Subscription } from './bus.ts';
import { tlsOptionsOf } from './tls.ts';

const HEARTBEAT_SECONDS = 5;
const CONNECT_MS = 10_000;
const CLOSE_MS = 1000;

function explain(error: unknown): Error {
  // amqplib gives a refused login no code.
  const refused = replyCode(error) === ACCESS_REFUSED || describe(error).includes('ACCESS-REFUSED');
  return refused ? refusal(describe(error)) : asFailure(error);
}

export async function openAmqp(
  broker: Broker,
  warn: (text: string) => void,
  stop: AbortSignal,
): Promise<Bus> {
  stop.throwIfAborted();
  const socket = new AbortController();
  const abort = (): void => socket.abort();
  stop.addEventListener('abort', abort);
  try {
    const tls = broker.tls && tlsOptionsOf(broker);
    const socketOptions = { noDelay: true, timeout: CONNECT_MS, signal: socket.signal, ...tls };
    const model = await connect(
      {
        protocol: broker.tls ? 'amqps' : 'amqp',
        hostname: broker.host,
        port: broker.port,
        username: broker.user,
        password: broker.secret,
        vhost: encodeURIComponent(broker.vhost),
        heartbeat: HEARTBEAT_SECONDS,
      },
      socketOptions,
    );
    coalesceWrites((model.connection as unknown as { stream: Socket }).stream);
    return new AmqpBus(model, socket, warn);
  } catch (error) {
    abort();
    // amqplib leaves out the broker's reason here.
    if (describe(error).startsWith('Expected ConnectionOpenOk'))
      throw refusal(`the virtual host ${broker.vhost} does not exist, or is closed to ${broker.user}`);
    throw explain(error);
  } finally {
    stop.removeEventListener('abort', abort);
  }
}

class AmqpBus implements Bus {
  readonly closed: Promise<Error>;
  readonly #session: AmqpSession;
  readonly #socket: AbortController;
  readonly #channels: Channel[] = [];
  #consumer: AmqpConsumer | undefined;
  #publisher: ConfirmChannel | undefined;
  #persistent = true;

  constructor(model: ChannelModel, socket: AbortController, warn: (text: string) => void) {
    const { promise, resolve } = Promise.withResolvers<Error>();
    const end = (cause: unknown): void => resolve(explain(cause ?? 'the connection closed'));
    this.closed = promise;
    this.#socket = socket;
    this.#session = { model, signal: socket.signal, end, warn };
    model.on('error', end).on('close', end);
    model.on('blocked', (reason) => warn(`the broker takes no messages for now: ${reason}`));
  }

  async declare(subscription: Subscription): Promise<void> {
    try {
      await new AmqpQueues(this.#session, subscription).declareAndBind();
    } catch (error) {
      throw explain(error);
    }
  }

  async discard(subscription: Subscription): Promise<void> {
    try {
      await new AmqpQueues(this.#session, subscription).discard();
    } catch (error) {
      throw explain(error);
    }
  }

  async subscribe(subscription: Subscription, deliver: (delivery: Delivery) => void): Promise<string[]> {
    try {
      const channel = this.#adopt(await this.#session.model.createChannel());
      this.#consumer = new AmqpConsumer(this.#session, channel, subscription, deliver);
      return await this.#consumer.start();
    } catch (error) {
      throw explain(error);
    }
  }

  async prepare(
    exchanges: readonly string[],
    { declare, durable, persistent }: PublishSettings,
  ): Promise<void> {
    const { model } = this.#session;
    this.#persistent = persistent;
    try {
      for (const exchange of declare ? exchanges : []) {
        // Look first: a login may be allowed to write to an exchange that it may not declare.
        const found = await attempt(model, [NOT_FOUND], (channel) => channel.checkExchange(exchange));
        if (!(found instanceof Error)) continue;
        await onSpareChannel(model, (channel) => channel.assertExchange(exchange, 'topic', { durable }));
      }
      this.#publisher = this.#adopt(await model.createConfirmChannel());
    } catch (error) {
      throw explain(error);
    }
  }

  async publish(messages: readonly WireMessage[]): Promise<void> {
    try {
      await this.#publish(messages);
    } catch (error) {
      // amqplib says only "channel closed"; why it closed is in `closed`.
      throw await Promise.race([this.closed, Promise.resolve(explain(error))]);
    }
  }

  #publish(messages: readonly WireMessage[]): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.#publisher) throw new Error('publish came before prepare');
      let unconfirmed = messages.length;
      const confirm = (error: unknown): void => {
        if (error) reject(error);
        else if (--unconfirmed === 0) resolve();
      };
      if (unconfirmed === 0) resolve();
      for (const { exchange, topic, contentType, headers, body } of messages) {
        const options = { contentType, contentEncoding: 'utf-8', headers, persistent: this.#persistent };
        this.#publisher.publish(exchange, topic, Buffer.from(body), options, confirm);
      }
    });
  }

  async close(): Promise<void> {
    this.#consumer?.acks.flush();
    const closeAll = async (): Promise<void> => {
      // Channels first, or the connection's close may overtake their last frames.
      await Promise.allSettled(this.#channels.map((channel) => channel.close()));
      await this.#session.model.close();
    };
    await waitAtMost(CLOSE_MS, closeAll()).catch(() => {});
    this.#socket.abort();
    this.#session.end(undefined);
  }

  #adopt<Kind extends Channel>(channel: Kind): Kind {
    channel.on('error', this.#session.end);
    this.#channels.push(channel);
    return channel;
  }
}
