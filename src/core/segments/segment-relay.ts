import { Batcher } from '../async/batcher.ts';
import { pause } from '../async/waiting.ts';
import { asFailure, Failure } from '../errors.ts';
import { Backlog } from '../flow/backlog.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Hold } from '../flow/hold.ts';
import type { LocalFile } from '../link/offers.ts';
import type { Announcement } from '../message/announcement.ts';
import type { SegmentMessage } from '../message/segment.ts';
import type { SegmentSender } from './segment-sender.ts';
import { RANGES_UNDER_WAY } from './side-by-side.ts';

const CHECK_MS = 20;

/** The pump whose segments are pushed. */
export interface SegmentStock {
  /** Nothing, once it has gone. */
  locate(message: SegmentMessage): LocalFile | undefined;
  /** Joins the current commit group. */
  receipt(message: Announcement): void;
}

class Gone extends Error {}

/** Pushes a pump's segments to the next, from a backlog of their own so that small files never wait behind them. */
export class SegmentRelay {
  readonly backlog: Backlog;
  readonly #context: FlowContext;
  readonly #sender: SegmentSender;
  readonly #stock: SegmentStock;

  constructor(context: FlowContext, sender: SegmentSender, stock: SegmentStock, hold: Hold) {
    const sending = new Batcher<SegmentMessage, void>(
      { concurrency: RANGES_UNDER_WAY, items: 1 },
      (messages) => Promise.all(messages.map((message) => hold.around(() => this.#send(message)))),
    );
    this.#context = context;
    this.#sender = sender;
    this.#stock = stock;
    this.backlog = new Backlog(context, 'segment', {
      run: ({ message }) => sending.add(message as SegmentMessage),
      ended: (message) => stock.receipt(message),
    });
  }

  /** Joins the current commit group. `path` is where the whole file is, or would be. */
  add(message: SegmentMessage, path: string): void {
    void this.backlog.add({ path: `${path}/${message.segment.index}`, message, exchange: '' });
  }

  /** Resolves once no segment of that file is waiting. */
  async drained(path: string): Promise<void> {
    const { stopping } = this.#context;
    while (!stopping.aborted && this.backlog.records.hasBelow(path)) await pause(CHECK_MS, stopping);
    stopping.throwIfAborted();
  }

  /** One that has gone or is refused is passed over: the closing announcement has the outcome for the file. */
  async #send(message: SegmentMessage): Promise<void> {
    const file = (): LocalFile => {
      const found = this.#stock.locate(message);
      if (!found) throw new Gone();
      return found;
    };
    try {
      const { code, message: reason } = await this.#sender.sendSegment(message, file);
      if (code >= 500) throw new Failure('retry', `${reason} (${code})`);
    } catch (error) {
      if (!(error instanceof Gone)) throw asFailure(error);
    }
    this.#stock.receipt(message);
  }
}
