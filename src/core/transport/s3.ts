import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import escapeHtml from 'escape-html';
import { Failure } from '../errors.ts';
import { Gate } from './gate.ts';
import { checkRange, listedFrom, rangeHeader } from './http-response.ts';
import { S3Bucket, type S3Request } from './s3-bucket.ts';
import type { Account, FileServer } from './servers.ts';
import type { Content, Streamed, WriteAttributes } from './store.ts';
import {
  type ByteRange,
  type ChunkReader,
  collectSmall,
  type Listed,
  type TransportSettings,
} from './transport.ts';

const SMALL_REQUESTS = 32;
const DOWNLOADS = 16;
const UPLOADS = 4;
const PARTS_AT_ONCE = 4;
const PART_BYTES_MIN = 8 * 2 ** 20;
const PARTS_MAX = 10_000;
const BUSY_MS = 500;

const keyOf = (path: string): string => path.slice(1);

/** Cuts chunks into parts of exactly `size` bytes, and a last one that is shorter, perhaps empty. */
async function* partsOf(chunks: AsyncIterable<Uint8Array>, size: number): AsyncIterable<Buffer> {
  let held: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    held.push(chunk);
    for (length += chunk.length; length >= size; length -= size) {
      const all = Buffer.concat(held);
      yield all.subarray(0, size);
      held = [all.subarray(size)];
    }
  }
  yield Buffer.concat(held);
}

/** An S3 bucket. An object appears whole or not at all, and there are no folders to make. */
export class S3Server implements FileServer {
  readonly #label: string;
  readonly #bucket: S3Bucket;
  readonly #small: Gate;
  readonly #downloads: Gate;
  readonly #uploads: Gate;

  constructor(account: Account, settings: TransportSettings) {
    this.#label = account.label;
    this.#bucket = new S3Bucket(account, settings);
    this.#small = new Gate(account.label, SMALL_REQUESTS);
    this.#downloads = new Gate(account.label, DOWNLOADS);
    this.#uploads = new Gate(account.label, UPLOADS);
  }

  read(path: string, size: number): Promise<Uint8Array> {
    return this.#small.run(async () =>
      collectSmall((await this.#bucket.succeed({ method: 'GET', key: keyOf(path) })).body, size),
    );
  }

  get(path: string, range: ByteRange | undefined, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.#downloads.run(async () => {
      const request = {
        method: 'GET',
        key: keyOf(path),
        headers: range && { range: rangeHeader(range) },
        signal,
      } as const;
      const { statusCode, headers, body } = await this.#bucket.succeed(request);
      body.on('error', () => {});
      try {
        if (range) checkRange(this.#label, statusCode, headers, range);
        await reader(this.#downloads.watch(body));
      } finally {
        body.destroy();
      }
    }, signal);
  }

  async write(path: string, content: Content, _: WriteAttributes, signal: AbortSignal): Promise<void> {
    const key = keyOf(path);
    if (content instanceof Uint8Array)
      await this.#small.run(() => this.#put({ key, body: content, signal }), signal);
    else await this.#uploads.run(() => this.#putInParts(key, content, signal), signal);
  }

  async list(path: string): Promise<Listed[]> {
    const prefix = keyOf(posix.join(path, '/'));
    const found: Listed[] = [];
    let token: string | undefined;
    do {
      const query = {
        'list-type': '2',
        delimiter: '/',
        prefix,
        'encoding-type': 'url',
        'continuation-token': token,
      };
      const [page, elements] = await this.#small.run(() =>
        this.#bucket.document({ method: 'GET', key: '', query }, 'ListBucketResult'),
      );
      const nameOf = (key = ''): string =>
        (page['EncodingType'] === 'url' ? unescape(key.replaceAll('+', ' ')) : key).slice(prefix.length);
      for (const { Key, Size, LastModified = '', ETag } of elements.get('Contents') ?? [])
        if (nameOf(Key) !== '')
          found.push({
            name: nameOf(Key),
            kind: 'file',
            size: Number(Size),
            mtime: Date.parse(LastModified),
            tag: ETag,
          });
      for (const { Prefix } of elements.get('CommonPrefixes') ?? [])
        found.push({ name: nameOf(Prefix).slice(0, -1), kind: 'folder' });
      token = page['IsTruncated'] === 'true' ? page['NextContinuationToken'] : undefined;
      if (page['IsTruncated'] === 'true' && !token)
        throw new Failure('retry', `${this.#label} cut its listing short`);
    } while (token);
    return found;
  }

  stat(path: string): Promise<Listed | undefined> {
    return this.#small.run(async () => {
      const answer = await this.#bucket.send({ method: 'HEAD', key: keyOf(path) });
      await answer.body.dump();
      const entry = listedFrom(this.#label, posix.basename(path), answer);
      return entry && { ...entry, tag: answer.headers['etag']?.toString() };
    });
  }

  remove(path: string): Promise<void> {
    return this.#small.run(async () =>
      (await this.#bucket.succeed({ method: 'DELETE', key: keyOf(path) })).body.dump(),
    );
  }

  close(): void {
    void this.#bucket.close();
  }

  /** Resolves with the ETag. */
  async #put(request: Omit<S3Request, 'method'>): Promise<string> {
    // A part shows no progress until it is done, and the time limit is there for one that hangs.
    using _ = request.query && setInterval(() => this.#uploads.progress(), BUSY_MS);
    const { headers, body } = await this.#bucket.succeed({ method: 'PUT', ...request });
    await body.dump();
    return String(headers['etag']);
  }

  async #putInParts(key: string, { size = 0, chunks }: Streamed, signal: AbortSignal): Promise<void> {
    const partBytes = Math.max(PART_BYTES_MIN, Math.ceil(size / PARTS_MAX));
    const tags: Promise<string>[] = [];
    let uploadId: string | undefined;
    try {
      for await (const body of partsOf(this.#uploads.watch(chunks), partBytes)) {
        if (tags.length === 0 && body.length < partBytes) {
          await this.#put({ key, body, signal });
          return;
        }
        if (body.length === 0) break;
        uploadId ??= (
          await this.#bucket.document(
            { method: 'POST', key, query: { uploads: '' } },
            'InitiateMultipartUploadResult',
          )
        )[0]['UploadId'];
        const tag = this.#put({
          key,
          query: { partNumber: String(tags.length + 1), uploadId },
          body,
          signal,
        });
        tag.catch(() => {});
        tags.push(tag);
        await tags.at(-PARTS_AT_ONCE);
      }
      const parts = (await Promise.all(tags)).map(
        (tag, index) => `<Part><PartNumber>${index + 1}</PartNumber><ETag>${escapeHtml(tag)}</ETag></Part>`,
      );
      const body = Buffer.from(`<CompleteMultipartUpload>${parts.join('')}</CompleteMultipartUpload>`);
      await this.#bucket.document(
        { method: 'POST', key, query: { uploadId }, body },
        'CompleteMultipartUploadResult',
      );
    } catch (error) {
      await Promise.allSettled(tags);
      if (uploadId !== undefined)
        await this.#bucket
          .send({ method: 'DELETE', key, query: { uploadId } })
          .then(({ body }) => body.dump())
          .catch(() => {});
      throw error;
    }
  }
}
