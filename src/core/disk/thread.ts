import { extname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { Batcher } from '../async/batcher.ts';
import { Failure } from '../errors.ts';
import type { ItemOf, Operation, Reply, Request, ValueOf } from './worker.ts';

type Queue<Name extends Operation> = Batcher<ItemOf<Name>, ValueOf<Name>>;

/** One thread for file work. It starts when it is first needed, and again if it dies. */
export class DiskThread {
  #worker: Worker | undefined;
  readonly #pending = new Map<number, PromiseWithResolvers<Reply>>();
  #nextId = 0;

  warm(): Worker {
    return (this.#worker ??= this.#start());
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
  }

  queue<Name extends Operation>(operation: Name, concurrency: number, items: number): Queue<Name> {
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
    this.warm().postMessage(request);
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
