import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import rhea, {
  type EventContext,
  type Message,
  type Receiver,
  type Sender,
  type Delivery as Transfer,
} from 'rhea';
import type { Broker } from '../config/flow-config.ts';
import type { WireMessage } from '../message/announcement.ts';
import { Amq1Connection, amq1Failure } from './amq1-connection.ts';
import { type Bus, type Delivery, PREFETCH, type PublishSettings, type Subscription } from './bus.ts';
import { headersOf, propertiesOf } from './mqtt-message.ts';

const UNSETTLED = 0;
const KEPT = { durable: 2, expiry_policy: 'never' } as const;
/** rhea fails beyond 2,048 unsettled messages in a session. */
const SENT_AT_ONCE = 1000;

/** A body is a string, as sr3 sends it, or bytes, or sections of bytes. */
function textOf(body: unknown): string {
  if (typeof body === 'string') return body;
  const content = (body as { content?: unknown } | null | undefined)?.content ?? body;
  return Buffer.concat([content].flat().filter((part) => Buffer.isBuffer(part))).toString();
}

function wireOf(
  address: string,
  { subject, content_type, application_properties, body }: Message,
): WireMessage {
  return {
    exchange: address,
    topic: subject ?? address,
    contentType: content_type,
    headers: application_properties && headersOf(application_properties),
    body: textOf(body),
  };
}

/** A broker may answer for an address that it refuses, and close the link next. */
async function attached(link: Sender | Receiver): Promise<void> {
  await once(link, link.is_sender() ? 'sender_open' : 'receiver_open');
  const terminus: { address?: string } | undefined = link.is_sender() ? link.target : link.source;
  if (!terminus?.address) await new Promise(() => {});
}

/**
 * AMQP 1.0 has no exchanges or bindings: what is called an exchange here is an address, and the topic is
 * the subject. A broker must be told the reader's name as it connects, so nothing connects until used.
 */
export class Amq1Bus implements Bus {
  readonly closed: Promise<Error>;
  readonly #broker: Broker;
  readonly #warn: (text: string) => void;
  readonly #end: (cause: Error) => void;
  readonly #senders = new Map<string, Sender>();
  readonly #outcomes = new WeakMap<Transfer, PromiseWithResolvers<void>>();
  #connection: Amq1Connection | undefined;
  #sending: Promise<unknown> = Promise.resolve();
  #isClosed = false;
  #persistent = true;

  constructor(broker: Broker, warn: (text: string) => void) {
    const { promise, resolve } = Promise.withResolvers<Error>();
    this.closed = promise;
    this.#end = resolve;
    this.#broker = broker;
    this.#warn = warn;
  }

  async declare(subscription: Subscription): Promise<void> {
    await this.#receivers(subscription);
  }

  async subscribe(subscription: Subscription, deliver: (delivery: Delivery) => void): Promise<string[]> {
    const connection = this.#connect(subscription.queue);
    const receivers = await this.#receivers(subscription);
    for (const receiver of receivers) {
      receiver.on('message', ({ message, delivery }: EventContext) => {
        if (!message || !delivery || !connection.isOpen) return;
        // Tells the broker nothing. rhea would otherwise stall 2,048 messages behind an unfinished one.
        Object.assign(delivery, { settled: true });
        let isAcked = false;
        const ack = (): void => {
          if (isAcked || this.#isClosed || !connection.isOpen) return;
          isAcked = true;
          delivery.accept();
          receiver.add_credit(1);
        };
        deliver({ message: wireOf(receiver.name, message), ack });
      });
      receiver.add_credit(Math.ceil(PREFETCH / receivers.length));
    }
    return [];
  }

  discard(): Promise<void> {
    this.#warn(`AMQP 1.0 cannot delete a queue: it stays on ${this.#broker.label}, with its backlog`);
    return Promise.resolve();
  }

  async prepare(addresses: readonly string[], { durable, persistent }: PublishSettings): Promise<void> {
    const connection = this.#connect(randomUUID());
    this.#persistent = persistent;
    for (const address of addresses) {
      await connection.during(() => {
        const target = { address, ...(durable && KEPT) };
        const sender = connection.session.open_sender({ name: address, target, snd_settle_mode: UNSETTLED });
        const outcomeOf = ({ delivery }: EventContext): PromiseWithResolvers<void> | undefined =>
          delivery && this.#outcomes.get(delivery);
        sender.on('accepted', (context: EventContext) => outcomeOf(context)?.resolve());
        for (const event of ['rejected', 'released', 'settled'])
          sender.on(event, (context: EventContext) => {
            const error: unknown = context.delivery?.remote_state?.error;
            outcomeOf(context)?.reject(amq1Failure(`did not accept a message for ${address}`, error));
          });
        this.#senders.set(address, sender);
        return attached(sender);
      });
    }
  }

  publish(messages: readonly WireMessage[]): Promise<void> {
    const sent = this.#sending.then(async () => {
      const connection = this.#connection;
      if (!connection) throw new Error('publish came before prepare');
      for (let start = 0; start < messages.length; start += SENT_AT_ONCE) {
        const some = messages.slice(start, start + SENT_AT_ONCE);
        await connection.during(() => Promise.all(some.map((message) => this.#send(message))));
      }
    });
    this.#sending = sent.catch(() => {});
    return sent;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#connection?.close();
    this.#end(new Error('the connection closed'));
  }

  #connect(name: string): Amq1Connection {
    if (this.#isClosed) throw new Error('the connection closed');
    if (!this.#connection) {
      this.#connection = new Amq1Connection(this.#broker, name);
      void this.#connection.closed.then(this.#end);
    }
    return this.#connection;
  }

  /** They have no credit yet, so nothing is delivered. */
  #receivers({ queue, bindings, durable }: Subscription): Promise<Receiver[]> {
    const connection = this.#connect(queue);
    const open = async (address: string): Promise<Receiver> => {
      const receiver = connection.session.open_receiver({
        name: address,
        source: { address, ...(durable && KEPT) },
        snd_settle_mode: UNSETTLED,
        autoaccept: false,
        credit_window: 0,
      });
      await attached(receiver);
      return receiver;
    };
    const addresses = [...new Set(bindings.map(({ exchange }) => exchange))];
    return connection.during(() => Promise.all(addresses.map(open)));
  }

  async #send({ exchange, topic, contentType, headers, body }: WireMessage): Promise<void> {
    const sender = this.#senders.get(exchange);
    if (!sender) throw new Error(`the address ${exchange} was not prepared`);
    const outcome = Promise.withResolvers<void>();
    const transfer = sender.send({
      durable: this.#persistent,
      subject: topic,
      ...(contentType !== undefined && { content_type: contentType }),
      ...(headers && { application_properties: propertiesOf(headers) }),
      body: rhea.message.data_section(Buffer.from(body)),
    });
    this.#outcomes.set(transfer, outcome);
    await outcome.promise;
  }
}
