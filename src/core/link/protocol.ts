import type { Subscription } from '../bus/bus.ts';
import type { WireMessage } from '../message/announcement.ts';
import type { ReportBatch } from '../tracking/report.ts';

/** What a link's holder and its pump say to each other. docs/link-protocol.md describes it. */
export const ENDPOINT = {
  bus: '/.pitcher/v1/bus',
  offer: '/.pitcher/v1/offer',
  upload: '/.pitcher/v1/upload',
  fetch: '/.pitcher/v1/fetch',
  file: '/.pitcher/v1/file',
  segment: '/.pitcher/v1/segment',
} as const;

/** Carries the announcement of a streamed upload, in base64. */
export const ANNOUNCEMENT_HEADER = 'pitcher-announcement';
/** Says where the reports on offered files are to wait. */
export const MAILBOX_HEADER = 'pitcher-mailbox';
export const MAX_BATCH_FILES = 256;
export const MAX_BATCH_BYTES = 4 * 2 ** 20;
/** A batch's bytes, with room for its announcements. */
export const MAX_BODY_BYTES = 16 * 2 ** 20;
export const PING_MS = 5000;

export type ClientFrame =
  /** With a `node`, the flow registers: it is owed the files that its bindings match, and reports on them. */
  | {
      readonly type: 'subscribe';
      readonly subscription: Subscription;
      readonly node?: string | undefined;
      /** Deletes the queue instead. */ readonly discard?: boolean | undefined;
    }
  /** Reads the user's reports instead. The marker is delivered behind those that were waiting. */
  | { readonly type: 'collect'; readonly mailbox: string; readonly marker: string }
  | { readonly type: 'report'; readonly batches: readonly ReportBatch[] }
  | { readonly type: 'ack'; readonly tags: readonly number[] };

export interface Hello {
  readonly type: 'hello';
  readonly pump: string;
  readonly role: 'source' | 'subscriber' | 'feeder';
  /** The URLs under which this node of the pump announces its files, or has before. */
  readonly urls: readonly string[];
  /** The most bytes a second that it takes from this user. 0 is no limit. */
  readonly byteRateMax: number;
  /** All of the pump's nodes, if it has several. */
  readonly nodes: readonly PumpNode[];
}

export interface PumpNode {
  /** What it announces its files under, then what it has before. */
  readonly urls: readonly string[];
  /** With a login that stands for the user's own. */
  readonly link: string | undefined;
}

export type PumpFrame =
  | Hello
  | { readonly type: 'subscribed'; readonly draining: string[] }
  /** The oldest unconfirmed `report` frame is durable. */
  | { readonly type: 'confirmed' }
  /** Tags count the deliveries of a connection from 0. */
  | { readonly type: 'deliver'; readonly messages: readonly WireMessage[] }
  | { readonly type: 'error'; readonly message: string; readonly final: boolean };

/** `attached`: the bytes follow. `ask`: they do if the pump lacks them. `pull`: from `baseUrl`. */
export type Carriage = 'attached' | 'ask' | 'pull';

export interface Offer {
  readonly message: string;
  readonly carriage: Carriage;
}

/** The pump's answer for one file. */
export interface Receipt {
  readonly code: number;
  readonly message?: string | undefined;
}

export const CODE = {
  found: 200,
  stored: 201,
  accepted: 202,
  alreadyHeld: 304,
  notFound: 404,
  superseded: 410,
  wrongBytes: 422,
  sendBytes: 428,
  abandoned: 499,
  tryAgain: 503,
  diskFull: 507,
} as const;
