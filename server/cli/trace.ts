import { pause } from '../../src/core/async/waiting.ts';
import { parseDuration } from '../../src/core/config/value-types.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import type { Post } from '../../src/core/ledger/posts.ts';
import { printable } from '../../src/core/printable.ts';
import { collectEverywhere } from '../../src/core/tracking/collecting.ts';
import { eventJson, type Trace, traceJson, type TraceQuery, Traces } from '../../src/core/tracking/trace.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { withLedger } from './ledger.ts';
import { stopSignal } from './signals.ts';
import { drawTrace } from './trace-tree.ts';

const FOLLOW_MS = 100;
const RECENT = 20;
const KEPT_IN_VIEW = 200;

export interface Selection {
  readonly failed?: boolean;
  readonly overdue?: boolean;
  readonly since?: string;
}

export interface TraceFlags extends Selection {
  readonly follow?: boolean;
  readonly flows?: boolean;
}

function timeOf(text: string): number {
  const date = /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : undefined;
  try {
    const time = date ?? Date.now() - parseDuration(text);
    if (Number.isFinite(time)) return time;
  } catch {
    // One message serves for both forms.
  }
  throw refusal(`--since takes a duration such as 2h, or a time such as 2027-01-05T12:00Z, not "${text}"`);
}

export function queryOf(subject: string | undefined, { failed, overdue, since }: Selection): TraceQuery {
  const states = [...(failed ? (['failed'] as const) : []), ...(overdue ? (['overdue'] as const) : [])];
  return { subject, states, since: since === undefined ? undefined : timeOf(since) };
}

/** The query with its subject as the ledger has it. Only one that `mayCome` can be unknown. */
export function settled(traces: Traces, query: TraceQuery, mayCome = false): TraceQuery {
  if (query.subject === undefined) return query;
  const subject = traces.known(query.subject);
  if (subject === undefined && !mayCome)
    throw refusal(`no file sent from here through a link has the path or id ${query.subject}`, 404);
  return { ...query, subject: subject ?? query.subject };
}

/** Runs `work` with the waiting reports taken in, and more arriving. */
export function withReports(
  call: Invocation,
  work: (traces: Traces, ledger: Ledger) => Promise<void>,
): Promise<void> {
  return withLedger(call, async (ledger) => {
    const warn = (text: string): boolean => process.stderr.write(`pitcher: ${printable(text)}\n`);
    const stop = await collectEverywhere({ ledger, stateDir: call.home.stateDir }, warn);
    try {
      await work(new Traces(ledger), ledger);
    } finally {
      await stop();
    }
  });
}

export function trace(call: Invocation, subject: string | undefined, flags: TraceFlags): Promise<void> {
  const asked = queryOf(subject, flags);
  const isBare = subject === undefined && !flags.failed && !flags.overdue && flags.since === undefined;
  return withReports(call, async (traces) => {
    if (flags.flows) return showFlows(call, traces, asked.since ?? 0);
    const query = settled(traces, asked, flags.follow);
    const posts = isBare ? traces.latest(RECENT) : await traces.find(query);
    if (flags.follow) return follow(call, traces, query, posts);
    const found = posts.map((post) => traces.of(post));
    if (call.json) print(call, found.map(traceJson), []);
    else print(call, undefined, found.length > 0 ? found.flatMap(drawTrace) : ['no such files']);
  });
}

function showFlows(call: Invocation, traces: Traces, since: number): void {
  const events = traces.records.presence(undefined, since, Number.MAX_SAFE_INTEGER);
  const rows = events.map(({ time, voice, text }) => [
    new Date(time).toISOString(),
    `${voice.user}@${voice.node}`,
    `at ${voice.route.at(-1)}`,
    text,
  ]);
  print(
    call,
    events.map(eventJson),
    rows.length > 0 ? columns(rows).map(printable) : ['no flow has started, stopped or dropped'],
  );
}

/** Prints each journey again whenever it changes; with `--json`, one object a line. */
async function follow(
  call: Invocation,
  traces: Traces,
  query: TraceQuery,
  first: readonly Post[],
): Promise<void> {
  const signal = stopSignal();
  const followed = new Map<number, { post: Post; shown: string }>();
  const show = (each: Trace): void => {
    const lines = call.json ? [JSON.stringify(traceJson(each))] : drawTrace(each);
    const shown = lines.join('\n');
    if (followed.get(each.post.number)?.shown !== shown) process.stdout.write(`${shown}\n`);
    // A job or a download may be reported after the delivery, so the latest files stay in view.
    if (each.state === 'delivered' && each.post.number <= last - KEPT_IN_VIEW)
      followed.delete(each.post.number);
    else followed.set(each.post.number, { post: each.post, shown });
  };
  const byState = query.states !== undefined && query.states.length > 0;
  let last = traces.lastNumber;
  for (
    let fresh = first;
    !signal.aborted;
    fresh = await traces.find({ ...query, after: byState ? 0 : last })
  ) {
    const started = performance.now();
    for (const post of new Map(
      [...[...followed.values()].map((each) => each.post), ...fresh].map((each) => [each.number, each]),
    ).values()) {
      show(traces.of(post));
      last = Math.max(last, post.number);
    }
    await pause(Math.max(FOLLOW_MS, 4 * (performance.now() - started)), signal);
  }
}
