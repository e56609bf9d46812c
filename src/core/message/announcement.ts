/** `sha512`, `sha256` and `md5` values are base64 digests; `cod`, `random` and `arbitrary` prove nothing. */
export interface Identity {
  readonly method: string;
  readonly value: string;
}

/** What an announcement asks for, when it is not a plain write. */
export type FileOp =
  | { readonly kind: 'remove' }
  | { readonly kind: 'mkdir' }
  | { readonly kind: 'rmdir' }
  | { readonly kind: 'link'; readonly target: string }
  | { readonly kind: 'hlink'; readonly target: string }
  | { readonly kind: 'rename'; readonly from: string; readonly directory: boolean };

/** A range of a large file that travels on its own. */
export interface Segment {
  readonly index: number;
  readonly count: number;
  readonly offset: number;
  readonly size: number;
  readonly identity: Identity;
}

export interface InlineContent {
  readonly encoding: 'base64' | 'utf-8' | 'iso-8859-1' | 'gzip';
  readonly value: string;
}

/** One announcement, whatever its wire format. Times are sr3's: UTC `YYYYMMDDTHHMMSS[.fraction]`. */
export interface Announcement {
  readonly pubTime: string;
  readonly baseUrl: string;
  /** Not percent-encoded. */
  readonly relPath: string;
  readonly identity?: Identity | undefined;
  readonly size?: number | undefined;
  readonly mtime?: string | undefined;
  readonly atime?: string | undefined;
  /** Octal digits. */
  readonly mode?: string | undefined;
  readonly fileOp?: FileOp | undefined;
  /** Read from others, never written. */
  readonly content?: InlineContent | undefined;
  /** Replaces `relPath` for placement. */
  readonly rename?: string | undefined;
  /** Replaces `relPath` for fetching. */
  readonly retrievePath?: string | undefined;
  readonly source?: string | undefined;
  readonly id?: string | undefined;
  readonly version?: string | undefined;
  readonly origin?: string | undefined;
  readonly route?: readonly string[] | undefined;
  /** `closed` announces a file of which only the segments can be had; `aborted` withdraws them. */
  readonly segment?: Segment | 'closed' | 'aborted' | undefined;
  /** Members that we do not interpret, forwarded as they came. Absent when there are none. */
  readonly extra?: Readonly<Record<string, unknown>> | undefined;
}

/** A message as a bus carries it. */
export interface WireMessage {
  readonly exchange: string;
  /** Levels joined by dots. On MQTT they are joined by `/`, and the first is the exchange. */
  readonly topic: string;
  readonly contentType?: string | undefined;
  readonly headers?: Readonly<Record<string, unknown>> | undefined;
  readonly body: string;
}
