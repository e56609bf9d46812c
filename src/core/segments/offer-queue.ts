import { asFailure, type Failure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import { OfferRecords, type OfferRow } from '../ledger/segment-offers.ts';
import { CODE } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { fromV03, toV03 } from '../message/codec.ts';
import type { SegmentMessage } from '../message/segment.ts';
import { NoRanges } from '../transport/transport.ts';
import type { SegmentTask } from './plan.ts';
import { RANGES_UNDER_WAY } from './side-by-side.ts';

const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 10_000;
const HOLD_MS = 1000;
const TRIES_FOR_WRONG_BYTES = 3;
const PAGE = 1000;

export interface OfferWork {
  /** Calls `settle` once it has the segment. */
  take(task: SegmentTask): Promise<unknown>;
  /** Tells a sender that it need not keep a segment for us. Joins the current commit group. */
  receipt(message: Announcement): void;
  /** Told whenever a try has ended. */
  tried(): void;
}

/**
 * Works through the announced segments of one file. They wait in the ledger, not on the bus, so that
 * small files never queue behind them, and memory holds only those under way.
 */
export class OfferQueue {
  readonly #context: FlowContext;
  readonly #records: OfferRecords;
  readonly #work: OfferWork;
  readonly #signal: AbortSignal;
  readonly #running = new Set<number>();
  #timer: NodeJS.Timeout | undefined;
  /** What the timer keeps waiting. */
  #resting: 'all' | 'failed' | undefined;
  #badRounds = 0;
  #isSoon = false;

  constructor(context: FlowContext, assembly: number, work: OfferWork, signal: AbortSignal) {
    this.#context = context;
    this.#records = new OfferRecords(context.ledger, assembly);
    this.#work = work;
    this.#signal = signal;
    this.#wake();
  }

  /** Whether any has yet to have its first try. */
  get hasFresh(): boolean {
    return this.#records.first(1)[0]?.failures === 0;
  }

  get isEmpty(): boolean {
    return this.#records.first(1).length === 0;
  }

  /** Resolves once it is durable. A repeat from another sender is one more way to the segment. */
  async add({ message, exchange }: SegmentTask): Promise<void> {
    const [sender, text] = [`${exchange} ${message.baseUrl}`, toV03(message)];
    await this.#context.ledger.commit(() => this.#records.add(message.segment.index, sender, exchange, text));
    this.#wake();
  }

  /** Gives every sender of a segment its receipt, within the current commit group. */
  settle(position: number): void {
    for (const offer of this.#records.of(position)) void this.#close(offer);
  }

  /** The same for all that are left. */
  async settleAll(): Promise<void> {
    for (let page = this.#records.first(PAGE); page.length > 0; page = this.#records.first(PAGE))
      await Promise.all(page.map((offer) => this.#close(offer)));
  }

  #close(offer: OfferRow): Promise<void> {
    this.#work.receipt(fromV03(offer.message));
    return this.#context.ledger.commit(() => this.#records.remove(offer));
  }

  #wake(): void {
    if (this.#isSoon) return;
    this.#isSoon = true;
    setImmediate(() => {
      this.#isSoon = false;
      if (!this.#signal.aborted && this.#resting !== 'all') this.#startMore();
    });
  }

  #startMore(): void {
    for (const offer of this.#running.size < RANGES_UNDER_WAY ? this.#records.first(RANGES_UNDER_WAY) : []) {
      if (this.#running.size === RANGES_UNDER_WAY || (offer.failures > 0 && this.#resting)) return;
      if (this.#running.has(offer.number)) continue;
      this.#running.add(offer.number);
      void this.#try(offer)
        .catch(() => this.#rest('all', HOLD_MS))
        .finally(() => {
          this.#running.delete(offer.number);
          this.#work.tried();
          this.#wake();
        });
    }
  }

  async #try(offer: OfferRow): Promise<void> {
    const { activity, conditions, ledger } = this.#context;
    const message = fromV03(offer.message) as SegmentMessage;
    try {
      await this.#work.take({ message, exchange: offer.exchange });
      this.#badRounds = 0;
    } catch (error) {
      if (this.#signal.aborted) return;
      const failure = asFailure(error);
      if (failure.policy === 'hold') {
        conditions.setForAWhile('writing segments', 'held', failure.message);
        return this.#rest('all', HOLD_MS);
      }
      if (!this.#resting) {
        if (this.#badRounds === 0) activity.deferred(message.relPath, failure.message);
        this.#rest('failed', Math.min(FIRST_RETRY_MS * 2 ** this.#badRounds++, LONGEST_RETRY_MS));
      }
      // What becomes of the file is decided, and reported, when its closing announcement comes.
      await (isHopeless(failure, offer)
        ? this.#close(offer)
        : ledger.commit(() => this.#records.failed(offer)));
    }
  }

  #rest(what: 'all' | 'failed', ms: number): void {
    clearTimeout(this.#timer);
    this.#resting = what;
    this.#timer = setTimeout(() => {
      this.#resting = undefined;
      this.#wake();
    }, ms).unref();
  }
}

function isHopeless(failure: Failure, { failures }: OfferRow): boolean {
  if (failure.code === CODE.wrongBytes || failure.code === CODE.notFound)
    return failures + 1 >= TRIES_FOR_WRONG_BYTES;
  return failure.policy === 'refuse' || failure.code === CODE.superseded || failure instanceof NoRanges;
}
