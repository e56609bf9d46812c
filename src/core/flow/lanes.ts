import { setMaxListeners } from 'node:events';
import { Failure } from '../errors.ts';
import { isAfter, type Order } from '../ledger/paths.ts';
import type { Announcement } from '../message/announcement.ts';

const STALL_MS = 2000;

export const SUPERSEDED: Failure = new Failure('refuse', 'a newer operation on its path came', { code: 410 });

/** One operation's place in the lanes of the paths that it touches. */
export class Turn {
  readonly message: Announcement;
  readonly order: Order;
  /** The first is the path that it writes. */
  readonly keys: readonly string[];
  cancelled: Error | undefined;
  /** Set by the transfer while it can be interrupted. */
  onCancel: ((cause: Error) => void) | undefined;
  /** Counts up while bytes arrive. */
  progress = 0;
  /** Whether another operation would rather go first than wait out a stall. */
  pressed = false;
  finished = false;
  wake: (() => void) | undefined;

  constructor(message: Announcement, order: Order, keys: readonly string[]) {
    this.message = message;
    this.order = order;
    this.keys = keys;
  }

  /** Runs a transfer that a cancellation interrupts, and that then fails with its cause. */
  async interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    if (this.cancelled) throw this.cancelled;
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    this.onCancel = (cause) => abort.abort(cause);
    try {
      return await work(abort.signal);
    } catch (error) {
      throw this.cancelled ?? error;
    } finally {
      this.onCancel = undefined;
    }
  }

  cancel(cause: Error): void {
    this.cancelled ??= cause;
    this.onCancel?.(cause);
  }
}

/** Runs operations on one path in turn, and different paths side by side. */
export class Lanes {
  readonly #lanes = new Map<string, Turn[]>();

  /** Returns a promise only if the turn has to wait. Joining all lanes at once rules out deadlock. */
  enter(turn: Turn): Promise<void> | undefined {
    let first = true;
    for (const key of turn.keys) {
      const lane = this.#lanes.get(key);
      if (!lane) {
        this.#lanes.set(key, [turn]);
        continue;
      }
      first = false;
      for (const earlier of lane) overtake(earlier, turn);
      lane.push(turn);
    }
    return first ? undefined : new Promise((resolve) => (turn.wake = resolve));
  }

  leave(turn: Turn): void {
    for (const key of turn.keys) {
      const lane = this.#lanes.get(key);
      lane?.shift();
      const next = lane?.[0];
      if (!next) this.#lanes.delete(key);
      else if (next.keys.every((each) => this.#lanes.get(each)?.[0] === next)) next.wake?.();
    }
    turn.finished = true;
  }

  cancelAll(cause: Error): void {
    for (const lane of this.#lanes.values()) for (const turn of lane) turn.cancel(cause);
  }
}

/** A post with a key asks for a job of its own, and a later post of the same bytes does not undo that. */
function staysWanted({ extra, identity }: Announcement, later: Announcement): boolean {
  return extra?.['key'] !== undefined && identity !== undefined && identity.value === later.identity?.value;
}

function overtake(earlier: Turn, later: Turn): void {
  const isNewer = isAfter(later.order, earlier.order);
  // A rename has a second path to see to, so it always runs.
  const mustRun = earlier.message.fileOp?.kind === 'rename' || staysWanted(earlier.message, later.message);
  if (isNewer && earlier.keys[0] === later.keys[0] && !mustRun) {
    earlier.cancel(SUPERSEDED);
  } else if (!earlier.pressed && (isNewer || earlier.message.baseUrl !== later.message.baseUrl)) {
    earlier.pressed = true;
    yieldIfStalled(earlier);
  }
}

/** Lets another server, or a newer operation, have a go when this transfer gets no bytes. */
function yieldIfStalled(turn: Turn): void {
  const before = turn.progress;
  setTimeout(() => {
    if (turn.finished) return;
    if (!turn.onCancel || turn.progress > before) yieldIfStalled(turn);
    else
      turn.cancel(
        new Failure('retry', `${turn.message.baseUrl} stalled while another announcement of the file waited`),
      );
  }, STALL_MS).unref();
}
