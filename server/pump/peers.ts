import { randomUUID } from 'node:crypto';
import { pause, waitAtMost } from '../../src/core/async/waiting.ts';
import type { Bus, Delivery } from '../../src/core/bus/bus.ts';
import { Reconnecting } from '../../src/core/bus/reconnecting.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import { Note } from '../../src/core/ledger/flows.ts';
import type { PumpNode } from '../../src/core/link/protocol.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { fromV03 } from '../../src/core/message/codec.ts';
import { type ReportBatch, settles } from '../../src/core/tracking/report.ts';
import { linkMaker } from './address.ts';
import { ownQueue, REPORT_EXCHANGE, REPORT_TOPIC } from './exchanges.ts';
import type { Holdings } from './holdings.ts';
import type { Registry } from './registry.ts';
import { restrictedExchange } from './restricted-bus.ts';
import { type RegistryNews, SharedRegistry } from './shared-registry.ts';
import { SharedUsers, type UserChanges } from './shared-users.ts';

const SUBJECT = "hearing the pump's other nodes";
const NEWS_MS = 5000;
const NEWS_DELAY_MS = 10;
const USERS_CHECK_MS = 100;
const CATCH_UP_MS = 10_000;
const ANSWER_MS = 500;
const URLS_KEPT = 8;

interface News extends RegistryNews {
  readonly home: string;
  readonly url: string;
  readonly link: string | undefined;
  readonly users: UserChanges | undefined;
  /** From a node that has just connected, which wants an answer. It is new each time that the node starts. */
  readonly greeting: string | undefined;
}

export interface PeerParts {
  readonly config: PumpConfig;
  readonly home: string;
  readonly url: string;
  readonly openBus: OpenBus;
  readonly registry: Registry;
  readonly holdings: Holdings;
  /** Told of each private or transit-only announcement of another node. */
  readonly restricted: (message: Announcement) => Promise<void>;
}

/**
 * The other nodes of a pump on RabbitMQ. They tell each other where they are, who the users are and who is
 * registered, and overhear who has confirmed and what has become private.
 */
export class Peers {
  /** Resolves once what the others said while this node was away is in, or cannot be had for now. */
  readonly caughtUp: Promise<void>;
  /** Told when a node appears, or moves. */
  onNewUrl: () => void = () => {};
  readonly #parts: PeerParts;
  readonly #note: Note<Record<string, PumpNode>>;
  readonly #nodes: Record<string, PumpNode>;
  readonly #users: SharedUsers;
  readonly #flows: SharedRegistry;
  /** News carries the hashes of users' secrets, so its exchange has a name that no user's permissions reach. */
  readonly #exchange: string;
  readonly #greeting = randomUUID();
  readonly #echo = Promise.withResolvers<void>();
  readonly #connection: Reconnecting<Bus>;
  readonly #timers: NodeJS.Timeout[];
  #send: ((news: News) => void) | undefined;
  #link: string | undefined;
  #toldUsers: string | undefined;
  #owesAnswer = false;
  #heardAt = -Infinity;
  #soon: NodeJS.Timeout | undefined;

  constructor(context: FlowContext, parts: PeerParts) {
    const { ledger, id, conditions } = context;
    const { config, home, openBus, registry } = parts;
    const exchange = `pump.${config.name}.nodes`;
    const own = ownQueue(config, `node.${home}`, REPORT_EXCHANGE, [`${REPORT_TOPIC}.#`]);
    const overheard = [exchange, restrictedExchange(config)];
    const queue = {
      ...own,
      bindings: [...own.bindings, ...overheard.map((each) => ({ exchange: each, pattern: '#' }))],
    };
    this.#parts = parts;
    this.#note = new Note(ledger, id, 'nodes');
    this.#nodes = this.#note.read() ?? {};
    this.#users = new SharedUsers(ledger);
    this.#flows = new SharedRegistry(context, registry, home);
    this.#exchange = exchange;
    this.#connection = new Reconnecting({
      open: openBus,
      setUp: async (bus, drop) => {
        // A pump that only serves a public tree may have no address fit for links.
        const makeLink = await linkMaker(config, ledger).catch(() => undefined);
        this.#link = makeLink?.('node', 'none');
        await bus.prepare([REPORT_EXCHANGE, ...overheard], {
          declare: true,
          durable: true,
          persistent: true,
        });
        await bus.subscribe(queue, (delivery) => void this.#take(delivery).catch(drop));
        // A new connection tells everything again, which makes up for any news that is lost.
        this.#send = (news) =>
          void bus.publish([{ exchange, topic: 'news', body: JSON.stringify(news) }]).catch(drop);
        this.#tell(this.#greeting);
      },
      up: () => conditions.clear(SUBJECT),
      down: (failure) => {
        this.#send = undefined;
        conditions.set(SUBJECT, 'offline', failure.message);
      },
    });
    this.#timers = [
      setInterval(() => this.#tell(), NEWS_MS),
      setInterval(() => this.#users.revision !== this.#toldUsers && this.#tell(), USERS_CHECK_MS),
    ];
    registry.onChange = () => this.#tellSoon();
    this.caughtUp = this.#catchUp(context.stopping);
  }

  /** Every node that has been heard of, this one too; or none, if there is no other. */
  get nodes(): PumpNode[] {
    const nodes = Object.values(this.#nodes);
    return nodes.length > 1 ? nodes : [];
  }

  /** Whether no other node has been heard from lately. */
  get isAlone(): boolean {
    return performance.now() - this.#heardAt > 3 * NEWS_MS;
  }

  async stop(): Promise<void> {
    this.#timers.forEach(clearInterval);
    this.#send = undefined;
    await this.#connection.stop();
  }

  async #catchUp(stopping: AbortSignal): Promise<void> {
    const isNew = this.#nodes[this.#parts.home] === undefined;
    if (await this.#connection.firstAttempt) return;
    await waitAtMost(CATCH_UP_MS, this.#echo.promise);
    // Nothing waited in a new node's queue, so it has only the answers to go by.
    if (isNew) await pause(ANSWER_MS, stopping);
  }

  #tellSoon(): void {
    this.#soon ??= setTimeout(() => this.#tell(), NEWS_DELAY_MS);
  }

  #tell(greeting?: string): void {
    const { home, url } = this.#parts;
    const all = greeting !== undefined || this.#owesAnswer;
    clearTimeout(this.#soon);
    this.#soon = undefined;
    if (!this.#send) return;
    try {
      const { revision } = this.#users;
      const users = all || revision !== this.#toldUsers ? this.#users.merge() : undefined;
      this.#send({ home, url, link: this.#link, users, greeting, ...this.#flows.news(all) });
      this.#toldUsers = revision;
      this.#owesAnswer = false;
    } catch {
      // The ledger is in trouble, which it tells of itself. The next news tries again.
    }
  }

  async #take({ message: { exchange, body }, ack }: Delivery): Promise<void> {
    const { config, url, registry, holdings, restricted } = this.#parts;
    if (exchange === this.#exchange) {
      await this.#learn(JSON.parse(body) as News);
    } else if (exchange === restrictedExchange(config)) {
      const message = fromV03(body);
      if (message.baseUrl !== url) await restricted(message);
    } else if (body.startsWith('{')) {
      const { leg, events } = JSON.parse(body) as ReportBatch;
      const member = leg.length === 1 ? registry.member(leg[0] ?? '') : undefined;
      if (member)
        await holdings.confirm(
          member.id,
          events.filter(([, , code]) => settles(code)),
        );
    }
    ack();
  }

  async #learn(news: News): Promise<void> {
    const { home, url, link, users, greeting } = news;
    if (greeting === this.#greeting) this.#echo.resolve();
    if (home !== this.#parts.home) {
      this.#heardAt = performance.now();
      if (users) this.#users.merge(users);
      this.#flows.learn(news);
      this.#owesAnswer ||= greeting !== undefined;
      if (this.#owesAnswer) this.#tellSoon();
    }
    const known = this.#nodes[home];
    if (known?.urls[0] === url && known.link === link) return;
    // Announcements made under an earlier URL may still be queued.
    this.#nodes[home] = { urls: [...new Set([url, ...(known?.urls ?? [])])].slice(0, URLS_KEPT), link };
    this.onNewUrl();
    await this.#note.save(this.#nodes);
  }
}
