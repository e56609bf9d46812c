import type { Failure } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';

export const REPORT = {
  started: 100,
  stopped: 101,
  pulled: 200,
  delivered: 201,
  accepted: 202,
  /** One segment, whose index is the text, need be kept no longer. It goes back one hop only. */
  receipt: 206,
  /** Not an outcome: the text says how far a large file has come. */
  progress: 207,
  jobStarted: 210,
  alreadyHeld: 304,
  refused: 403,
  filteredOut: 404,
  dropped: 408,
  pathTaken: 409,
  superseded: 410,
  tooLarge: 413,
  abandoned: 499,
  /** Not an outcome: the file waits, and the text says for what. */
  held: 507,
  jobFailed: 510,
} as const;

const SUCCESSES: readonly number[] = [
  REPORT.delivered,
  REPORT.accepted,
  REPORT.alreadyHeld,
  REPORT.filteredOut,
  REPORT.superseded,
];
const FAILURES: readonly number[] = [REPORT.refused, REPORT.pathTaken, REPORT.tooLarge, REPORT.abandoned];

/** Nothing more is owed at that place. */
export function isSuccess(code: number): boolean {
  return SUCCESSES.includes(code);
}

export function isFailure(code: number): boolean {
  return FAILURES.includes(code);
}

/** Whether the pump that hears it owes the reporter that file, or that segment, no longer. */
export function settles(code: number): boolean {
  return isSuccess(code) || isFailure(code) || code === REPORT.receipt;
}

export function reportReceipt(reporter: Reporter, message: Announcement): void {
  if (typeof message.segment === 'object')
    reporter.report(message, REPORT.receipt, `${message.segment.index}`);
}

/** The code for a transfer that was given up. */
export function codeOf({ policy, code = REPORT.refused }: Failure): number {
  if (policy !== 'refuse') return REPORT.abandoned;
  return code === REPORT.superseded || isFailure(code) ? code : REPORT.refused;
}

export type Presence = 'up' | 'stopped' | 'dropped';

/** A flow that is registered at a pump. */
export interface Party {
  /** Tells it from the pump's other flows. */
  readonly key: string;
  readonly user: string;
  readonly node: string;
  readonly state: Presence;
}

/** The way that a file came, and so the way back. No pump has to remember it. */
export interface Trail {
  readonly origin: string;
  readonly route: readonly string[];
  /** For each pump of the route, its address for the hop before it. Each takes its own off again. */
  readonly back: readonly string[];
}

/** Who reports. Each pump on the way back puts the key of the flow that it heard from before `leg`. */
export interface Voice {
  readonly leg: readonly string[];
  readonly node: string;
  readonly user: string;
  /** In a pump's acceptance: the flows that are owed the files, and how long they may take. */
  readonly owed?: readonly Party[] | undefined;
  readonly deadman?: number | undefined;
}

/** A start, stop or drop has no id or path. The time is in milliseconds since the epoch. */
export type ReportEvent = readonly [id: string, relPath: string, code: number, time: number, text: string];

export interface ReportBatch extends Trail, Voice {
  readonly events: readonly ReportEvent[];
}

export const MAX_REPORT_TEXT = 500;

/** Takes the outcomes of one flow's files. */
export interface Reporter {
  /** Joins the ledger's current commit group. */
  report(message: Announcement, code: number, text: string): void;
}

/** The return addresses that the pumps so far have put into an announcement. */
export function viaOf({ extra, route = [] }: Announcement): readonly string[] {
  const via = extra?.['via'];
  const isSound =
    Array.isArray(via) && via.length === route.length && via.every((each) => typeof each === 'string');
  return isSound ? via : route.map(() => '');
}

/** Nothing, if the announcement has crossed no pump. */
export function trailOf(message: Announcement): Trail | undefined {
  const { origin, route } = message;
  return origin === undefined || !route?.length ? undefined : { origin, route, back: viaOf(message) };
}
