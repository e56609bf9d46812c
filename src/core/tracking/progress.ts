import type { Announcement } from '../message/announcement.ts';
import { type Heard, outcomeAt, type Stop } from './journey.ts';
import { REPORT, type Reporter } from './report.ts';

/** A place that has said nothing for this long is taken to have stopped. */
const STALE_MS = 15_000;

/** How far one large file has come at one place. */
export interface Progress {
  readonly size: number;
  /** With those that were there already. */
  readonly bytes: number;
  /** Over the last few seconds. */
  readonly bytesPerSecond: number;
  /** Absent while nothing moves. */
  readonly secondsLeft: number | undefined;
}

export interface PlaceProgress extends Progress {
  readonly node: string;
  readonly user: string;
  readonly route: readonly string[];
}

export function progressAt(bytes: number, size: number, bytesPerSecond: number): Progress {
  const secondsLeft = bytesPerSecond > 0 ? Math.max(0, size - bytes) / bytesPerSecond : undefined;
  return { size, bytes: Math.min(bytes, size), bytesPerSecond, secondsLeft };
}

export function reportProgress(reporter: Reporter, message: Announcement, progress: Progress): void {
  const { bytes, size, bytesPerSecond } = progress;
  if (size > 0) reporter.report(message, REPORT.progress, `${bytes}/${size} ${Math.round(bytesPerSecond)}`);
}

/** The latest word of each place that has no outcome yet. */
export function unfinishedPlaces(journey: Stop, reports: readonly Heard[]): PlaceProgress[] {
  // No place goes on with a file that its source has withdrawn.
  if ((outcomeAt(journey)?.code ?? 0) >= 400) return [];
  return reports.flatMap(({ voice: { leg, node, user, route }, time, text }) => {
    const stop = leg.reduce<Stop | undefined>((each, key) => each?.next.get(key), journey);
    const [, bytes, size, rate] = (/^(\d{1,16})\/(\d{1,16}) (\d{1,16})$/.exec(text) ?? []).map(Number);
    if (bytes === undefined || !size || (stop && outcomeAt(stop))) return [];
    return { node, user, route, ...progressAt(bytes, size, Date.now() - time < STALE_MS ? (rate ?? 0) : 0) };
  });
}
