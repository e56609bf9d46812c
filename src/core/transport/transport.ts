import type { Login } from '../config/flow-config.ts';
import { SMALL_FILE_BYTES } from '../disk/entry.ts';
import { Failure } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';
import type { Store } from './store.ts';

export type RemoteFile = Pick<Announcement, 'baseUrl' | 'relPath' | 'retrievePath' | 'size'>;
export type ChunkReader = (chunks: AsyncIterable<Uint8Array>) => Promise<void>;

/** At least one byte of a file. */
export interface ByteRange {
  readonly offset: number;
  readonly size: number;
}

/** What a server says of one name. Whatever it does not tell exactly is left out. */
export interface Listed {
  readonly name: string;
  readonly kind: 'file' | 'folder';
  readonly size?: number | undefined;
  /** In milliseconds. */
  readonly mtime?: number | undefined;
  readonly mode?: number | undefined;
  /** Changes when the content does, such as an ETag. */
  readonly tag?: string | undefined;
  /** Present if `stat` would tell more. Then `mtime` is to the minute or day, and this is the listing's own text. */
  readonly rough?: string | undefined;
}

export interface TransportSettings {
  readonly timeoutMs: number;
  readonly loginFor: (url: URL) => Login | undefined;
  /** Accepts any TLS certificate. */
  readonly laxTls?: boolean | undefined;
  /** Of the times in listings that name none. Unset, it is UTC. */
  readonly timeZone?: string | undefined;
  readonly ftpEncoding?: 'utf-8' | 'latin1' | undefined;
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
  /** Present if folders can be listed. A folder that cannot be read fails; it never looks empty. */
  readonly list?: (folder: RemoteFile) => Promise<Listed[]>;
  /** Present with `list`. Follows links. Resolves with nothing if the file is missing or the server will not say. */
  readonly stat?: (file: RemoteFile) => Promise<Listed | undefined>;
  /** Present if files can be put on the server of that URL. */
  readonly storeAt?: (url: string) => Store;
}

/** The server could not be reached, or did not let us in. */
export class Unreachable extends Failure {
  constructor(cause: string, retryAfterMs?: number) {
    super('retry', cause, { retryAfterMs });
  }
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

/** A file that was announced as small. */
export async function collectSmall(
  chunks: AsyncIterable<Uint8Array>,
  size: number | undefined,
): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    if ((length += chunk.length) > SMALL_FILE_BYTES) throw tooLong(size);
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}
