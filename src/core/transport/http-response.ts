import { STATUS_CODES } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip, createZstdDecompress } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { Failure } from '../errors.ts';
import { type ByteRange, type Listed, NoRanges, type RemoteFile } from './transport.ts';

export type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

const LONGEST_RETRY_AFTER_MS = 3_600_000;
const DECODERS: ReadonlyMap<string, () => Transform> = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
  ['zstd', createZstdDecompress],
]);

export function statusFailure(origin: string, status: number, headers: ResponseHeaders): Failure {
  const after = String(headers['retry-after']);
  const wait = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  return new Failure('retry', `${origin} answered ${status} ${STATUS_CODES[status] ?? ''}`.trimEnd(), {
    retryAfterMs: wait > 0 ? Math.min(wait, LONGEST_RETRY_AFTER_MS) : undefined,
  });
}

/** Partial content is the file only if its size can be checked. */
export function carriesFile(status: number, { size }: RemoteFile): boolean {
  return status === 200 || status === 203 || (status > 200 && status < 300 && size !== undefined);
}

/** Reads the answer to a HEAD. Throws if asking again may get a better one. */
export function listedFrom(
  origin: string,
  name: string,
  { statusCode, headers }: Dispatcher.ResponseData,
): Listed | undefined {
  if (statusCode === 408 || statusCode === 429 || (statusCode >= 500 && statusCode !== 501))
    throw statusFailure(origin, statusCode, headers);
  if (statusCode !== 200) return undefined;
  const size = headers['content-encoding'] === undefined ? Number(headers['content-length']) : NaN;
  const mtime = Date.parse(String(headers['last-modified']));
  return {
    name,
    kind: 'file',
    size: Number.isSafeInteger(size) ? size : undefined,
    mtime: mtime || undefined,
    // Mirrors behind one name give the same file different tags, so a tag is only the last resort.
    tag: mtime ? undefined : headers['etag']?.toString(),
  };
}

export function rangeHeader({ offset, size }: ByteRange): string {
  return `bytes=${offset}-${offset + size - 1}`;
}

/** Throws unless the answer is that range of the file's own bytes, cut short only by the file's end. */
export function checkRange(origin: string, status: number, headers: ResponseHeaders, range: ByteRange): void {
  const [, first, last, total] = /^bytes (\d+)-(\d+)\/(\d+|\*)$/.exec(String(headers['content-range'])) ?? [];
  const end = Math.min(range.offset + range.size, Number(total) || Infinity);
  const isEncoded = DECODERS.has(String(headers['content-encoding']).toLowerCase());
  if (status !== 206 || isEncoded || Number(first) !== range.offset || Number(last) + 1 !== end)
    throw new NoRanges(origin);
}

/**
 * The file's own bytes. We ask for no compression, so `Content-Encoding` is either a proxy that
 * compresses anyway, or a server that labels a `.gz` file, whose bytes must stay as they are.
 */
export function fileBytes(body: Readable, headers: ResponseHeaders, file: RemoteFile): Readable {
  const decoder = DECODERS.get(String(headers['content-encoding']).toLowerCase());
  const length = headers['content-length'];
  const storedThatWay =
    length !== undefined && file.size !== undefined
      ? Number(length) === file.size
      : /\.(t?gz|svgz|br|zst)$/i.test(file.retrievePath ?? file.relPath);
  return decoder && !storedThatWay ? pipeline(body, decoder(), () => {}) : body;
}
