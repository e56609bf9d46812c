import type { Binding } from '../config/flow-config.ts';
import { refusal } from '../errors.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { WireMessage } from '../message/announcement.ts';
import type { Bus, Subscription } from './bus.ts';
import { EmbeddedQueue } from './embedded-queue.ts';

interface QueueRow {
  readonly id: number;
  readonly name: string;
  readonly bindings: string;
}

/** The bus that needs no set-up: durable queues in the pump's ledger. One process owns it. */
export class EmbeddedBroker {
  readonly #ledger: Ledger;
  readonly #queues = new Map<string, EmbeddedQueue>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    for (const { id, name, bindings } of ledger.all<QueueRow>('SELECT id, name, bindings FROM bus_queues')) {
      this.#queues.set(name, new EmbeddedQueue(ledger, id, JSON.parse(bindings) as Binding[]));
    }
    // Time that the pump was down does not count against a queue.
    ledger.run('UPDATE bus_queues SET used = ?', Date.now());
  }

  connect(): Bus {
    const { promise: closed, resolve } = Promise.withResolvers<Error>();
    let detach: (() => void) | undefined;
    return {
      closed,
      prepare: () => Promise.resolve(),
      publish: (messages) => this.#publish(messages),
      declare: async (subscription) => void this.#ledger.transaction(() => this.#declare(subscription)),
      subscribe: async (subscription, deliver) => {
        detach = this.#ledger.transaction(() => this.#declare(subscription)).attach(deliver);
        return [];
      },
      discard: async ({ queue, formerQueues }) => {
        if (this.#queues.get(queue)?.inUse) throw refusal(`another reader is using the queue ${queue}`);
        const idle = [queue, ...formerQueues].filter((name) => !this.#queues.get(name)?.inUse);
        this.#ledger.transaction(() => idle.forEach((name) => this.#remove(name)));
      },
      close: async () => {
        detach?.();
        resolve(new Error('the connection closed'));
      },
    };
  }

  /** Deletes the queues that have been unused for longer than their `expire`. Call it regularly. */
  async expireQueues(now = Date.now()): Promise<void> {
    const mortal = this.#ledger.all<{ name: string; deadline: number }>(
      'SELECT name, used + expire AS deadline FROM bus_queues WHERE expire > 0',
    );
    if (mortal.length === 0) return;
    await this.#ledger.commit(() => {
      for (const { name, deadline } of mortal) {
        if (this.#queues.get(name)?.inUse)
          this.#ledger.run('UPDATE bus_queues SET used = ? WHERE name = ?', now, name);
        else if (deadline < now) this.#remove(name);
      }
    });
  }

  #declare({ queue: name, bindings, expireMs, formerQueues }: Subscription): EmbeddedQueue {
    const row = this.#ledger.get<QueueRow>(
      `INSERT INTO bus_queues VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (name)
       DO UPDATE SET bindings = excluded.bindings, expire = excluded.expire, used = excluded.used RETURNING id`,
      name,
      JSON.stringify(bindings),
      Math.round(expireMs),
      Date.now(),
    );
    if (!row) throw new Error(`cannot declare the queue ${name}`);
    const known = this.#queues.get(name);
    const queue = known?.id === row.id ? known : new EmbeddedQueue(this.#ledger, row.id, bindings);
    for (const formerName of formerQueues) {
      const former = this.#queues.get(formerName);
      if (!former || former === queue || former.inUse) continue;
      this.#ledger.run('UPDATE OR IGNORE bus_entries SET queue = ? WHERE queue = ?', queue.id, former.id);
      this.#remove(formerName);
    }
    queue.bind(bindings);
    this.#queues.set(name, queue);
    return queue;
  }

  #remove(name: string): void {
    this.#ledger.run(
      'DELETE FROM bus_entries WHERE queue = (SELECT id FROM bus_queues WHERE name = ?)',
      name,
    );
    this.#ledger.run('DELETE FROM bus_queues WHERE name = ?', name);
    this.#queues.delete(name);
  }

  async #publish(messages: readonly WireMessage[]): Promise<void> {
    const fed = new Set<EmbeddedQueue>();
    await this.#ledger.commit(() => {
      const queues = [...this.#queues.values()];
      for (const message of messages) {
        let id: number | bigint | undefined;
        for (const queue of queues) {
          if (!queue.wants(message)) continue;
          id ??= this.#store(message);
          this.#ledger.run('INSERT INTO bus_entries VALUES (?, ?)', queue.id, id);
          fed.add(queue);
        }
      }
    });
    for (const queue of fed) queue.push();
  }

  #store({ exchange, topic, contentType, headers, body }: WireMessage): number | bigint {
    const sql = 'INSERT INTO bus_messages VALUES (NULL, ?, ?, ?, ?, ?)';
    const headerText = headers ? JSON.stringify(headers) : null;
    return this.#ledger.run(sql, exchange, topic, contentType ?? null, headerText, body).lastInsertRowid;
  }
}
