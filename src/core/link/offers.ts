import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { Batcher } from '../async/batcher.ts';
import type { Disk } from '../disk/disk.ts';
import { SMALL_FILE_BYTES } from '../disk/entry.ts';
import { asFailure, describe, Failure } from '../errors.ts';
import type { PumpClient, PumpRequest } from './client.ts';
import { NO_BYTES, pack, type Parcel } from './parcels.ts';
import {
  ANNOUNCEMENT_HEADER,
  type Carriage,
  CODE,
  ENDPOINT,
  MAILBOX_HEADER,
  MAX_BATCH_BYTES,
  MAX_BATCH_FILES,
  type Offer,
  type Receipt,
} from './protocol.ts';

const BATCHES = 4;
const STREAMS = 4;
const CHUNK_BYTES = 2 ** 20;
const CHANGED: Receipt = { code: CODE.wrongBytes, message: 'its size is not the one announced' };

/** A file to be uploaded, or a range of one. */
export interface LocalFile {
  readonly path: string;
  readonly size: number;
  readonly offset?: number;
  /** Told of the bytes of a stream as they go. */
  readonly sent?: (bytes: number) => void;
}

interface Item extends Offer {
  readonly file: LocalFile | undefined;
}

/** Hands announcements and files to a pump: small ones in batches, large ones as streams if it lacks them. */
export class Offers {
  readonly #client: PumpClient;
  readonly #disk: Disk;
  readonly #headers: Record<string, string>;
  readonly #batches = new Batcher<Item, Receipt>(
    {
      concurrency: BATCHES,
      items: MAX_BATCH_FILES,
      bytes: { max: MAX_BATCH_BYTES, of: ({ message, file }) => message.length + (file?.size ?? 0) },
    },
    (items) => this.#sendBatch(items),
  );
  readonly #streams = new Batcher<readonly [string, LocalFile], Receipt>(
    { concurrency: STREAMS, items: 1 },
    (items) => Promise.all(items.map(([message, file]) => this.stream(message, file))),
  );

  constructor(client: PumpClient, disk: Disk, mailbox: string | undefined) {
    this.#headers = mailbox === undefined ? {} : { [MAILBOX_HEADER]: mailbox };
    this.#client = client;
    this.#disk = disk;
  }

  /** An announcement with no bytes of ours. */
  announce(message: string, carriage: Carriage): Promise<Receipt> {
    return this.#batches.add({ message, carriage, file: undefined });
  }

  /** The same in a request of its own, for an answer that may take long, and must hold up no other. */
  async announceAlone(message: string, carriage: Carriage): Promise<Receipt> {
    const [receipt] = await this.#sendBatch([{ message, carriage, file: undefined }]);
    if (!receipt || receipt instanceof Error) throw receipt;
    return receipt;
  }

  /** The milliseconds that the pump takes to answer an offer of nothing. */
  async roundTrip(): Promise<number> {
    const asked = performance.now();
    await this.#sendBatch([]);
    return performance.now() - asked;
  }

  /** A small file goes unasked, to save a round trip, unless the pump is likely to hold it. */
  async upload(message: string, file: LocalFile, isLikelyHeld = false): Promise<Receipt> {
    const isSmall = file.size <= SMALL_FILE_BYTES;
    const receipt = isSmall && !isLikelyHeld ? undefined : await this.announce(message, 'ask');
    if (receipt && receipt.code !== CODE.sendBytes) return receipt;
    return isSmall
      ? this.#batches.add({ message, carriage: 'attached', file })
      : this.#streams.add([message, file]);
  }

  /** Files are read only now, so that those still waiting take no memory. */
  async #sendBatch(items: Item[]): Promise<(Receipt | Error)[]> {
    const loaded = await Promise.all(items.map((item) => this.#load(item)));
    const parcels = loaded.filter((each) => 'label' in each);
    const receipts = (await this.#ask({
      method: 'POST',
      path: ENDPOINT.offer,
      body: pack(parcels),
    })) as Receipt[];
    let next = 0;
    return loaded.map((each) =>
      'label' in each ? (receipts[next++] ?? new Error('the pump gave no receipt')) : each,
    );
  }

  async #load({ message, carriage, file }: Item): Promise<Parcel<Offer> | Receipt | Error> {
    try {
      const bytes = file ? await this.#disk.readSmall({ path: file.path }) : NO_BYTES;
      return bytes && bytes.length === (file?.size ?? 0) ? { label: { message, carriage }, bytes } : CHANGED;
    } catch (error) {
      return asFailure(error);
    }
  }

  /** Sends the bytes at once. */
  async stream(message: string, { path, size, offset, sent }: LocalFile): Promise<Receipt> {
    const headers = {
      [ANNOUNCEMENT_HEADER]: Buffer.from(message).toString('base64'),
      'content-length': String(size),
    };
    const start = offset ?? 0;
    const bytes = createReadStream(path, { start, end: start + size - 1, highWaterMark: CHUNK_BYTES });
    let unreadable: Error | undefined;
    bytes.on('error', (error) => (unreadable = 'path' in error ? error : undefined));
    const body = Readable.from(counted(bytes, sent), { objectMode: false });
    try {
      return (await this.#ask({ method: 'PUT', path: ENDPOINT.upload, headers, body })) as Receipt;
    } catch (error) {
      if (unreadable) throw unreadable;
      const now = (await this.#disk.inspect(path))?.size ?? -1;
      if (offset === undefined ? now !== size : now < offset + size) return CHANGED;
      throw error;
    } finally {
      body.destroy();
      bytes.destroy();
    }
  }

  async #ask(request: PumpRequest): Promise<unknown> {
    try {
      return await (
        await this.#client.request({ ...request, headers: { ...request.headers, ...this.#headers } })
      ).json();
    } catch (error) {
      // A pump that is away, or a login to be mended, is no fault of these files and uses up no retries.
      if (error instanceof Failure && error.code !== undefined && error.code > 403) throw error;
      throw new Failure('hold', describe(error));
    }
  }
}

async function* counted(chunks: AsyncIterable<Buffer>, sent: LocalFile['sent']): AsyncIterable<Buffer> {
  for await (const chunk of chunks) {
    yield chunk;
    sent?.(chunk.length);
  }
}
