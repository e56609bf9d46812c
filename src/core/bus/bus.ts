import type { Binding } from '../config/flow-config.ts';
import type { WireMessage } from '../message/announcement.ts';
import { SEGMENT_TOPIC } from '../message/segment.ts';

/** The most deliveries that a consumer holds unacknowledged. */
export const PREFETCH = 1000;

/** The queue that a flow wants, and what it may have left on this broker before. */
export interface Subscription {
  readonly queue: string;
  readonly bindings: readonly Binding[];
  /** The life of the queue while unused; 0 is for ever. */
  readonly expireMs: number;
  readonly messageTtlMs: number;
  readonly durable: boolean;
  /** Replicated across a cluster, where the bus has such queues. */
  readonly quorum?: boolean | undefined;
  /** Further arguments of an AMQP queue, as written in a config. */
  readonly arguments?: Readonly<Record<string, string>> | undefined;
  readonly declare: boolean;
  readonly bind: boolean;
  /** Their backlog is delivered too, and then they are deleted. */
  readonly formerQueues: readonly string[];
  /** Removed, unless they are still wanted. */
  readonly formerBindings: readonly Binding[];
}

export interface Delivery {
  readonly message: WireMessage;
  /** Until this is called, the message comes again on a later connection. Harmless once closed. */
  readonly ack: () => void;
}

export interface Connection {
  /** Resolves with the cause when the connection ends, however it does. Nothing reconnects by itself. */
  readonly closed: Promise<Error>;
  /** Sends the acknowledgements made so far, then ends the connection. Never fails. */
  close(): Promise<void>;
}

/** The reading half of a bus. */
export interface Feed extends Connection {
  /**
   * Resolves once the queue is bound, with those former queues that still exist. Fails with the
   * policy `refuse` if the login may not do this. One subscription to a connection.
   */
  subscribe(subscription: Subscription, deliver: (delivery: Delivery) => void): Promise<string[]>;
  /** Deletes the queue and its former ones, backlog and all. Fails if the bus knows that another reads it. */
  discard(subscription: Subscription): Promise<void>;
}

export interface PublishSettings {
  readonly declare: boolean;
  readonly durable: boolean;
  readonly persistent: boolean;
}

export interface Bus extends Feed {
  /** Makes and binds a queue, without reading it. Messages wait there for a later `subscribe`. */
  declare(subscription: Subscription): Promise<void>;
  /** Must come before publishing to these exchanges. */
  prepare(exchanges: readonly string[], settings: PublishSettings): Promise<void>;
  /** Resolves once the bus has stored them all. After a failure any of them may have been sent. */
  publish(messages: readonly WireMessage[]): Promise<void>;
}

export function isSameBinding(one: Binding, other: Binding): boolean {
  return one.exchange === other.exchange && one.pattern === other.pattern;
}

/** Those bindings, and their counterparts for the segments of the same files. */
export function withSegments(bindings: readonly Binding[]): Binding[] {
  return [...bindings, ...bindings.map((each) => ({ ...each, pattern: `${SEGMENT_TOPIC}.${each.pattern}` }))];
}
