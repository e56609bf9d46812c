import { rm } from 'node:fs/promises';
import { Turns } from '../async/turns.ts';
import type { Target } from '../disk/change.ts';
import { asFailure, refusal } from '../errors.ts';
import { attributesOf } from '../flow/download.ts';
import { SUPERSEDED, type Turn } from '../flow/lanes.ts';
import { isPartialPath } from '../flow/partial-names.ts';
import { exclusion } from '../flow/select.ts';
import type { Effect } from '../flow/receiver.ts';
import { orderOf, type Outcome, type Task } from '../flow/task.ts';
import { AssemblyRecords } from '../ledger/assemblies.ts';
import { isAfter, type PathRecords } from '../ledger/paths.ts';
import type { Announcement, Segment } from '../message/announcement.ts';
import { idOf, SEGMENT_ALGORITHM } from '../message/identity.ts';
import { isSegment, strideOf } from '../message/segment.ts';
import type { Placement } from '../placement/place.ts';
import { REPORT } from '../tracking/report.ts';
import { NoRanges } from '../transport/transport.ts';
import { Assembly, type Workshop } from './assembly.ts';
import { Closing, IN_PIECES, lacking, offersWhole } from './closing.ts';
import { keepExpiring } from './expiry.ts';
import { countOf, rangeAt } from './geometry.ts';
import type { Plan, SegmentTask } from './plan.ts';

type Place = (message: Announcement, exchange: string) => Placement | undefined;

export interface AssemblerParts extends Omit<Workshop, 'records'> {
  readonly isWanted: boolean;
  readonly paths: PathRecords;
  /** `key` gives the file a temporary name of its own. */
  readonly targetOf: (placement: Placement, key: string) => Target;
}

/**
 * A flow's segmented files. Segments are taken beside the pipeline, as they come. The announcement that
 * closes them goes through the pipeline like any other, so a file has one outcome, decided in one place.
 */
export class Assembler {
  readonly #parts: AssemblerParts;
  readonly #shop: Workshop;
  readonly #open = new Map<string, Assembly>();
  /** Opening and dropping take turns on each key, in the order in which messages came. */
  readonly #turns = new Turns<string>();

  constructor(parts: AssemblerParts) {
    const { context, keeper } = parts;
    this.#parts = parts;
    this.#shop = { ...parts, records: new AssemblyRecords(context.ledger, context.id, 'segments') };
    for (const row of this.#shop.records.idleSince(Infinity)) {
      keeper?.readmit(row.plan);
      this.#open.set(row.key, new Assembly(this.#shop, row));
    }
    void keepExpiring(context, async (before) => {
      for (const { key } of this.#shop.records.idleSince(before)) await this.#dropIdle(key, before);
    });
  }

  get assemblies(): Iterable<Assembly> {
    return this.#open.values();
  }

  /** The segments that have come of the posting that this message closes. */
  of(message: Announcement): Assembly | undefined {
    const assembly = this.#open.size > 0 ? this.#open.get(this.#keyOf(message)) : undefined;
    return assembly && isOf(assembly.row.plan, message) ? assembly : undefined;
  }

  /** Takes a segment or an abort from a queue. Why a file is not wanted is told when it is closed. */
  async hear(task: Task, place: Place): Promise<void> {
    try {
      await this.take(task, place);
    } catch (error) {
      if (asFailure(error).policy !== 'refuse') throw error;
      await this.#passOver(task, 'filtered out');
    }
  }

  /** Resolves once the segment, or the duty to fetch it, is durable. */
  async take(task: Task, place: Place): Promise<Outcome> {
    const { message } = task;
    const { context } = this.#parts;
    const key = this.#keyOf(message);
    context.stopping.throwIfAborted();
    const placement = this.#parts.isWanted ? place(message, task.exchange) : undefined;
    if (!placement || exclusion(message, context.config.options, false) !== undefined)
      return this.#passOver(task, 'filtered out');
    if (!isSegment(message)) return this.#turns.run(key, () => this.#withdraw(task, key, placement));
    const segment = { ...task, message };
    const { outcome } = await this.#turns.run(key, async () => {
      const assembly = await this.#assemblyFor(segment, key, placement);
      // In a wrapper, so that the next turn does not wait for it.
      if (typeof assembly === 'string') return { outcome: this.#passOver(task, assembly) };
      if (task.transport) return { outcome: assembly.take(segment) };
      return { outcome: assembly.offers.add(segment).then((): Outcome => 'passed on') };
    });
    return outcome;
  }

  /** Completes a file from its segments. Resolves with nothing if it must be had in the ordinary way. */
  async finish(task: Task, turn: Turn, target: Target): Promise<Effect | undefined> {
    const { context, keeper } = this.#parts;
    const { message } = task;
    const key = this.#keyOf(message);
    const assembly = await this.#turns.run(key, () => Promise.resolve(this.of(message)));
    let effect = assembly ? await this.#close(assembly, task, turn, target) : undefined;
    if (!effect && keeper?.isShared(task) && !(offersWhole(task) && keeper.couldHold(message.size ?? 0)))
      effect = IN_PIECES;
    // An older version must not stay on offer.
    if (effect?.inPieces) await context.disk.commit(target, { kind: 'remove' });
    else if (!effect && assembly?.offers.isEmpty) await this.settled(message);
    return effect;
  }

  /** Drops what is left of a file, once this message has had its outcome or been refused. */
  settled(message: Announcement): Promise<void> | undefined {
    if (this.#open.size === 0 && this.#turns.isEmpty) return undefined;
    const key = this.#keyOf(message);
    return this.#turns.run(key, async () => {
      const assembly = this.#open.get(key);
      if (assembly && !isAfter(assembly.row.plan, orderOf(message))) await this.#drop(assembly);
    });
  }

  /** The segments of a file that has just been completed: all, or those that nobody had announced. */
  *segmentsOf(assembly: Assembly, all: boolean): Generator<Segment> {
    const { number, plan } = assembly.row;
    for (const { position: index, digest, announced } of this.#shop.records.segments(number)) {
      const identity = { method: SEGMENT_ALGORITHM, value: digest };
      if (all || !announced) yield { index, count: countOf(plan), ...rangeAt(plan, index), identity };
    }
  }

  /** The file that holds a verified segment of an unfinished file. */
  fileWith({ row: { number, plan } }: Assembly, index: number): string | undefined {
    const segment = plan.keeping === 'pieces' ? undefined : this.#shop.records.segment(number, index);
    if (!segment?.announced) return undefined;
    return segment.inBase ? plan.target.path : plan.target.temporary;
  }

  /** Gives up a file that has had no segment since that time. Resolves with whether it did. */
  dropIfIdle({ row }: Assembly, before: number): Promise<boolean> {
    return this.#dropIdle(row.key, before);
  }

  /** Resolves once nothing more will be written. */
  async stop(): Promise<void> {
    const cause = new Error('the flow stopped');
    await Promise.all([...this.#open.values()].map((assembly) => assembly.stop(cause)));
  }

  async #close(assembly: Assembly, task: Task, turn: Turn, target: Target): Promise<Effect | undefined> {
    try {
      return await turn.interruptible(async (cancelled) => {
        const closing = new Closing(this.#shop, assembly, task, turn, cancelled);
        await closing.catchUp();
        if (!this.#parts.keeper?.isShared(task)) return assembly.sealed(() => closing.complete(target));
        if (!assembly.offers.isEmpty && !offersWhole(task)) throw lacking('some of its segments');
        return undefined;
      });
    } catch (error) {
      if (error instanceof NoRanges) return undefined;
      throw error;
    }
  }

  async #assemblyFor(task: SegmentTask, key: string, placement: Placement): Promise<Assembly | Outcome> {
    const { context, keeper, paths, targetOf } = this.#parts;
    const { records } = this.#shop;
    const { options } = context.config;
    const { message } = task;
    const order = orderOf(message);
    const earlier = this.#open.get(key);
    if (earlier && isOf(earlier.row.plan, message)) return earlier;
    const previous = paths.get(placement.path);
    if ([previous, earlier?.row.plan].some((each) => each && isAfter(each, order))) return 'superseded';
    if (previous?.id === idOf(message) && previous.time === order.time && !keeper?.isShared(task))
      return 'duplicate';
    if (earlier?.row.plan.time === order.time)
      throw refusal('its segments do not agree on what file they are of', REPORT.pathTaken);
    if (isPartialPath(placement.path)) throw refusal('its name is kept for partial files');
    if (!options.overwrite && (await context.disk.inspect(placement.path))) return 'filtered out';
    keeper?.check(task, placement);

    const plan: Plan = {
      ...order,
      id: idOf(message),
      size: message.size,
      segmentSize: strideOf(message) ?? 0,
      sender: task.exchange,
      shelf: keeper?.shelfOf(message) ?? '',
      postBaseUrl: placement.postBaseUrl,
      postRelPath: placement.postRelPath,
      target: targetOf(placement, key),
      attributes: attributesOf(message, options),
    };
    // What came of an earlier posting is kept, and serves wherever the file is still the same.
    const left = earlier?.row.plan;
    plan.isBegun =
      left?.isBegun === true &&
      left.segmentSize === plan.segmentSize &&
      left.target.temporary === plan.target.temporary;
    if (earlier) await (plan.isBegun ? this.#retire(earlier) : this.#drop(earlier));
    let number = 0;
    await context.ledger.commit(() => records.unannounce((number = records.put(key, plan))));
    const assembly = new Assembly(this.#shop, { number, key, plan });
    this.#open.set(key, assembly);
    return assembly;
  }

  async #withdraw(task: Task, key: string, placement: Placement): Promise<Outcome> {
    const { context, keeper } = this.#parts;
    const assembly = this.#open.get(key);
    const isOpen = assembly && !isAfter(assembly.row.plan, orderOf(task.message));
    // Stopped first, so that no segment is announced after its abort.
    if (isOpen) await assembly.stop(SUPERSEDED);
    if (isOpen || keeper?.isShared(task)) keeper?.passOn(task, placement);
    await (isOpen ? this.#drop(assembly) : context.ledger.commit(() => {}));
    return 'delivered';
  }

  #dropIdle(key: string, before: number): Promise<boolean> {
    return this.#turns.run(key, async () => {
      const assembly = this.#open.get(key);
      if (!assembly?.isIdle || assembly.activeAt > before) return false;
      this.#parts.context.log.warn(
        `giving up what came of ${assembly.row.plan.postRelPath}: the rest never did`,
      );
      await this.#drop(assembly);
      return true;
    });
  }

  async #retire(assembly: Assembly): Promise<void> {
    await assembly.stop(SUPERSEDED);
    await assembly.offers.settleAll();
    this.#open.delete(assembly.row.key);
    this.#parts.keeper?.release(assembly.row.plan);
  }

  async #drop(assembly: Assembly): Promise<void> {
    const { number, plan } = assembly.row;
    await assembly.stop(SUPERSEDED);
    await rm(plan.target.temporary, { force: true }).catch(() => {});
    await this.#retire(assembly);
    await this.#parts.context.ledger.commit(() => this.#shop.records.remove(number));
  }

  async #passOver({ message, isPushed }: Task, outcome: Outcome): Promise<Outcome> {
    if (!isPushed && isSegment(message)) this.#parts.receipt(message);
    await this.#parts.context.ledger.commit(() => {});
    return outcome;
  }

  #keyOf(message: Announcement): string {
    return JSON.stringify([orderOf(message).origin, message.relPath, this.#parts.keeper?.shelfOf(message)]);
  }
}

function isOf({ id, time, size, segmentSize }: Plan, message: Announcement): boolean {
  return (
    id === idOf(message) &&
    time === orderOf(message).time &&
    size === message.size &&
    segmentSize === strideOf(message)
  );
}
