import { asFailure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { SUPERSEDED, type Turn } from '../../src/core/flow/lanes.ts';
import { contentOf, type Received } from '../../src/core/flow/receiver.ts';
import { carriesData, orderOf, type Task } from '../../src/core/flow/task.ts';
import { isAfter, type Order } from '../../src/core/ledger/paths.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { idOf } from '../../src/core/message/identity.ts';
import { scopeOf, scopeOfKey } from '../../src/core/message/scope.ts';
import { isPart } from '../../src/core/message/segment.ts';
import type { Placement } from '../../src/core/placement/place.ts';
import { progressAt, reportProgress } from '../../src/core/tracking/progress.ts';
import { REPORT, type Reporter, type Trail } from '../../src/core/tracking/report.ts';
import type { Allowance } from './allowance.ts';
import { type Holding, PUBLIC_SHELF } from './holdings.ts';
import type { IntakeParts } from './intake.ts';
import { Quarantine } from './quarantine.ts';
import { Scanner } from './scanner.ts';
import type { SegmentKeeper } from './segment-keeper.ts';
import { SpoolReceiver } from './spool-receiver.ts';

const POSTED_AGAIN = 'it was posted again, for others';
const QUARANTINE_SHARE = 0.1;
const HOLDS_REMEMBERED = 10_000;

function scanning(context: FlowContext, { config, spool }: IntakeParts): FlowContext {
  if (config.scan.length === 0) return context;
  const scanner = new Scanner(context, config, new Quarantine(config, QUARANTINE_SHARE * spool.limit));
  return { ...context, disk: scanner.guard(context.disk) };
}

/** Stores a file only as its scope, its sender's allowance and the scan allow. */
export class GuardedReceiver extends SpoolReceiver {
  readonly #context: FlowContext;
  readonly #parts: IntakeParts;
  readonly #reporter: Reporter;
  readonly #keeper: SegmentKeeper;
  readonly #toldOfHold = new Set<string>();

  constructor(context: FlowContext, parts: IntakeParts, reporter: Reporter, keeper: SegmentKeeper) {
    const { allowances, pulls } = parts;
    super(scanning(context, parts), parts, {
      transportFor: (task) => allowances.of(task.exchange).slow(task, pulls.transportFor(task)),
      lastHop: reporter,
      keeper,
    });
    this.#context = context;
    this.#parts = parts;
    this.#reporter = reporter;
    this.#keeper = keeper;
    keeper.guard = {
      check: (task, placement) => {
        this.checkOwner(task, placement, this.#shelfFor(task, placement, orderOf(task.message)));
        allowances.of(task.exchange).check(task.message.size);
        // Only the pump's own word opens the way back for what others will report of the file.
        reportProgress(reporter, task.message, progressAt(0, task.message.size ?? 0, 0));
      },
      held: (task, error) => this.#tellIfHeld(task, error),
    };
  }

  override async apply(task: Task, placement: Placement, turn: Turn): Promise<Received> {
    const { spool, allowances } = this.#parts;
    const shelf = this.#shelfFor(task, placement, turn.order);
    // Its segments have been charged to their sender already.
    const assembly = this.segments.of(task.message);
    const allowance = allowances.of(task.exchange);
    let received: Received;
    try {
      received = await (allowance.isUnlimited || assembly || !carriesData(task.message)
        ? super.apply(task, placement, turn)
        : this.#within(allowance, task, placement, turn));
    } catch (error) {
      this.#tellIfHeld(task, error);
      throw error;
    }
    if (received.outcome === 'superseded') return received;
    if (assembly && !received.inPieces && received.outcome !== 'duplicate')
      this.#keeper.completed(task, placement, this.segments.segmentsOf(assembly, this.#keeper.holdsBack));
    for (const copy of this.#outdatedBy(task, shelf, placement, turn.order, true))
      await spool.discard(copy, POSTED_AGAIN);
    return received;
  }

  /** Another node of this pump has taken a file. If that is private, an older public copy here goes. */
  async takenElsewhere(message: Announcement): Promise<void> {
    const { holdings, shelves, spool } = this.#parts;
    const copy =
      scopeOf(message)?.readers.length && !isPart(message) && holdings.at(message.relPath, PUBLIC_SHELF);
    if (!copy || (JSON.parse(copy.trail) as Trail).origin !== message.origin) return;
    const state = this.records.get(shelves.pathOf(copy));
    if (!state || !isAfter(state, orderOf(message))) await spool.discard(copy, POSTED_AGAIN);
  }

  /** Throws if the file may not be stored there. */
  #shelfFor(task: Task, placement: Placement, order: Order): string {
    const { shelves } = this.#parts;
    const shelf = shelves.of(task.message);
    if (shelf !== PUBLIC_SHELF) shelves.prepare();
    this.#outdatedBy(task, shelf, placement, order);
    return shelf;
  }

  async #within(allowance: Allowance, task: Task, placement: Placement, turn: Turn): Promise<Received> {
    const { holdings, shelves } = this.#parts;
    const { message, transport } = task;
    const { size = 0 } = message;
    allowance.check(message.size);
    const reserve = (): Promise<() => void> => {
      if (turn.cancelled) throw turn.cancelled;
      const replaced = holdings.at(placement.postRelPath, shelves.of(message));
      return allowance
        .reserve(size - (replaced?.sender === task.exchange ? Math.min(size, replaced.size) : 0))
        .catch((error) => {
          this.#tellIfHeld(task, error);
          throw error;
        });
    };
    // An upload that is held waits at its source. The rest wait here, apart from all other senders.
    const release = await (transport ? reserve() : allowance.hold.around(reserve));
    try {
      if (!transport) return await allowance.pulling(size, () => super.apply(task, placement, turn));
      return await super.apply({ ...task, transport: allowance.slow(task, transport) }, placement, turn);
    } finally {
      // The outcome joins the group that is open now, and the file counts as held from then on.
      void this.#context.ledger.commit(release);
    }
  }

  #tellIfHeld({ message, exchange }: Task, error: unknown): void {
    const { policy, code, message: cause } = asFailure(error);
    const key = `${exchange} ${idOf(message)} ${message.relPath}`;
    if ((policy !== 'hold' && code !== REPORT.held) || this.#toldOfHold.has(key)) return;
    if (this.#toldOfHold.size >= HOLDS_REMEMBERED) this.#toldOfHold.clear();
    this.#toldOfHold.add(key);
    const reason = code === REPORT.held ? cause : `${this.#parts.config.name} has no room for it yet`;
    this.#reporter.report(message, REPORT.held, `held: ${reason}`);
  }

  /**
   * The copies of its path on other shelves that a file replaces. One content may stay for several
   * scopes, but not in public once it is made private. Throws if a copy replaces this file instead.
   */
  #outdatedBy(
    { message }: Task,
    shelf: string,
    { postRelPath }: Placement,
    order: Order,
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
