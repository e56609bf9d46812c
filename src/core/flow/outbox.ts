import type { Bus } from '../bus/bus.ts';
import { Reconnecting } from '../bus/reconnecting.ts';
import type { Output } from '../config/flow-config.ts';
import { describe, type Failure } from '../errors.ts';
import type { Announcement, WireMessage } from '../message/announcement.ts';
import { canCarry, encode, fromV03, toV03 } from '../message/codec.ts';
import type { Announcer } from './announcer.ts';
import type { FlowContext } from './context.ts';
import { type Lane, OutboxRows } from './outbox-rows.ts';

export type OpenBus = (stop: AbortSignal) => Promise<Bus>;

interface Encoded {
  readonly message: Announcement;
  readonly wire: WireMessage;
}

/** Publishes a flow's announcements on a bus, from the ledger, until the bus has confirmed them. */
export class Outbox implements Announcer {
  readonly firstAttempt: Promise<Failure | undefined>;
  failure: Failure | undefined;
  readonly #context: FlowContext;
  readonly #output: Output;
  readonly #rows: OutboxRows<Encoded, Encoded[]>;
  readonly #connection: Reconnecting<Bus>;

  constructor(
    context: FlowContext,
    output: Output,
    open: OpenBus,
    lane: Lane = 'announcements',
    counted = lane === 'announcements',
  ) {
    const { activity, conditions, config } = context;
    const { exchangeDeclare: declare, durable, persistent } = config.options;
    const subject = `sending ${lane === 'sr3 reports' ? lane : 'announcements'} to ${output.broker.label}`;
    const lineOf = ({ message, wire }: Encoded): string =>
      output.format === 'v03' ? wire.body : toV03(message);
    this.#context = context;
    this.#output = output;
    this.#rows = new OutboxRows(context, lane, {
      seal: (row) => ({ row, text: row.map(lineOf).join('\n') }),
      load: (text) => text.split('\n').flatMap((line) => this.#reload(line)),
    });
    this.#connection = new Reconnecting({
      open,
      setUp: async (bus, drop) => {
        await bus.prepare(output.exchanges, { declare, durable, persistent });
        this.#rows.attach(async (row) => {
          await bus.publish(row.map(({ wire }) => wire));
          this.failure = undefined;
          if (counted) for (const { message } of row) activity.announced(message);
        }, drop);
      },
      up: () => conditions.clear(subject),
      down: (failure) => {
        this.#rows.detach();
        this.failure = failure;
        conditions.set(subject, 'offline', failure.message);
      },
    });
    this.firstAttempt = this.#connection.firstAttempt;
  }

  add(message: Announcement): void {
    if (canCarry(this.#output, message)) this.#rows.add({ message, wire: encode(message, this.#output) });
  }

  isDrained(): boolean {
    return this.#rows.isEmpty();
  }

  stuck(): undefined {
    return undefined;
  }

  async stop(): Promise<void> {
    this.#rows.detach();
    await this.#connection.stop();
  }

  /** Encodes anew, so that what waited through a change of config goes where the config now says. */
  #reload(line: string): Encoded[] {
    try {
      const message = fromV03(line);
      return canCarry(this.#output, message) ? [{ message, wire: encode(message, this.#output) }] : [];
    } catch (error) {
      this.#context.activity.failed(line, `cannot be announced: ${describe(error)}`);
      return [];
    }
  }
}
