import type { Bus } from '../bus/bus.ts';
import { Reconnecting } from '../bus/reconnecting.ts';
import type { Output } from '../config/flow-config.ts';
import { describe, type Failure } from '../errors.ts';
import type { Announcement, WireMessage } from '../message/announcement.ts';
import { encode, fromV03, toV03 } from '../message/codec.ts';
import type { Announcer } from './announcer.ts';
import type { FlowContext } from './context.ts';

const UNCONFIRMED_MAX = 4000;
const BATCH_MAX = 500;
const BATCHES_KEPT = 16;

interface Batch {
  readonly wire: WireMessage[];
  readonly paths: string[];
}

interface Sender {
  readonly bus: Bus;
  readonly drop: (cause: unknown) => void;
  /** The last row handed to this connection. */
  cursor: number;
  unconfirmed: number;
}

/** Announces on a bus. Each commit's messages are one ledger row, deleted when the bus has confirmed them. */
export class Outbox implements Announcer {
  readonly firstAttempt: Promise<Failure | undefined>;
  failure: Failure | undefined;
  readonly #context: FlowContext;
  readonly #output: Output;
  readonly #connection: Reconnecting<Bus>;
  /** Rows just written, which need not be read and encoded again. */
  readonly #fresh = new Map<number, Batch>();
  #filling: (Batch & { readonly lines: string[] }) | undefined;
  #sender: Sender | undefined;

  constructor(context: FlowContext, output: Output, open: (stop: AbortSignal) => Promise<Bus>) {
    this.#context = context;
    this.#output = output;
    const { exchangeDeclare: declare, durable, persistent } = context.config.options;
    const { label } = output.broker;
    this.#connection = new Reconnecting({
      open,
      setUp: async (bus, drop) => {
        await bus.prepare(output.exchanges, { declare, durable, persistent });
        this.#sender = { bus, drop, cursor: 0, unconfirmed: 0 };
      },
      up: () => {
        context.conditions.clear(`sending to ${label}`);
        this.#send();
      },
      down: (failure) => {
        this.#sender = undefined;
        this.failure = failure;
        context.conditions.set(`sending to ${label}`, 'offline', failure.message);
      },
    });
    this.firstAttempt = this.#connection.firstAttempt;
  }

  add(message: Announcement): void {
    const wire = encode(message, this.#output);
    const line = this.#output.format === 'v03' ? wire.body : toV03(message);
    const batch =
      this.#filling && this.#filling.lines.length < BATCH_MAX ? this.#filling : this.#startBatch();
    batch.lines.push(line);
    batch.wire.push(wire);
    batch.paths.push(message.relPath);
  }

  isDrained(): boolean {
    return this.#rowAfter(0) === undefined;
  }

  stuck(): undefined {
    return undefined;
  }

  async stop(): Promise<void> {
    this.#sender = undefined;
    await this.#connection.stop();
  }

  #startBatch(): Batch & { readonly lines: string[] } {
    const { ledger, id: flow } = this.#context;
    const batch = { wire: [], paths: [], lines: [] };
    let row = 0;
    this.#filling = batch;
    const stored = ledger.commit(() => {
      this.#filling = undefined;
      const sql = 'INSERT INTO outbox VALUES (NULL, ?, ?, ?)';
      row = Number(ledger.run(sql, flow, batch.lines.length, batch.lines.join('\n')).lastInsertRowid);
    });
    stored.then(
      () => {
        if (this.#fresh.size < BATCHES_KEPT && row > (this.#sender?.cursor ?? 0)) this.#fresh.set(row, batch);
        // The group's other batches are kept first, in these same microtasks.
        queueMicrotask(() => this.#send());
      },
      () => (this.#filling = undefined),
    );
    return batch;
  }

  #send(): void {
    for (const sender = this.#sender; sender && sender.unconfirmed < UNCONFIRMED_MAX;) {
      const row = this.#rowAfter(sender.cursor);
      if (row === undefined) return;
      sender.cursor = row;
      this.#publish(sender, row).catch(sender.drop);
    }
  }

  async #publish(sender: Sender, row: number): Promise<void> {
    const { ledger, activity } = this.#context;
    const { wire, paths } = this.#fresh.get(row) ?? this.#load(row);
    this.#fresh.delete(row);
    sender.unconfirmed += wire.length;
    await sender.bus.publish(wire);
    sender.unconfirmed -= wire.length;
    this.failure = undefined;
    for (const path of paths) activity.done('announced', path);
    this.#send();
    await ledger.commit(() => ledger.run('DELETE FROM outbox WHERE id = ?', row));
  }

  /** Encodes anew, so that what waited through a change of config goes where the config now says. */
  #load(row: number): Batch {
    const { ledger, activity } = this.#context;
    const stored = ledger.get<{ messages: string }>('SELECT messages FROM outbox WHERE id = ?', row);
    const batch: Batch = { wire: [], paths: [] };
    for (const line of stored?.messages.split('\n') ?? []) {
      try {
        const message = fromV03(line);
        batch.wire.push(encode(message, this.#output));
        batch.paths.push(message.relPath);
      } catch (error) {
        activity.failed(line, `cannot be announced: ${describe(error)}`);
      }
    }
    return batch;
  }

  #rowAfter(cursor: number): number | undefined {
    const sql = 'SELECT id FROM outbox WHERE flow = ? AND id > ? ORDER BY id LIMIT 1';
    return this.#context.ledger.get<{ id: number }>(sql, this.#context.id, cursor)?.id;
  }
}
