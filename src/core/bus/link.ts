import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { WebSocket } from 'ws';
import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { asFailure, Failure, refusal } from '../errors.ts';
import { watchForSilence } from '../link/heartbeat.ts';
import { type ClientFrame, ENDPOINT, type Hello, type PumpFrame } from '../link/protocol.ts';
import { authorizationOf, connectToPump, originOf } from '../link/socket.ts';
import type { ReportBatch } from '../tracking/report.ts';
import { type Delivery, type Feed, isSameBinding, type Subscription, withSegments } from './bus.ts';

const HANDSHAKE_MS = 10_000;
const CLOSE_MS = 1000;

export interface LinkSettings {
  /** The name under which a subscription registers. Without one it is owed nothing. */
  readonly node?: string | undefined;
  /** Whether a subscription is also bound to the segments of the files that it wants. */
  readonly takesSegments?: boolean;
  /** Told of each hello. If it throws, the connection ends. */
  readonly greeted?: (hello: Hello) => void;
}

/** Reads a pump's bus through its HTTP port. */
export async function openLink(
  broker: Broker,
  stop: AbortSignal,
  settings: LinkSettings = {},
): Promise<LinkFeed> {
  return new LinkFeed(broker, await connectToPump(broker, stop), settings);
}

export class LinkFeed implements Feed {
  readonly closed: Promise<Error>;
  readonly #webSocket: WebSocket;
  readonly #greeted = Promise.withResolvers<Hello>();
  readonly #subscribed = Promise.withResolvers<string[]>();
  readonly #end: (cause: unknown) => void;
  #deliver: (delivery: Delivery) => void = () => {};
  readonly #settings: LinkSettings;
  readonly #confirms: PromiseWithResolvers<void>[] = [];
  #nextTag = 0;
  #acks: number[] = [];

  constructor(broker: Broker, socket: Socket, settings: LinkSettings) {
    this.#settings = settings;
    const { promise, resolve } = Promise.withResolvers<Error>();
    this.closed = promise;
    void promise.then((cause) => this.#confirms.splice(0).forEach(({ reject }) => reject(cause)));
    this.#end = (cause) => resolve(asFailure(cause));
    const webSocket = new WebSocket(originOf(broker) + ENDPOINT.bus, {
      createConnection: () => socket,
      headers: { authorization: authorizationOf(broker) },
      handshakeTimeout: HANDSHAKE_MS,
      perMessageDeflate: false,
    });
    this.#webSocket = webSocket
      .on('open', () => watchForSilence(webSocket, socket, this.#end))
      .on('unexpected-response', (_, { statusCode }) => {
        const denied = refusal(`the pump does not accept the login of ${broker.user}`, 401);
        this.#end(
          statusCode === 401 || statusCode === 429 ? denied : `HTTP ${statusCode} where a pump was expected`,
        );
      })
      .on('message', (data: Buffer) => {
        try {
          this.#receive(JSON.parse(data.toString()) as PumpFrame);
        } catch (error) {
          this.#end(error);
        }
      })
      .on('error', this.#end)
      .on('close', () => this.#end('the pump closed the connection'));
  }

  async subscribe(subscription: Subscription, deliver: (delivery: Delivery) => void): Promise<string[]> {
    this.#deliver = deliver;
    await this.hello();
    const { node, takesSegments } = this.#settings;
    const { bindings, formerBindings } = subscription;
    const former = withSegments([...formerBindings, ...bindings]);
    const wanted = takesSegments ? withSegments(bindings) : bindings;
    const unwanted = former.filter((old) => !wanted.some((each) => isSameBinding(each, old)));
    this.#send({
      type: 'subscribe',
      subscription: { ...subscription, bindings: wanted, formerBindings: unwanted },
      node,
    });
    return this.#unlessClosed(this.#subscribed.promise);
  }

  async discard(subscription: Subscription): Promise<void> {
    await this.hello();
    this.#send({ type: 'subscribe', subscription, discard: true });
    await this.#unlessClosed(this.#subscribed.promise);
  }

  /** Reads reports instead of announcements. Resolves once those that were waiting have been handed over. */
  async collect(mailbox: string, take: (batch: ReportBatch, ack: () => void) => void): Promise<void> {
    const marker = randomUUID();
    const caughtUp = Promise.withResolvers<void>();
    this.#deliver = ({ message: { body }, ack }) => {
      if (body.startsWith('{')) return take(JSON.parse(body) as ReportBatch, ack);
      ack();
      if (body === marker) caughtUp.resolve();
    };
    await this.hello();
    this.#send({ type: 'collect', mailbox, marker });
    await this.#unlessClosed(caughtUp.promise);
  }

  /** Resolves once the pump has them in its ledger. Only for a registered subscription. */
  report(batches: readonly ReportBatch[]): Promise<void> {
    if (this.#webSocket.readyState !== WebSocket.OPEN) return Promise.reject(new Error('the link is closed'));
    const confirm = Promise.withResolvers<void>();
    this.#confirms.push(confirm);
    this.#send({ type: 'report', batches });
    return confirm.promise;
  }

  /** Resolves once the pump has accepted the login. */
  hello(): Promise<Hello> {
    return this.#unlessClosed(this.#greeted.promise);
  }

  async close(): Promise<void> {
    if (this.#webSocket.readyState === WebSocket.OPEN) {
      this.#sendAcks();
      this.#webSocket.close();
      await waitAtMost(CLOSE_MS, this.closed);
    }
    this.#webSocket.terminate();
  }

  async #unlessClosed<Answer>(expected: Promise<Answer>): Promise<Answer> {
    const answer = await Promise.race([expected, this.closed]);
    if (answer instanceof Error) throw answer;
    return answer;
  }

  #receive(frame: PumpFrame): void {
    switch (frame.type) {
      case 'confirmed':
        return this.#confirms.shift()?.resolve();
      case 'hello':
        this.#settings.greeted?.(frame);
        return this.#greeted.resolve(frame);
      case 'subscribed':
        return this.#subscribed.resolve(frame.draining);
      case 'error':
        return this.#end(new Failure(frame.final ? 'refuse' : 'retry', frame.message));
      case 'deliver':
        for (const message of frame.messages) {
          const tag = this.#nextTag++;
          this.#deliver({ message, ack: () => this.#ack(tag) });
        }
    }
  }

  #ack(tag: number): void {
    if (this.#acks.push(tag) === 1) setImmediate(() => this.#sendAcks());
  }

  #sendAcks(): void {
    if (this.#acks.length > 0) this.#send({ type: 'ack', tags: this.#acks });
    this.#acks = [];
  }

  #send(frame: ClientFrame): void {
    if (this.#webSocket.readyState === WebSocket.OPEN) this.#webSocket.send(JSON.stringify(frame));
  }
}
