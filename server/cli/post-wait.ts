import { createLogUpdate } from 'log-update';
import { pause } from '../../src/core/async/waiting.ts';
import type { Broker } from '../../src/core/config/flow-config.ts';
import type { Services } from '../../src/core/flow/context.ts';
import type { Post } from '../../src/core/ledger/posts.ts';
import { collectReports } from '../../src/core/tracking/collecting.ts';
import type { TraceState } from '../../src/core/tracking/journey.ts';
import { type Sent, Traces } from '../../src/core/tracking/trace.ts';
import { placeBar } from './progress-bars.ts';
import { drawTrace } from './trace-tree.ts';

const CHECK_MS = 20;
const PLAIN_PROGRESS_MS = 2000;
const JOURNEYS_SHOWN = 20;

type Tally = Record<TraceState, number>;

export interface WaitOutcome {
  readonly tally: Tally;
  readonly text: string;
  readonly allDelivered: boolean;
}

function tallyText(tally: Tally): string {
  const total = Object.values(tally).reduce((sum, count) => sum + count, 0);
  const others = (['in-flight', 'failed', 'overdue'] as const).filter((state) => tally[state] > 0);
  return [
    `delivered ${tally.delivered} of ${total}`,
    ...others.map((state) => `${tally[state]} ${state}`),
  ].join(', ');
}

/** Shows progress on standard error until no file of a post is in flight, then draws those that fell short. */
export async function waitForDelivery(
  services: Services,
  broker: Broker,
  sent: Sent,
  signal: AbortSignal,
): Promise<WaitOutcome> {
  const traces = new Traces(services.ledger);
  const collector = collectReports(services, broker);
  const live = process.stderr.isTTY ? createLogUpdate(process.stderr) : undefined;
  const tally: Tally = { delivered: 0, 'in-flight': 0, failed: 0, overdue: 0 };
  let posts = traces.sentBy(sent);
  let shown = { text: '', at: performance.now() };
  try {
    // A repeat with the same key may have nothing to send, and its reports may be waiting.
    await Promise.race([collector.caughtUp, pause(PLAIN_PROGRESS_MS, signal)]);
    for (let rest = 0; ; rest = Math.max(CHECK_MS, posts.length / 50)) {
      await pause(rest, signal);
      await traces.refresh();
      const states = posts.map((post) => traces.storedState(post));
      tally.delivered += states.filter((state) => state === 'delivered').length;
      for (const state of ['in-flight', 'failed', 'overdue'] as const)
        tally[state] = states.filter((each) => each === state).length;
      posts = posts.filter((_, index) => states[index] !== 'delivered');
      if (tally['in-flight'] === 0 || signal.aborted) break;
      const text = tallyText(tally);
      const bars = (post: Post): string[] =>
        traces.of(post).progress.map((place) => placeBar(place, `${post.relPath} at `));
      if (live) live([...posts.slice(0, JOURNEYS_SHOWN).flatMap(bars), text].join('\n'));
      else if (text !== shown.text && performance.now() - shown.at > PLAIN_PROGRESS_MS) {
        process.stderr.write(`${text}\n`);
        shown = { text, at: performance.now() };
      }
    }
  } finally {
    live?.clear();
    live?.done();
    await collector.stop();
  }
  for (const post of posts.slice(0, JOURNEYS_SHOWN))
    process.stderr.write(`${drawTrace(traces.of(post)).join('\n')}\n`);
  return { tally, text: tallyText(tally), allDelivered: posts.length === 0 };
}
