import type { Attributes, Target } from '../disk/change.ts';
import type { Entry } from '../disk/entry.ts';
import type { Task } from '../flow/task.ts';
import type { Order } from '../ledger/paths.ts';
import type { Announcement } from '../message/announcement.ts';
import type { SegmentMessage } from '../message/segment.ts';
import type { Placement } from '../placement/place.ts';
import type { Transport } from '../transport/transport.ts';
import type { Geometry } from './geometry.ts';

export interface SegmentTask extends Task {
  readonly message: SegmentMessage;
}

/**
 * `whole`: in a partial file. `in place`: the same, made from the older copy, as there is no room for both.
 * `pieces`: each segment by itself, only until it has been passed on.
 */
export type Keeping = 'whole' | 'in place' | 'pieces';

/** What is known of one posting of a file whose segments are coming. The ledger keeps it. */
export interface Plan extends Geometry, Order, Pick<Placement, 'postBaseUrl' | 'postRelPath'> {
  readonly id: string;
  /** The exchange by which its first segment came. */
  readonly sender: string;
  /** Tells apart the copies that a pump keeps of one path. */
  readonly shelf: string;
  readonly target: Target;
  readonly attributes: Attributes;
  /** Decided when the first segment is taken. */
  keeping?: Keeping;
  /** The older copy, as it was then. Segments that it has already are not fetched. */
  base?: Entry | undefined;
  /** Whether the partial file has been made. */
  isBegun?: boolean;
}

/** The room for one segment, and where its bytes go. */
export interface Piece extends AsyncDisposable {
  readonly target: Target;
  /** Joins the commit group in which the segment is passed on. */
  keep(): void;
}

/** A pump's part in taking segments: it has limited room, and passes them on. */
export interface Keeper {
  shelfOf(message: Announcement): string;
  /** Throws a refusal if the pump will not have the file. */
  check(task: Task, placement: Placement): void;
  /** Whether other nodes take some of the segments that come this way. */
  isShared(task: Task): boolean;
  /** Whether the whole of a file could ever fit. */
  couldHold(size: number): boolean;
  /** Finds room for a file, which is its own until `release`. Fails with the policy `hold` to wait for it. */
  admit(task: SegmentTask, plan: Plan): Promise<Keeping>;
  /** Takes back the room that an earlier run had found. */
  readmit(plan: Plan): void;
  release(plan: Plan): void;
  /** Told once the older copy has lost its name, and before any of its bytes change. */
  mending(plan: Plan): void;
  /** Counts the bytes of a plain download that waits for another try, until the returned function is called. */
  setAside(bytes: number): () => void;
  /** Waits a while for room, then fails with the policy `hold`. */
  piece(task: SegmentTask, plan: Plan, signal: AbortSignal): Promise<Piece>;
  /** Holds an upload to its sender's bandwidth. */
  paced(task: Task, transport: Transport): Transport;
  /** Announces a verified segment, or an abort, within the current commit group. */
  passOn(task: Task, place: Pick<Placement, 'postBaseUrl' | 'postRelPath'>): void;
}
