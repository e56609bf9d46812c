import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Batcher } from '../async/batcher.ts';
import { Failure } from '../errors.ts';
import type { Action, Target } from './change.ts';
import type { Entry } from './entry.ts';
import type { Hashed, HashRequest, Place } from './reading.ts';
import type { ItemOf, Operation, Reply, Request, ValueOf } from './worker.ts';

type Queue<Name extends Operation> = Batcher<ItemOf<Name>, ValueOf<Name>>;

/**
 * File work, done in batches on one thread. Plain system calls there cost a fraction of Node's
 * asynchronous ones, and a slow disk does not stall the buses.
 */
export class Disk {
  #worker: Worker | undefined;
  readonly #pending = new Map<number, PromiseWithResolvers<Reply>>();
  #nextId = 0;
  readonly #inspect = this.#queue('inspect', 4, 500);
  readonly #readSmall = this.#queue('readSmall', 4, 256);
  readonly #hashSmall = this.#queue('hashSmall', 3, 128);
  readonly #hashLarge = this.#queue('hashLarge', 8, 1);
  readonly #commit = this.#queue('commit', 2, 500);
  readonly #openForWriting = this.#queue('openForWriting', 1, 1);

  /** Starts the thread now, so that the first file does not wait for it. */
  warm(): void {
    this.#worker ??= this.#start();
  }

  /** Does not follow a link. */
  inspect(path: string): Promise<Entry | undefined> {
    return this.#inspect.add(path);
  }

  /** Resolves with nothing if the file is not small. A missing file fails with code 404. */
  readSmall(place: Place): Promise<Uint8Array | undefined> {
    return this.#readSmall.add(place);
  }

  /** Fails if the file changes meanwhile. */
  async hash(request: HashRequest): Promise<Hashed> {
    return (await this.#hashSmall.add(request)) ?? this.#hashLarge.add(request);
  }

  /** Resolves once the change is durable, with the stamp of what is now at the path. */
  commit(target: Target, action: Action): Promise<string | undefined> {
    return this.#commit.add({ target, action });
  }

  async openForWriting(paths: readonly string[]): Promise<Set<string>> {
    return new Set(paths.length > 0 ? await this.#openForWriting.add(paths) : []);
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  #queue<Name extends Operation>(operation: Name, concurrency: number, items: number): Queue<Name> {
    return new Batcher({ concurrency, items }, async (batch: ItemOf<Name>[]) => {
      const { values, failures } = await this.#ask({ id: this.#nextId++, operation, items: batch });
      for (const { index, policy, message, code } of failures)
        values[index] = new Failure(policy, message, { code });
      return values as (ValueOf<Name> | Error)[];
    });
  }

  #ask(request: Request): Promise<Reply> {
    const reply = Promise.withResolvers<Reply>();
    this.#pending.set(request.id, reply);
    (this.#worker ??= this.#start()).postMessage(request);
    return reply.promise;
  }

  #start(): Worker {
    const script = new URL(`worker${extname(import.meta.filename)}`, import.meta.url);
    let cause = new Error('the disk thread stopped');
    return new Worker(script, { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 8 } })
      .on('message', (reply: Reply) => {
        this.#pending.get(reply.id)?.resolve(reply);
        this.#pending.delete(reply.id);
      })
      .on('error', (error: Error) => (cause = error))
      .on('exit', () => {
        this.#worker = undefined;
        for (const { reject } of this.#pending.values()) reject(cause);
        this.#pending.clear();
      });
  }
}
