import { stat } from 'node:fs/promises';
import { pause } from '../async/waiting.ts';
import { entryOf } from '../disk/entry.ts';
import { deviceAbove } from '../disk/mounts.ts';
import { refusal, systemCode } from '../errors.ts';
import type { Duty } from '../flow/backlog.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Transfer } from '../flow/transfers.ts';
import { AssemblyRecords } from '../ledger/assemblies.ts';
import type { LocalFile, Offers } from '../link/offers.ts';
import { CODE, type Receipt } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { toV03 } from '../message/codec.ts';
import { idOf, SEGMENT_ALGORITHM } from '../message/identity.ts';
import { type SegmentMessage, strideOf } from '../message/segment.ts';
import { closingIdentity } from './checksum.ts';
import { countOf, type Geometry, rangeAt } from './geometry.ts';
import { sideBySide } from './side-by-side.ts';
import { Streams } from './streams.ts';
import { stateOf, uncutOf, unmarked } from './uncut.ts';

const FULL_MS = 1000;
const SOUNDINGS = 4;

/** The pump's answer to a segment, which is then its answer for the file. */
class Declined extends Error {
  readonly receipt: Receipt;

  constructor(receipt: Receipt) {
    super(receipt.message);
    this.receipt = receipt;
  }
}

interface Cutting extends Geometry {
  readonly number: number;
  readonly path: string;
  readonly state: string;
  /** What all of its segments' announcements have in common. */
  readonly head: Announcement;
}

export function isSentInSegments(message: Announcement): boolean {
  return uncutOf(message) !== undefined || strideOf(message) !== undefined;
}

/** Hands large files to a pump, each segment as soon as it is hashed, and only if the pump lacks it. */
export class SegmentSender {
  readonly #context: FlowContext;
  readonly #offers: Offers;
  readonly #carriage: 'ask' | 'pull';
  /** Each has the device that its file was last seen on. */
  readonly #records: AssemblyRecords<number | null>;
  readonly #streams = new Streams();
  #sounding: Promise<void> | undefined;

  constructor(context: FlowContext, offers: Offers, sendsBytes: boolean) {
    this.#context = context;
    this.#offers = offers;
    this.#carriage = sendsBytes ? 'ask' : 'pull';
    this.#records = new AssemblyRecords(context.ledger, context.id, 'upload');
  }

  /** Sends what the pump lacks of a file, and then closes it. Another try goes on from where this one got. */
  async send(duty: Duty): Promise<Receipt> {
    const { message } = duty;
    try {
      let receipt = uncutOf(message) ? await this.#cut(duty) : await this.#offer(message);
      if (receipt.code === CODE.sendBytes && message.segment === undefined) {
        await this.forget(message);
        receipt = await this.#cut(duty);
      }
      if (receipt.code === CODE.sendBytes) return { code: CODE.abandoned, message: 'it lacks some segments' };
      if (receipt.code < 500) await this.forget(message);
      return receipt;
    } catch (error) {
      if (!(error instanceof Declined)) throw error;
      if (error.receipt.code < 500) await this.forget(message);
      return error.receipt;
    }
  }

  /** Waits for as long as the pump is full. */
  async sendSegment(message: SegmentMessage, file: () => LocalFile, transfer?: Transfer): Promise<Receipt> {
    const { stopping } = this.#context;
    await this.#sound();
    for (; ; await pause(FULL_MS, stopping)) {
      stopping.throwIfAborted();
      let receipt = await this.#offer(message);
      if (receipt.code === CODE.sendBytes) receipt = await this.#upload(message, file, transfer);
      else if (receipt.code < 400) transfer?.add(message.segment.size);
      if (receipt.code !== CODE.diskFull) return receipt;
    }
  }

  /** Forgets how far a file has got. Joins the current commit group. */
  forget(message: Announcement): Promise<void> | undefined {
    const row = this.#records.get(keyOf(message));
    return row && this.#context.ledger.commit(() => this.#records.remove(row.number));
  }

  /** The answer to a real offer waits for the pump's disk too, and would make any link seem distant. */
  #sound(): Promise<void> {
    const sound = async (): Promise<void> => {
      for (let count = 0; count < SOUNDINGS; count++) this.#streams.answered(await this.#offers.roundTrip());
    };
    // If it fails, so will the offer that follows, and tell why.
    this.#sounding ??= sound().catch(() => (this.#sounding = undefined));
    return this.#sounding;
  }

  #offer(message: Announcement): Promise<Receipt> {
    return this.#offers.announceAlone(toV03(message), this.#carriage);
  }

  #upload(message: SegmentMessage, file: () => LocalFile, transfer: Transfer | undefined): Promise<Receipt> {
    return this.#streams.run(message.size, this.#context.stopping, async (meter) => {
      let counted = 0;
      const sent = (bytes: number): void => {
        counted += bytes;
        meter.moved(bytes);
        transfer?.add(bytes);
      };
      try {
        const receipt = await this.#offers.stream(toV03(message), { ...file(), sent });
        if (receipt.code < 400) counted = 0;
        return receipt;
      } finally {
        transfer?.add(-counted);
      }
    });
  }

  async #cut({ path, message }: Duty): Promise<Receipt> {
    const { ledger, activity, config } = this.#context;
    const { size = 0 } = message;
    const { segmentSize, state } = uncutOf(message) ?? {
      segmentSize: strideOf(message) ?? 0,
      state: await stateAt(path),
    };
    const seen = await stat(path).catch(() => undefined);
    const device = seen?.dev ?? this.#records.get(keyOf(message))?.plan ?? null;
    void this.#sound();
    let number = 0;
    await ledger.commit(() => (number = this.#records.put(keyOf(message), device)));
    const head = { ...unmarked(message), identity: undefined, fileOp: undefined };
    const cutting: Cutting = { number, path, state, head, size, segmentSize };
    using transfer = activity.transfers.begin(
      'sending',
      message,
      path,
      this.#records.bytesOf(number, size, segmentSize),
    );
    const failed = await sideBySide(countOf(cutting), (index) => this.#sendAt(cutting, index, transfer)).then(
      () => undefined,
      (error: unknown) => ({ error }),
    );
    if (!failed) this.#checkWanted(message);
    const identity = failed ? undefined : closingIdentity(this.#records.segments(number), segmentSize);
    const isOther = identity && message.identity && identity.value !== message.identity.value;
    const now = await stateAt(path).catch(async (error: unknown) => {
      // A watch goes on from here if only the file's share has gone, since that may return.
      const isRemoved = systemCode(error) === 'ENOENT' && (await deviceAbove(path)) === device;
      if (config.options.sleep < 0 || isRemoved) {
        await this.#offer({ ...head, segment: 'aborted' });
        await this.forget(message);
      }
      throw error;
    });
    if (isOther || now !== state) {
      await this.#offer({ ...head, segment: 'aborted' });
      throw refusal(`${path} changed while it was sent`, CODE.superseded);
    }
    if (failed) throw failed.error;
    return this.#offer({ ...unmarked(message), identity });
  }

  /** A newer post of its path makes this one forgotten, even while it runs. */
  #checkWanted(message: Announcement): void {
    if (!this.#records.get(keyOf(message)))
      throw new Declined({ code: CODE.superseded, message: 'superseded' });
  }

  async #sendAt(cutting: Cutting, index: number, transfer: Transfer): Promise<void> {
    const { disk, ledger } = this.#context;
    const { number, path, head, size } = cutting;
    if (this.#records.segment(number, index)) return;
    this.#checkWanted(head);
    const range = rangeAt(cutting, index);
    const { digest, entry } = await disk.hashRange({ path, algorithm: SEGMENT_ALGORITHM, ...range });
    if (!entry || stateOf(entry) !== cutting.state) throw new Error(`${path} changed while it was read`);
    const segment = {
      index,
      count: countOf(cutting),
      ...range,
      identity: { method: SEGMENT_ALGORITHM, value: digest },
    };
    const receipt = await this.sendSegment({ ...head, size, segment }, () => ({ path, ...range }), transfer);
    if (receipt.code >= 400) throw new Declined(receipt);
    await ledger.commit(() =>
      this.#records.setSegment(number, { position: index, digest, inBase: 0, announced: 1, run: 0 }),
    );
  }
}

function keyOf(message: Announcement): string {
  return `${idOf(message)} ${message.pubTime} ${message.relPath}`;
}

async function stateAt(path: string): Promise<string> {
  return stateOf(entryOf(await stat(path)));
}
