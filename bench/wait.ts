import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;
const STALL_MS = 120_000;

/** Polls until nothing remains. Fails if the count stands still, or if `check` throws. */
export async function untilNoneRemain(
  what: string,
  remaining: () => number | Promise<number>,
  check: () => void,
): Promise<void> {
  let last = Number.NaN;
  let changedAt = 0;
  for (let count = await remaining(); count > 0; count = await remaining()) {
    check();
    if (count !== last) [last, changedAt] = [count, performance.now()];
    if (performance.now() - changedAt > STALL_MS) throw new Error(`stalled with ${count} ${what} to go`);
    await sleep(POLL_MS);
  }
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
