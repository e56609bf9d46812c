import { setMaxListeners } from 'node:events';
import { InFlight } from '../async/in-flight.ts';
import { Turns } from '../async/turns.ts';
import { PartialFile } from '../disk/partial-file.ts';
import { refusal } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Outcome, Task } from '../flow/task.ts';
import type { Transfer } from '../flow/transfers.ts';
import type { AssemblyRecords, AssemblyRow } from '../ledger/assemblies.ts';
import { ENDPOINT } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { idOf, SEGMENT_ALGORITHM } from '../message/identity.ts';
import { isSegment, type SegmentMessage } from '../message/segment.ts';
import { REPORT } from '../tracking/report.ts';
import { type Transport, wrongBytes } from '../transport/transport.ts';
import { asOneRange, fetchRange, type RangeFetch, type RangeFetcher } from './fetcher.ts';
import { rangeAt } from './geometry.ts';
import { OfferQueue } from './offer-queue.ts';
import type { Keeper, Plan, SegmentTask } from './plan.ts';
import { type Found, Workpiece } from './workpiece.ts';

/** What all assemblies of a flow share. */
export interface Workshop {
  readonly context: FlowContext;
  readonly records: AssemblyRecords<Plan>;
  readonly fetcher: RangeFetcher;
  readonly keeper: Keeper | undefined;
  readonly transportFor: (task: Task) => Transport;
  /** Joins the current commit group. */
  readonly receipt: (message: Announcement) => void;
}

/** Takes the segments of one posting of a file: each is verified, made durable, and then passed on. */
export class Assembly {
  readonly row: AssemblyRow<Plan>;
  readonly offers: OfferQueue;
  readonly workpiece: Workpiece;
  readonly signal: AbortSignal;
  /** When a segment last came. */
  activeAt = Date.now();
  onBytes: (() => void) | undefined;
  /** Told whenever a try at an offer has ended. */
  onTried: (() => void) | undefined;
  readonly #shop: Workshop;
  readonly #abort = new AbortController();
  readonly #taking = new InFlight();
  readonly #turns = new Turns<number>();
  #admitting: Promise<void> | undefined;
  #sealed: Promise<unknown> | undefined;
  #transfer: Transfer | undefined;

  constructor(shop: Workshop, row: AssemblyRow<Plan>) {
    const { context, records, receipt } = shop;
    this.row = row;
    this.#shop = shop;
    this.signal = AbortSignal.any([this.#abort.signal, context.stopping]);
    setMaxListeners(0, this.signal);
    this.workpiece = new Workpiece(context, records, row);
    const work = { take: (task: SegmentTask) => this.take(task), receipt, tried: () => this.onTried?.() };
    this.offers = new OfferQueue(context, row.number, work, this.signal);
  }

  get isIdle(): boolean {
    return this.#taking.count === 0 && !this.#sealed;
  }

  /** Resolves once the segment is durable, with its announcement and receipts. */
  async take(task: SegmentTask): Promise<Outcome> {
    const { index } = task.message.segment;
    while (this.#sealed) await this.#sealed;
    const outcome = this.#turns.run(index, () => this.#take(task));
    this.#taking.track(outcome.catch(() => {}));
    return outcome;
  }

  /** Runs `work` while no segment is being taken. */
  async sealed<Result>(work: () => Promise<Result>): Promise<Result> {
    while (this.#sealed) await this.#sealed;
    const result = this.#taking.atMost(0).then(work);
    this.#sealed = result.catch(() => {}).finally(() => (this.#sealed = undefined));
    return result;
  }

  /** Fetches one range into the partial file, and resolves with its digest once it is durable. */
  async fetch(task: Task, index: number, signal: AbortSignal): Promise<string> {
    const { workpiece } = this;
    const { offset } = rangeAt(this.row.plan, index);
    await this.#move(task, index, signal, async () => {
      await workpiece.make();
      return { partial: workpiece.partial, offset };
    });
    const [digest] = await Promise.all([workpiece.digestAt(index), workpiece.partial.sync()]);
    return digest;
  }

  /** Interrupts it, and resolves once nothing more will be written. */
  async stop(cause: Error): Promise<void> {
    this.#abort.abort(cause);
    await this.sealed(() => Promise.resolve());
    this.#transfer?.[Symbol.dispose]();
  }

  async #take(task: SegmentTask): Promise<Outcome> {
    const { context, records, keeper } = this.#shop;
    const { number, plan } = this.row;
    const { index, size, identity } = task.message.segment;
    const digest = identity.value;
    this.signal.throwIfAborted();
    const known = records.segment(number, index);
    if (known?.announced) {
      if (known.digest !== digest)
        throw refusal(`the id ${plan.id} was used for other content`, REPORT.pathTaken);
      this.offers.settle(index);
      await context.ledger.commit(() => {});
      return 'duplicate';
    }
    if (!plan.keeping)
      await (this.#admitting ??= this.#admit(task).finally(() => (this.#admitting = undefined)));
    await using piece = plan.keeping === 'pieces' ? await keeper?.piece(task, plan, this.signal) : undefined;
    const found = piece ? undefined : await this.workpiece.find(index, digest, known);
    const place: Found = found ?? { inBase: 0, run: this.workpiece.run };
    if (found) {
      this.#transferOf(task).add(size);
      if (!found.inBase) await this.workpiece.partial.sync();
    } else {
      if (known) await context.ledger.commit(() => records.removeSegment(number, index));
      const came = await (piece
        ? this.#fetchPiece(task, piece.target)
        : this.fetch(task, index, this.signal));
      if (came !== digest) {
        this.#transferOf(task).add(-size);
        throw wrongBytes(`wrong checksum: segment ${index} does not have the announced ${SEGMENT_ALGORITHM}`);
      }
    }
    // No await from here to the commit: the segment and what must be sent next are stored as one.
    this.activeAt = Date.now();
    piece?.keep();
    keeper?.passOn(task, plan);
    this.offers.settle(index);
    await context.ledger.commit(() =>
      records.setSegment(number, { position: index, digest, announced: 1, ...place }),
    );
    return found ? 'already held' : 'delivered';
  }

  async #admit(task: SegmentTask): Promise<void> {
    const { context, keeper } = this.#shop;
    context.disk.warmForRanges();
    const { plan } = this.row;
    await this.workpiece.begin((await keeper?.admit(task, plan)) ?? 'whole', () => keeper?.mending(plan));
  }

  async #fetchPiece(task: SegmentTask, target: Plan['target']): Promise<string> {
    const { disk } = this.#shop.context;
    const { index, size } = task.message.segment;
    const partial = new PartialFile(target.path);
    await this.#move(task, index, this.signal, async () => {
      await partial.create(disk, target, {});
      return { partial, offset: 0 };
    });
    const hashing = disk.hashRange({ path: partial.path, algorithm: SEGMENT_ALGORITHM, offset: 0, size });
    return (await Promise.all([hashing, partial.sync()]))[0].digest;
  }

  #move(task: Task, index: number, signal: AbortSignal, into: RangeFetch['into']): Promise<void> {
    const { fetcher, keeper, transportFor } = this.#shop;
    const { message } = task;
    const upload = task.isPushed ? task.transport : undefined;
    // A source's own server has the whole file. A pump may have no more than the segment.
    const isFromPump = isSegment(message) && !task.exchange.startsWith('xs_');
    const request: RangeFetch = {
      transport: upload ? asOneRange(keeper?.paced(task, upload) ?? upload) : transportFor(task),
      file: isFromPump ? { ...message, retrievePath: segmentPath(message) } : message,
      range: rangeAt(this.row.plan, index),
      transfer: this.#transferOf(task),
      signal,
      into,
      came: () => {
        this.activeAt = Date.now();
        this.onBytes?.();
      },
    };
    return upload ? fetchRange(request) : fetcher.fetch(request);
  }

  #transferOf({ message }: Task): Transfer {
    const { context, records } = this.#shop;
    const { number, plan } = this.row;
    return (this.#transfer ??= context.activity.transfers.begin(
      'receiving',
      message,
      plan.target.path,
      records.bytesOf(number, plan.size, plan.segmentSize),
    ));
  }
}

function segmentPath(message: SegmentMessage): string {
  const query = new URLSearchParams({
    path: message.relPath,
    id: idOf(message),
    index: `${message.segment.index}`,
  });
  return `${ENDPOINT.segment.slice(1)}?${query.toString()}`;
}
