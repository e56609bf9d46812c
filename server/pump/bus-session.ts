import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import type { Bus, Delivery, Subscription } from '../../src/core/bus/bus.ts';
import { asFailure, refusal } from '../../src/core/errors.ts';
import { watchForSilence } from '../../src/core/link/heartbeat.ts';
import type { ClientFrame, PumpFrame } from '../../src/core/link/protocol.ts';
import type { WireMessage } from '../../src/core/message/announcement.ts';
import { parsed } from './replies.ts';
import type { User } from './users.ts';

export const PUBLIC_EXCHANGE = 'xpublic';
const LOGIN_CHECK_MS = 1000;
const FRAME_CHARACTERS = 2 ** 20;

const name = z.string().min(1).max(255);
const bindings = z.array(z.object({ exchange: name, pattern: name })).max(1000);
const milliseconds = z
  .number()
  .min(0)
  .max(2 ** 50);
const frameSchema: z.ZodType<ClientFrame> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('ack'), tags: z.array(z.number()) }),
  z.object({
    type: z.literal('subscribe'),
    subscription: z.object({
      queue: name,
      bindings,
      expireMs: milliseconds,
      messageTtlMs: milliseconds,
      durable: z.boolean(),
      declare: z.boolean(),
      bind: z.boolean(),
      formerQueues: z.array(name).max(100),
      formerBindings: bindings,
    }),
  }),
]);

export interface SessionSettings {
  readonly user: User;
  readonly urls: readonly string[];
  readonly openBus: (stop: AbortSignal) => Promise<Bus>;
  readonly isStillLoggedIn: () => boolean;
}

/** One link's connection to the pump's bus, whichever bus that is. */
export class BusSession {
  readonly #webSocket: WebSocket;
  readonly #settings: SessionSettings;
  readonly #ended = new AbortController();
  readonly #unacked = new Map<number, () => void>();
  #bus: Promise<Bus> | undefined;
  #nextTag = 0;
  #outgoing: WireMessage[] = [];
  #outgoingSize = 0;

  constructor(webSocket: WebSocket, socket: Duplex, settings: SessionSettings) {
    this.#webSocket = webSocket;
    this.#settings = settings;
    const loginCheck = setInterval(() => {
      if (!settings.isStillLoggedIn()) this.#fail(refusal('this link is no longer valid', 401));
    }, LOGIN_CHECK_MS);
    watchForSilence(webSocket, socket, () => webSocket.terminate());
    webSocket
      .on('message', (data: Buffer) => void this.#receive(data).catch((error) => this.#fail(error)))
      .on('error', () => webSocket.terminate())
      .on('close', () => {
        clearInterval(loginCheck);
        this.#end();
      });
    this.#send({ type: 'hello', urls: settings.urls, maySend: settings.user.role !== 'subscriber' });
  }

  async #receive(data: Buffer): Promise<void> {
    const frame = parsed(frameSchema, data);
    if (frame.type === 'subscribe') return this.#subscribe(frame.subscription);
    for (const tag of frame.tags) {
      this.#unacked.get(tag)?.();
      this.#unacked.delete(tag);
    }
  }

  async #subscribe(asked: Subscription): Promise<void> {
    const { user, openBus } = this.#settings;
    if (this.#bus || this.#ended.signal.aborted) throw refusal('a connection has one subscription', 400);
    const foreign = asked.bindings.find(({ exchange }) => exchange !== PUBLIC_EXCHANGE);
    if (foreign) throw refusal(`${user.name} may read ${PUBLIC_EXCHANGE} only, not ${foreign.exchange}`);
    // No name can reach another user's queue.
    const prefix = `q_${user.name}.`;
    const own = (queue: string): string => (queue.startsWith(prefix) ? queue : prefix + queue);
    const bus = await (this.#bus = openBus(this.#ended.signal));
    void bus.closed.then((cause) => this.#fail(cause));
    if (this.#ended.signal.aborted) return;
    const subscription = {
      ...asked,
      queue: own(asked.queue),
      formerQueues: asked.formerQueues.map(own),
      formerBindings: asked.formerBindings.filter(({ exchange }) => exchange === PUBLIC_EXCHANGE),
    };
    this.#send({ type: 'subscribed', draining: await bus.subscribe(subscription, this.#deliver) });
  }

  readonly #deliver = ({ message, ack }: Delivery): void => {
    this.#unacked.set(this.#nextTag++, ack);
    if (this.#outgoing.push(message) === 1) process.nextTick(this.#flush);
    if ((this.#outgoingSize += message.body.length) > FRAME_CHARACTERS) this.#flush();
  };

  readonly #flush = (): void => {
    if (this.#outgoing.length > 0) this.#send({ type: 'deliver', messages: this.#outgoing });
    this.#outgoing = [];
    this.#outgoingSize = 0;
  };

  #fail(error: unknown): void {
    const { message, policy } = asFailure(error);
    this.#send({ type: 'error', message, final: policy === 'refuse' });
    this.#webSocket.close();
    this.#end();
  }

  #end(): void {
    this.#ended.abort();
    this.#bus?.then((bus) => bus.close()).catch(() => {});
  }

  #send(frame: PumpFrame): void {
    if (this.#webSocket.readyState === this.#webSocket.OPEN) this.#webSocket.send(JSON.stringify(frame));
  }
}
