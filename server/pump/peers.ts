import type { Bus, Delivery } from '../../src/core/bus/bus.ts';
import { Reconnecting } from '../../src/core/bus/reconnecting.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import { Note } from '../../src/core/ledger/flows.ts';
import { isFailure, isSuccess, type ReportBatch } from '../../src/core/tracking/report.ts';
import { ownQueue, prepareReports, REPORT_EXCHANGE, REPORT_TOPIC } from './exchanges.ts';
import type { Holdings } from './holdings.ts';
import type { Registration, Registry } from './registry.ts';

const NEWS_MS = 5000;
const NEWS_DELAY_MS = 10;

interface News {
  readonly home: string;
  readonly url: string;
  readonly registrations: readonly Registration[];
  /** From a node that has just connected, which wants an answer. */
  readonly isFirst: boolean;
}

export interface PeerParts {
  readonly config: PumpConfig;
  readonly home: string;
  readonly url: string;
  readonly openBus: OpenBus;
  readonly registry: Registry;
  readonly holdings: Holdings;
}

/** The other nodes of a pump on RabbitMQ. They tell each other who is registered, and overhear who has confirmed. */
export class Peers {
  /** Told when a node appears, or moves. */
  onNewUrl: () => void = () => {};
  readonly #parts: PeerParts;
  readonly #note: Note<Record<string, string>>;
  readonly #urls: Record<string, string>;
  readonly #topic: string;
  readonly #connection: Reconnecting<Bus>;
  readonly #timer: NodeJS.Timeout;
  #bus: Bus | undefined;
  #heardAt = -Infinity;
  #soon: NodeJS.Timeout | undefined;

  constructor({ ledger, id, conditions }: FlowContext, parts: PeerParts) {
    const { config, home, openBus, registry } = parts;
    this.#parts = parts;
    this.#note = new Note(ledger, id, 'peers');
    this.#urls = this.#note.read() ?? {};
    this.#topic = `pitcher.nodes.${config.name}`;
    const queue = ownQueue(config, `node.${home}`, REPORT_EXCHANGE, [this.#topic, `${REPORT_TOPIC}.#`]);
    this.#connection = new Reconnecting({
      open: openBus,
      setUp: async (bus, drop) => {
        await prepareReports(bus);
        await bus.subscribe(queue, (delivery) => void this.#take(delivery).catch(drop));
        this.#bus = bus;
        this.#tell(true);
      },
      up: () => conditions.clear("hearing the pump's other nodes"),
      down: (failure) => {
        this.#bus = undefined;
        conditions.set("hearing the pump's other nodes", 'offline', failure.message);
      },
    });
    this.#timer = setInterval(() => this.#tell(false), NEWS_MS);
    registry.onChange = () => this.#tellSoon();
  }

  get urls(): string[] {
    return Object.values(this.#urls);
  }

  /** Whether no other node has been heard from lately. */
  get isAlone(): boolean {
    return performance.now() - this.#heardAt > 3 * NEWS_MS;
  }

  async stop(): Promise<void> {
    clearInterval(this.#timer);
    this.#bus = undefined;
    await this.#connection.stop();
  }

  #tellSoon(): void {
    this.#soon ??= setTimeout(() => this.#tell(false), NEWS_DELAY_MS);
  }

  #tell(isFirst: boolean): void {
    const { home, url, registry } = this.#parts;
    clearTimeout(this.#soon);
    this.#soon = undefined;
    const registrations = [...registry.members]
      .map(({ registration }) => registration)
      .filter((each) => each.home === home && !each.isOwn);
    const body = JSON.stringify({ home, url, registrations, isFirst } satisfies News);
    // The next news makes up for any that is lost.
    this.#bus
      ?.publish([{ exchange: REPORT_EXCHANGE, topic: this.#topic, contentType: 'application/json', body }])
      .catch(() => {});
  }

  async #take({ message: { topic, body }, ack }: Delivery): Promise<void> {
    const { home, registry, holdings } = this.#parts;
    if (topic === this.#topic) {
      const news = JSON.parse(body) as News;
      if (news.home !== home) await this.#learn(news);
    } else if (body.startsWith('{')) {
      const { leg, events } = JSON.parse(body) as ReportBatch;
      const member = leg.length === 1 ? registry.member(leg[0] ?? '') : undefined;
      if (member)
        await holdings.confirm(
          member.id,
          events.filter(([, , code]) => isSuccess(code) || isFailure(code)),
        );
    }
    ack();
  }

  async #learn({ home, url, registrations, isFirst }: News): Promise<void> {
    this.#heardAt = performance.now();
    this.#parts.registry.merge(registrations);
    if (isFirst) this.#tellSoon();
    if (this.#urls[home] === url) return;
    this.#urls[home] = url;
    this.onNewUrl();
    await this.#note.save(this.#urls);
  }
}
