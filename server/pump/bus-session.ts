import type { Duplex } from 'node:stream';
import type { WebSocket } from 'ws';
import type { Bus, Delivery, Subscription } from '../../src/core/bus/bus.ts';
import { asFailure, Failure, refusal } from '../../src/core/errors.ts';
import { watchForSilence } from '../../src/core/link/heartbeat.ts';
import type { PumpFrame } from '../../src/core/link/protocol.ts';
import type { WireMessage } from '../../src/core/message/announcement.ts';
import { fromV03 } from '../../src/core/message/codec.ts';
import { permits, type Recipient, scopeOfWire } from '../../src/core/message/scope.ts';
import type { Presence, ReportBatch } from '../../src/core/tracking/report.ts';
import {
  MONTH_MS,
  prepareReports,
  PUBLIC_EXCHANGE,
  reportMessage,
  reportQueue,
  userAddress,
} from './exchanges.ts';
import { frameSchema } from './frames.ts';
import type { Hub } from './hub.ts';
import type { Membership } from './registry.ts';
import { parsed } from './replies.ts';
import { bindingsFor } from './restricted-bus.ts';
import { recipientOf, type User } from './users.ts';

const FRAME_CHARACTERS = 2 ** 20;
const CLOSED_WITH_NO_WORD = 1006;

export interface Login {
  readonly user: User;
  readonly authorization: string | undefined;
}

/** One link's connection to the pump's bus, whichever bus that is. */
export class BusSession {
  readonly #webSocket: WebSocket;
  readonly #hub: Hub;
  readonly #user: User;
  readonly #recipient: Recipient;
  readonly #ended = new AbortController();
  readonly #unacked = new Map<number, () => void>();
  #bus: Promise<Bus> | undefined;
  #membership: Membership | undefined;
  #nextTag = 0;
  #outgoing: WireMessage[] = [];
  #outgoingSize = 0;

  constructor(webSocket: WebSocket, socket: Duplex, hub: Hub, { user, authorization }: Login) {
    this.#webSocket = webSocket;
    this.#hub = hub;
    this.#user = user;
    this.#recipient = recipientOf(user);
    const logOut = hub.logins.watch(user, authorization, (changed) =>
      this.#fail(
        changed
          ? new Failure('retry', `the terms of ${user.name} have changed`)
          : refusal('this link is no longer valid', 401),
      ),
    );
    watchForSilence(webSocket, socket, () => webSocket.terminate());
    webSocket
      .on('message', (data: Buffer) => void this.#receive(data).catch((error) => this.#fail(error)))
      .on('error', () => webSocket.terminate())
      .on('close', (code) => {
        logOut();
        this.#end(code === CLOSED_WITH_NO_WORD ? 'dropped' : 'stopped');
      });
    this.greet();
  }

  greet(): void {
    const { config, urls, peers, allowances } = this.#hub;
    this.#send({
      type: 'hello',
      pump: config.name,
      role: this.#user.role,
      urls,
      nodes: peers?.nodes ?? [],
      byteRateMax: allowances.limitsOf(this.#user).byteRateMax,
    });
  }

  async #receive(data: Buffer): Promise<void> {
    if (this.#ended.signal.aborted) return;
    const frame = parsed(frameSchema, data);
    switch (frame.type) {
      case 'subscribe':
        return this.#subscribe(frame.subscription, frame.node, frame.discard);
      case 'collect':
        return this.#collect(frame.mailbox, frame.marker);
      case 'report':
        return this.#hear(frame.batches);
      case 'ack':
        for (const tag of frame.tags) {
          this.#unacked.get(tag)?.();
          this.#unacked.delete(tag);
        }
    }
  }

  async #subscribe(asked: Subscription, node: string | undefined, discard = false): Promise<void> {
    const { name } = this.#user;
    const { config, registry } = this.#hub;
    const foreign = asked.bindings.find(({ exchange }) => exchange !== PUBLIC_EXCHANGE);
    if (foreign) throw refusal(`${name} may read ${PUBLIC_EXCHANGE} only, not ${foreign.exchange}`);
    // Out of reach of other users here, and of sr3's permissions on a broker, which let bob read q_bobby.
    const own = (queue: string): string =>
      `pump.${config.name}.link.${name}.${queue.startsWith(`q_${name}.`) ? queue.slice(`q_${name}.`.length) : queue}`;
    const subscription = {
      ...asked,
      queue: own(asked.queue),
      // A queue that nobody comes back for must not grow for ever.
      expireMs: asked.expireMs || (config.retain && Math.max(MONTH_MS, config.retain)),
      quorum: config.queueType === 'quorum',
      formerQueues: asked.formerQueues.map(own),
      formerBindings: bindingsFor(
        config,
        this.#recipient,
        asked.formerBindings.filter(({ exchange }) => exchange === PUBLIC_EXCHANGE),
      ),
    };
    if (discard) {
      await (await this.#openBus()).discard(subscription);
      registry.withdraw(subscription);
      return this.#send({ type: 'subscribed', draining: [] });
    }
    const bindings = bindingsFor(config, this.#recipient, asked.bindings);
    const early: Delivery[] = [];
    let offer = (delivery: Delivery): unknown => early.push(delivery);
    const draining = await (
      await this.#openBus()
    ).subscribe({ ...subscription, bindings }, (delivery) => offer(delivery));
    if (this.#ended.signal.aborted) return;
    // Only once the queue is bound, or the flow would be owed files that it never hears of.
    if (node === undefined) registry.withdraw(subscription);
    else this.#membership = registry.join({ ...this.#recipient, node, subscription, isOwn: false });
    early.forEach((offer = this.#offer));
    this.#send({ type: 'subscribed', draining });
  }

  /** Bindings only narrow things down. This is the check, by the user's terms as they are now. */
  readonly #offer = (delivery: Delivery): void => {
    const { config, accounts } = this.#hub;
    const { message, ack } = delivery;
    try {
      const scope = scopeOfWire(message);
      if (!scope || permits(scope, this.#recipient, config.name.toLowerCase()))
        return this.#deliver(delivery);
      if (this.#membership) accounts.withheld(this.#membership.member, fromV03(message.body));
    } catch {
      // Others may publish on a pump's broker, and a scope that cannot be read admits nobody.
    }
    ack();
  };

  async #collect(mailbox: string, marker: string): Promise<void> {
    const { name, role } = this.#user;
    const address = userAddress(name, mailbox);
    if (role === 'subscriber') throw refusal(`${name} is a subscriber, and so gets no reports`);
    if (address === '') throw refusal('that is not the name of a mailbox', 400);
    const bus = await this.#openBus();
    await prepareReports(bus);
    await bus.subscribe(reportQueue(this.#hub.config, address), this.#deliver);
    await bus.publish([reportMessage(address, marker)]);
  }

  async #hear(batches: readonly ReportBatch[]): Promise<void> {
    if (!this.#membership) throw refusal('only a registered flow may report', 400);
    await this.#hub.accounts.hear(this.#membership.member, batches, this.#user.role === 'feeder');
    this.#send({ type: 'confirmed' });
  }

  async #openBus(): Promise<Bus> {
    if (this.#bus) throw refusal('a connection has one subscription', 400);
    const bus = await (this.#bus = this.#hub.openBus(this.#ended.signal));
    void bus.closed.then((cause) => this.#fail(cause));
    this.#ended.signal.throwIfAborted();
    return bus;
  }

  readonly #deliver = ({ message, ack }: Delivery): void => {
    this.#unacked.set(this.#nextTag++, ack);
    if (this.#outgoing.push(message) === 1) process.nextTick(this.#flush);
    if ((this.#outgoingSize += message.body.length) > FRAME_CHARACTERS) this.#flush();
  };

  readonly #flush = (): void => {
    this.#hub.logins.check();
    if (this.#outgoing.length > 0) this.#send({ type: 'deliver', messages: this.#outgoing });
    this.#outgoing = [];
    this.#outgoingSize = 0;
  };

  #fail(error: unknown): void {
    const { message, policy } = asFailure(error);
    this.#send({ type: 'error', message, final: policy === 'refuse' });
    this.#webSocket.close();
    this.#end('dropped');
  }

  #end(how: Exclude<Presence, 'up'>): void {
    this.#ended.abort();
    // When the pump itself goes, that says nothing of the flow.
    if (!this.#hub.stopping.aborted) this.#membership?.leave(how);
    this.#bus?.then((bus) => bus.close()).catch(() => {});
  }

  #send(frame: PumpFrame): void {
    if (this.#webSocket.readyState === this.#webSocket.OPEN) this.#webSocket.send(JSON.stringify(frame));
  }
}
