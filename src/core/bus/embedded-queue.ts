import type { Binding } from '../config/flow-config.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { WireMessage } from '../message/announcement.ts';
import { topicMatcher } from '../message/topic.ts';
import { type Delivery, PREFETCH } from './bus.ts';

interface Consumer {
  readonly deliver: (delivery: Delivery) => void;
  readonly unacked: Set<number>;
}

interface MessageRow {
  readonly id: number;
  readonly exchange: string;
  readonly topic: string;
  readonly contentType: string | null;
  readonly headers: string | null;
  readonly body: string;
}

const NEXT_MESSAGES = `
  SELECT id, exchange, topic, content_type AS contentType, headers, body
  FROM bus_entries JOIN bus_messages ON id = message
  WHERE queue = ? AND message > ? ORDER BY message LIMIT ?`;

/** One durable queue of the embedded bus. Memory holds only what its consumers have out. */
export class EmbeddedQueue {
  readonly id: number;
  readonly #ledger: Ledger;
  readonly #consumers = new Set<Consumer>();
  /** Delivered, and not yet deleted. */
  readonly #out = new Set<number>();
  #matchers: ((message: WireMessage) => boolean)[] = [];
  #cursor = 0;
  #acked: number[] | undefined;

  constructor(ledger: Ledger, id: number, bindings: readonly Binding[]) {
    this.#ledger = ledger;
    this.id = id;
    this.bind(bindings);
  }

  get inUse(): boolean {
    return this.#consumers.size > 0;
  }

  bind(bindings: readonly Binding[]): void {
    this.#matchers = bindings.map(({ exchange, pattern }) => {
      const matches = topicMatcher(pattern);
      return (message) => message.exchange === exchange && matches(message.topic);
    });
  }

  wants(message: WireMessage): boolean {
    return this.#matchers.some((matches) => matches(message));
  }

  /** Returns the function that detaches the consumer and requeues what it had out. */
  attach(deliver: (delivery: Delivery) => void): () => void {
    const consumer: Consumer = { deliver, unacked: new Set() };
    this.#consumers.add(consumer);
    this.rewind();
    return () => {
      this.#consumers.delete(consumer);
      for (const id of consumer.unacked) this.#out.delete(id);
      consumer.unacked.clear();
      this.rewind();
    };
  }

  rewind(): void {
    this.#cursor = 0;
    this.push();
  }

  /** Hands waiting messages to the consumers that have room, the least busy first. */
  push(): void {
    for (const consumer of [...this.#consumers].sort((one, other) => one.unacked.size - other.unacked.size)) {
      for (let room = PREFETCH - consumer.unacked.size; room > 0; room = PREFETCH - consumer.unacked.size) {
        const rows = this.#ledger.all<MessageRow>(NEXT_MESSAGES, this.id, this.#cursor, room);
        for (const row of rows) this.#hand(consumer, row);
        if (rows.length < room) return;
      }
    }
  }

  #hand(consumer: Consumer, { id, exchange, topic, contentType, headers, body }: MessageRow): void {
    this.#cursor = id;
    if (this.#out.has(id)) return;
    this.#out.add(id);
    consumer.unacked.add(id);
    consumer.deliver({
      message: {
        exchange,
        topic,
        contentType: contentType ?? undefined,
        headers: headers === null ? undefined : (JSON.parse(headers) as Record<string, unknown>),
        body,
      },
      ack: () => {
        if (consumer.unacked.delete(id)) (this.#acked ?? this.#startDeleting()).push(id);
      },
    });
  }

  #startDeleting(): number[] {
    const ids: number[] = (this.#acked = []);
    const deleted = this.#ledger.commit(() => {
      this.#acked = undefined;
      const sql = 'DELETE FROM bus_entries WHERE queue = ? AND message IN (SELECT value FROM json_each(?))';
      this.#ledger.run(sql, this.id, JSON.stringify(ids));
    });
    deleted.then(
      () => {
        for (const id of ids) this.#out.delete(id);
        this.push();
      },
      // The node is stopping; they are delivered again at its next start.
      () => {},
    );
    return ids;
  }
}
