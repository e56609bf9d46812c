import { InFlight } from '../async/in-flight.ts';
import { MOST_STREAMS } from './streams.ts';

/** Enough for every stream, and for a few more that are being hashed or synced. */
export const RANGES_UNDER_WAY = MOST_STREAMS + 4;

/** Works through the numbers below `count`. After a failure no more begin, but those under way may finish. */
export async function sideBySide(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  const running = new InFlight();
  const errors: unknown[] = [];
  for (let index = 0; index < count && errors.length === 0; index++) {
    running.track(work(index).catch((error) => errors.push(error)));
    await running.atMost(RANGES_UNDER_WAY - 1);
  }
  await running.atMost(0);
  if (errors.length > 0) throw errors[0];
}
