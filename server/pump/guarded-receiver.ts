import { refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { SUPERSEDED, type Turn } from '../../src/core/flow/lanes.ts';
import { contentOf, type Received } from '../../src/core/flow/receiver.ts';
import type { Task } from '../../src/core/flow/task.ts';
import { isAfter } from '../../src/core/ledger/paths.ts';
import { scopeOfKey } from '../../src/core/message/scope.ts';
import type { Placement } from '../../src/core/placement/place.ts';
import { REPORT, type Trail } from '../../src/core/tracking/report.ts';
import { type Holding, PUBLIC_SHELF } from './holdings.ts';
import type { IntakeParts } from './intake.ts';
import { SpoolReceiver } from './spool-receiver.ts';

/** Stores a file only as the rules of its scope allow. */
export class GuardedReceiver extends SpoolReceiver {
  readonly #parts: IntakeParts;

  constructor(context: FlowContext, parts: IntakeParts) {
    super(context, parts, (task) => parts.pulls.transportFor(task));
    this.#parts = parts;
  }

  override async apply(task: Task, placement: Placement, turn: Turn): Promise<Received> {
    const { shelves, spool, isAlone } = this.#parts;
    const shelf = shelves.of(task.message);
    if (shelf !== PUBLIC_SHELF) {
      if (!isAlone())
        throw refusal(
          'a pump of several nodes carries no private or transit-only files: another node may hold a public copy',
        );
      shelves.prepare();
    }
    this.#outdatedBy(task, shelf, placement, turn);
    const received = await super.apply(task, placement, turn);
    if (received.outcome === 'superseded') return received;
    for (const copy of this.#outdatedBy(task, shelf, placement, turn, true))
      await spool.discard(copy, 'it was posted again, for others');
    return received;
  }

  /**
   * The copies of its path on other shelves that a file replaces. One content may stay for several
   * scopes, but not in public once it is made private. Throws if a copy replaces this file instead.
   */
  #outdatedBy(
    { message }: Task,
    shelf: string,
    { postRelPath }: Placement,
    { order }: Turn,
    isStored = false,
  ): Holding[] {
    const { holdings, shelves } = this.#parts;
    if (shelf === PUBLIC_SHELF && !holdings.hasShelves) return [];
    return holdings.copiesOf(postRelPath).filter((copy) => {
      if (copy.shelf === shelf) return false;
      const { origin } = JSON.parse(copy.trail) as Trail;
      if (origin !== message.origin && !isStored)
        throw refusal(`the path belongs to ${origin}`, REPORT.pathTaken);
      const state = this.records.get(shelves.pathOf(copy));
      const isNewer = state !== undefined && isAfter(state, order);
      const [older, newer] = isNewer ? [shelf, copy.shelf] : [copy.shelf, shelf];
      const isWithdrawn = older === PUBLIC_SHELF && Boolean(scopeOfKey(newer)?.readers.length);
      const replaces = isWithdrawn || state?.content !== contentOf(message);
      if (replaces && isNewer && !isStored) throw SUPERSEDED;
      return replaces && !isNewer && origin === message.origin;
    });
  }
}
