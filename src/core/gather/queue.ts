import { hash } from 'node:crypto';
import { InFlight } from '../async/in-flight.ts';
import { type Delivery, type Feed, PREFETCH } from '../bus/bus.ts';
import { Reconnecting } from '../bus/reconnecting.ts';
import type { QueueInput } from '../config/flow-config.ts';
import { describe, type Failure, gravest } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Pipeline } from '../flow/pipeline.ts';
import { DutyRecords } from '../ledger/duties.ts';
import type { Announcement, WireMessage } from '../message/announcement.ts';
import { decode } from '../message/codec.ts';
import { MAX_MESSAGE_BYTES } from '../message/limits.ts';
import type { Gatherer } from './gatherer.ts';
import { QueueMemory } from './queue-memory.ts';

const IDLE_MS = 1000;

export interface FeedSource {
  open(stop: AbortSignal): Promise<Feed>;
  /** Told when a connection's queue is bound, and when the connection is lost. */
  bound?(drop: (cause: unknown) => void): void;
  lost?(cause: Error): void;
}

/** Feeds the pipeline from a queue, and acknowledges each message once it is safe in the ledger. */
export class QueueGatherer implements Gatherer {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready: Promise<void>;
  readonly finished: Promise<void>;
  readonly #context: FlowContext;
  readonly #pipeline: Pick<Pipeline, 'take'>;
  readonly #connections: readonly Reconnecting<Feed>[];
  readonly #online = new Set<QueueInput>();
  readonly #unsettled = new InFlight();
  readonly #finish: () => void;
  #left: number;
  #idle: NodeJS.Timeout | undefined;

  /** `others` are the queues on further brokers, any of which may be down without stopping the rest. */
  constructor(
    context: FlowContext,
    pipeline: Pick<Pipeline, 'take'>,
    input: QueueInput,
    source: FeedSource,
    others: readonly (readonly [QueueInput, FeedSource])[] = [],
  ) {
    const bound = Promise.withResolvers<void>();
    const finished = Promise.withResolvers<void>();
    this.#context = context;
    this.#pipeline = pipeline;
    this.#left = context.config.options.messageCountMax || Infinity;
    this.#finish = () => void this.#unsettled.atMost(0).then(finished.resolve);
    this.#connections = [[input, source] as const, ...others].map(([each, feed], index) =>
      this.#connect(each, feed, new QueueMemory(context, each, index === 0), bound.resolve),
    );
    this.firstAttempt = Promise.all(this.#connections.map((each) => each.firstAttempt)).then(gravest);
    this.ready = this.firstAttempt.then(() => bound.promise);
    this.finished = finished.promise;
  }

  async stop(): Promise<void> {
    clearTimeout(this.#idle);
    this.#left = 0;
    await Promise.all(this.#connections.map((connection) => connection.stop()));
  }

  #connect(
    input: QueueInput,
    source: FeedSource,
    memory: QueueMemory,
    bound: () => void,
  ): Reconnecting<Feed> {
    const { conditions, config, log } = this.#context;
    const subject = `reading from ${input.broker.label}`;
    return new Reconnecting({
      open: (stop) => source.open(stop),
      setUp: async (feed, drop) => {
        // Work from lost connections comes again, and must not pile up while the flow is held.
        await this.#unsettled.atMost(PREFETCH * this.#connections.length);
        const subscription = await memory.plan();
        await memory.settled(subscription, await feed.subscribe(subscription, this.#receive));
        source.bound?.(drop);
        log.write('debug', `bound the queue ${subscription.queue}`);
      },
      up: () => {
        conditions.clear(subject);
        if (this.#online.add(input).size === this.#connections.length && config.options.sleep < 0)
          this.#idle = setTimeout(() => this.#endIfIdle(), IDLE_MS);
        bound();
      },
      down: (failure) => {
        this.#online.delete(input);
        clearTimeout(this.#idle);
        this.#idle = undefined;
        conditions.set(subject, 'offline', failure.message);
        source.lost?.(failure);
      },
    });
  }

  #endIfIdle(): void {
    if (this.#unsettled.count === 0) this.#finish();
    else this.#idle?.refresh();
  }

  readonly #receive = ({ message, ack }: Delivery): void => {
    const { stopping, log } = this.#context;
    if (stopping.aborted || this.#left === 0) return;
    this.#unsettled.begin();
    if (--this.#left === 0) this.#finish();
    this.#take(message).then(
      () => {
        ack();
        this.#idle?.refresh();
        this.#unsettled.end();
      },
      (error) => {
        if (!stopping.aborted) log.error(`left a message on the queue: ${describe(error)}`);
        this.#unsettled.end();
      },
    );
  };

  #take(wire: WireMessage): Promise<void> {
    const { config, log } = this.#context;
    if (config.options.messageDebugDump) log.info(`received on ${wire.exchange} ${wire.topic}: ${wire.body}`);
    let message: Announcement;
    try {
      message = decode(wire);
    } catch (error) {
      return this.#setAside(wire, describe(error));
    }
    return this.#pipeline.take({ message, exchange: wire.exchange });
  }

  async #setAside({ exchange, topic, body }: WireMessage, error: string): Promise<void> {
    const { ledger, id, activity } = this.#context;
    const message = body.slice(0, MAX_MESSAGE_BYTES);
    const row = { path: topic, key: hash('sha256', message), origin: '', time: '', exchange, message };
    const schedule = { due: null, attempts: 1, failingSince: Date.now(), error };
    let isNews = false;
    await ledger.commit(() => (isNews = new DutyRecords(ledger, id, 'unreadable').insert(row, schedule)));
    if (isNews) activity.failed(`a message on ${topic}`, `set aside: ${error}`);
  }
}
