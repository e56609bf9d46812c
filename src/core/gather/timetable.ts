import { pause } from '../async/waiting.ts';
import type { Options } from '../config/options.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
const USUAL_INTERVAL_MS = 5 * MINUTE_MS;
const EVERY_HOUR = Array.from({ length: 24 }, (_, hour) => hour);

export type Timetable = Pick<Options, 'sleep' | Extract<keyof Options, `scheduled_${string}`>>;

function minutesOfDay({
  scheduled_hour: hours,
  scheduled_minute: minutes,
  scheduled_time,
}: Timetable): number[] {
  const grid = (hours.length > 0 ? hours : EVERY_HOUR).flatMap((hour) =>
    (minutes.length > 0 ? minutes : [0]).map((minute) => 60 * hour + minute),
  );
  return [...(hours.length + minutes.length > 0 ? grid : []), ...scheduled_time];
}

/** When the next turn is due. An interval's first turn is at once; a timetable's waits for its time. */
export function nextTurn(timetable: Timetable, now: number, lastTurn: number | undefined): number {
  const { scheduled_interval, sleep } = timetable;
  const minutes = scheduled_interval > 0 ? [] : minutesOfDay(timetable);
  if (minutes.length === 0) {
    const interval = scheduled_interval || (sleep > 1000 ? sleep : USUAL_INTERVAL_MS);
    return lastTurn === undefined ? now : Math.min(lastTurn, now) + interval;
  }
  const today = minutes.map((minute) => now - (now % DAY_MS) + minute * MINUTE_MS);
  return Math.min(...today.map((time) => (time > now ? time : time + DAY_MS)));
}

/** Yields whenever a turn is due, until `stop` aborts. Turns that pass while one is at work are left out. */
export async function* turns(timetable: Timetable, stop: AbortSignal): AsyncIterable<void> {
  for (let lastTurn: number | undefined; ;) {
    const due = nextTurn(timetable, Date.now(), lastTurn);
    // Short pauses follow a clock that is set, or a computer that slept.
    while (Date.now() < due && !stop.aborted) await pause(Math.min(due - Date.now(), MINUTE_MS), stop);
    if (stop.aborted) return;
    lastTurn = Date.now();
    yield;
  }
}
