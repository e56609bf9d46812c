import { type LinkFeed, openLink } from '../bus/link.ts';
import type { Broker } from '../config/flow-config.ts';
import type { FeedSource } from '../gather/queue.ts';
import { Note } from '../ledger/flows.ts';
import { PumpNodes } from '../link/nodes.ts';
import type { Hello } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { eventOf, ReportOutbox } from '../tracking/report-outbox.ts';
import { type Reporter, trailOf, type Voice } from '../tracking/report.ts';
import type { FlowContext } from './context.ts';
import { carriesData } from './task.ts';

/**
 * A flow's reading side at a pump: its bus, its files, and the reports back to it.
 */
export class LinkInput implements FeedSource, Reporter {
  readonly nodes: PumpNodes;
  readonly reports: ReportOutbox;
  /** Holds back an outcome that a later one will stand for. */
  isPremature: ((message: Announcement, code: number) => boolean) | undefined;
  takesSegments = false;
  readonly #broker: Broker;
  readonly #voice: Voice | undefined;
  readonly #greeted: (hello: Hello) => void;
  readonly #note: Note<Hello>;
  #link: LinkFeed | undefined;

  /** With a `node` name the flow registers and reports. `greeted` may throw to turn the pump down. */
  constructor(
    context: FlowContext,
    broker: Broker,
    node: string | undefined,
    greeted: (hello: Hello) => void,
  ) {
    this.#broker = broker;
    this.nodes = new PumpNodes(broker, context.config.options.timeout);
    this.#voice = node === undefined ? undefined : { leg: [], node, user: broker.user };
    this.#greeted = greeted;
    this.#note = new Note(context.ledger, context.id, `hello to ${broker.user}`);
    if (this.lastHello) this.nodes.learn(this.lastHello);
    this.reports = new ReportOutbox(context);
  }

  /** What the pump last said of itself. Retries left from an earlier run start before it says so again. */
  get lastHello(): Hello | undefined {
    return this.#note.read();
  }

  async open(stop: AbortSignal): Promise<LinkFeed> {
    return (this.#link = await openLink(this.#broker, stop, {
      node: this.#voice?.node,
      takesSegments: this.takesSegments,
      greeted: (hello) => this.#learn(hello),
    }));
  }

  bound(drop: (cause: unknown) => void): void {
    const link = this.#link;
    if (link && this.#voice) this.reports.attach((batches) => link.report(batches), drop);
  }

  lost(cause: Error): void {
    this.reports.detach();
    this.nodes.reset(new Error(cause.message));
  }

  report(message: Announcement, code: number, text: string): void {
    if (this.isPremature?.(message, code)) return;
    const trail = this.#voice && carriesData(message) ? trailOf(message) : undefined;
    if (trail && this.#voice) this.reports.add([trail, this.#voice, eventOf(message, code, text)]);
  }

  #learn(hello: Hello): void {
    this.nodes.learn(hello);
    this.#greeted(hello);
    this.#note.update(hello).catch(() => {});
  }
}
