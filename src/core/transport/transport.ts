import { Failure } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';

export type RemoteFile = Pick<Announcement, 'baseUrl' | 'relPath' | 'retrievePath' | 'size'>;
export type ChunkReader = (chunks: AsyncIterable<Uint8Array>) => Promise<void>;

/** At least one byte of a file. */
export interface ByteRange {
  readonly offset: number;
  readonly size: number;
}

/** Tells a file's own bytes from any others, as only a checksum can. */
export interface Proof {
  accepts(bytes: Uint8Array): boolean;
}

/**
 * Fetches bytes; verifying and storing them is the caller's job. A missing file fails with the
 * policy `retry`, and a place that may not be read with `refuse`.
 */
export interface Transport {
  /**
   * For a file announced as small. Fails rather than return much more than a small file holds.
   * A `proof` allows short cuts that a faulty server could get wrong.
   */
  read(file: RemoteFile, proof?: Proof): Promise<Uint8Array>;
  /** Calls `reader` once the transfer has begun, and fails if either does or `signal` aborts. */
  stream(file: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void>;
  /**
   * Present if the protocol has ranges. As `stream`, for those bytes only; a file that ends early gives
   * fewer, or fails. Fails with `NoRanges` if this server will only give the whole file.
   */
  readonly range?: (
    file: RemoteFile,
    range: ByteRange,
    signal: AbortSignal,
    reader: ChunkReader,
  ) => Promise<void>;
  /** Present if the transport can delete the original. It does so only if `copy` is another file with the same bytes. */
  readonly remove?: (file: RemoteFile, copy: string) => Promise<void>;
}

export class NoRanges extends Failure {
  constructor(server: string) {
    super('retry', `${server} does not serve parts of this file`);
  }
}

export const WRONG_BYTES = 422;

export function wrongBytes(cause: string): Failure {
  return new Failure('retry', cause, { code: WRONG_BYTES });
}

export function tooLong(size: number | undefined): Failure {
  return wrongBytes(`wrong size: more than the ${size} bytes announced`);
}

export function encodePath(path: string): string {
  return path
    .split('/')
    .filter((segment) => segment !== '')
    .map(encodeURIComponent)
    .join('/');
}
