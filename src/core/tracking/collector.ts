import { pause } from '../async/waiting.ts';
import { type LinkFeed, openLink } from '../bus/link.ts';
import { Reconnecting } from '../bus/reconnecting.ts';
import type { Broker } from '../config/flow-config.ts';
import type { Failure } from '../errors.ts';
import { tryLock } from '../ledger/lock.ts';
import type { ReportBatch } from './report.ts';

const LOCK_POLL_MS = 250;

export interface Collection {
  readonly stateDir: string;
  readonly broker: Broker;
  readonly mailbox: string;
  /** Resolves once the batch is durable. */
  readonly take: (batch: ReportBatch) => Promise<void>;
}

/** Takes the reports that wait at a pump. Of the processes on one ledger, one at a time does. */
export class Collector {
  /** Resolves once the reports that were waiting are in, or another process is taking them, or with why not. */
  readonly caughtUp: Promise<Failure | undefined>;
  readonly #stop = new AbortController();
  readonly #running: Promise<void>;

  constructor(collection: Collection) {
    const caughtUp = Promise.withResolvers<Failure | undefined>();
    this.caughtUp = caughtUp.promise;
    this.#running = this.#run(collection, caughtUp.resolve);
  }

  stop(): Promise<void> {
    this.#stop.abort();
    return this.#running;
  }

  async #run(
    { stateDir, broker, mailbox, take }: Collection,
    caughtUp: (failure: Failure | undefined) => void,
  ): Promise<void> {
    const { signal } = this.#stop;
    let lock = tryLock(stateDir, `reports ${mailbox} ${broker.label}`);
    if (!lock) caughtUp(undefined);
    while (!lock && !signal.aborted) {
      await pause(LOCK_POLL_MS, signal);
      lock = tryLock(stateDir, `reports ${mailbox} ${broker.label}`);
    }
    const connection = new Reconnecting<LinkFeed>({
      open: (stop) => openLink(broker, stop),
      setUp: async (link, drop) => {
        let latest = Promise.resolve();
        await link.collect(mailbox, (batch, ack) => {
          if (!signal.aborted) latest = take(batch).then(ack, drop);
        });
        await latest;
      },
      up: () => caughtUp(undefined),
      down: caughtUp,
    });
    while (!signal.aborted) await pause(2 ** 31 - 1, signal);
    await connection.stop();
    lock?.release();
  }
}
