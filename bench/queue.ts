import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { ConfirmChannel } from 'amqplib';
import { decode, toV03 } from '../src/core/message/codec.ts';
import { formatTime } from '../src/core/message/time.ts';
import { topicOf } from '../src/core/message/topic.ts';
import { type Sample, SMALL_BYTES, smallPath } from './files.ts';
import { untilNoneRemain } from './wait.ts';

const CONFIRM_EVERY = 2000;

/** Announcements of files that nobody will fetch. */
export function* madeUpSamples(count: number): Generator<Sample> {
  const digest = Buffer.alloc(64);
  for (let index = 0; index < count; index++) {
    digest.writeUInt32BE(index);
    yield { relPath: smallPath('absent', index), size: SMALL_BYTES, sha512: digest.toString('base64') };
  }
}

/** A new durable queue, bound to an exchange of its own. */
export class Queue {
  readonly #channel: ConfirmChannel;
  readonly #url: string;
  readonly #exchange = `xs_alice_${randomUUID()}`;
  readonly #name = `q_alice.${hostname()}.${randomUUID()}`;

  private constructor(channel: ConfirmChannel, url: string) {
    this.#channel = channel;
    this.#url = url;
  }

  static async declare(channel: ConfirmChannel, url: string): Promise<Queue> {
    const queue = new Queue(channel, url);
    await channel.assertExchange(queue.#exchange, 'topic');
    await channel.assertQueue(queue.#name);
    await channel.bindQueue(queue.#name, queue.#exchange, 'v03.#');
    return queue;
  }

  /** Config lines that read this queue. */
  get input(): string {
    return `broker ${this.#url}\nexchange ${this.#exchange}\nqueueName ${this.#name}\ntopicPrefix v03\nsubtopic #`;
  }

  /** Config lines that post to this queue. */
  get output(): string {
    return `post_broker ${this.#url}\npost_exchange ${this.#exchange}\npost_topicPrefix v03`;
  }

  /** Queues the persistent announcements that sr3 would post for these files. */
  async fill(baseUrl: string, samples: Iterable<Sample>): Promise<void> {
    const time = formatTime(Date.now() * 1000);
    const shared = { baseUrl, pubTime: time, mtime: time, atime: time, mode: '644', source: 'alice' };
    const properties = {
      persistent: true,
      contentType: 'application/json',
      contentEncoding: 'utf-8',
      headers: {},
    };
    let count = 0;
    for (const { relPath, size, sha512 } of samples) {
      const body = toV03({ ...shared, relPath, size, identity: { method: 'sha512', value: sha512 } });
      this.#channel.publish(this.#exchange, topicOf('v03', relPath), Buffer.from(body), properties);
      if (++count % CONFIRM_EVERY === 0) await this.#channel.waitForConfirms();
    }
    await this.#channel.waitForConfirms();
  }

  async depth(): Promise<number> {
    return (await this.#channel.checkQueue(this.#name)).messageCount;
  }

  async consumers(): Promise<number> {
    return (await this.#channel.checkQueue(this.#name)).consumerCount;
  }

  /** Empties the queue, and fails unless it announced each of the files with its size and checksum. */
  async verify(samples: Iterable<Sample>): Promise<void> {
    const missing = new Set<string>();
    for (const { relPath, size, sha512 } of samples) missing.add(`${relPath} ${size} ${sha512}`);
    const bodies: string[] = [];
    const depth = await this.depth();
    const { consumerTag } = await this.#channel.consume(
      this.#name,
      (delivery) => bodies.push(String(delivery?.content)),
      { noAck: true },
    );
    await untilNoneRemain(
      'messages',
      () => depth - bodies.length,
      () => {},
    );
    await this.#channel.cancel(consumerTag);
    for (const body of bodies) {
      const { relPath, size, identity } = decode({ exchange: '', topic: '', body });
      missing.delete(`${relPath} ${size} ${identity?.value}`);
    }
    const [first] = missing;
    if (first) throw new Error(`${missing.size} announcements did not arrive, such as ${first}`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#channel.deleteQueue(this.#name);
    await this.#channel.deleteExchange(this.#exchange);
  }
}
