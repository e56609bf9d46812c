import type { Order } from '../ledger/paths.ts';
import type { Announcement } from '../message/announcement.ts';
import { timeOrder } from '../message/time.ts';
import type { Transport } from '../transport/transport.ts';

/** An announcement on its way through a flow, with what is known of it only here. */
export interface Task {
  readonly message: Announcement;
  /** The exchange that it came from, if any. */
  readonly exchange: string;
  /** Where a source's own file is. */
  readonly localPath?: string | undefined;
  /** Supplies the bytes in place of `baseUrl`, as an upload does. */
  readonly transport?: Transport | undefined;
  /** Whether its sender brings the bytes, so that none can be fetched. */
  readonly isPushed?: boolean | undefined;
  /** Ledger writes that must be atomic with the outcome. */
  readonly record?: (() => void) | undefined;
}

export type Outcome =
  | 'delivered'
  | 'already held'
  | 'passed on'
  | 'duplicate'
  | 'superseded'
  | 'filtered out';

export function orderOf({ origin, source, pubTime }: Announcement): Order {
  return { origin: origin ?? source ?? '', time: timeOrder(pubTime) };
}

/** Whether bytes go with the announcement. */
export function carriesData({ fileOp }: Announcement): boolean {
  return !fileOp || fileOp.kind === 'hlink' || (fileOp.kind === 'rename' && !fileOp.directory);
}
