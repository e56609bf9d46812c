import { isFailure, isSuccess, type Party, REPORT, type Voice } from './report.ts';

export type TraceState = 'in-flight' | 'delivered' | 'failed' | 'overdue';

export interface HeardVoice extends Voice {
  readonly route: readonly string[];
}

export interface Heard {
  readonly voice: HeardVoice;
  readonly code: number;
  readonly time: number;
  readonly text: string;
}

/** One place that a file reached or is owed to, and the places beyond it. */
export interface Stop {
  readonly leg: readonly string[];
  /** As its pump listed it. The first pump, and anonymous readers, have none. */
  party: Party | undefined;
  readonly heard: Heard[];
  readonly next: Map<string, Stop>;
}

/** Arranges a file's events, in any order, as the tree of its journey. The root is the first pump. */
export function journeyOf(events: readonly Heard[]): Stop {
  const root: Stop = { leg: [], party: undefined, heard: [], next: new Map() };
  const beyond = (stop: Stop, key: string): Stop => {
    const next = stop.next.get(key) ?? {
      leg: [...stop.leg, key],
      party: undefined,
      heard: [],
      next: new Map(),
    };
    stop.next.set(key, next);
    return next;
  };
  for (const event of events) {
    const stop = event.voice.leg.reduce(beyond, root);
    stop.heard.push(event);
    if (event.code !== REPORT.accepted) continue;
    for (const party of event.voice.owed ?? []) beyond(stop, party.key).party = party;
  }
  return root;
}

/** A success outranks a failure at the same place, which a retry has then mended. */
export function outcomeAt({ heard }: Stop): Heard | undefined {
  const successes = heard.filter(({ code }) => isSuccess(code));
  return (
    successes.find(({ code }) => code < 300) ?? successes[0] ?? heard.findLast(({ code }) => isFailure(code))
  );
}

/** Every stop that is owed the file, with the pump that owes it. */
export function* owedStops(stop: Stop, from?: Stop): Generator<{ stop: Stop; from: Stop | undefined }> {
  yield { stop, from };
  for (const next of stop.next.values()) if (next.party) yield* owedStops(next, stop);
}

/** Whether the source itself set the file aside for a newer version, so that no pump ever had it. */
export function wasWithdrawn(root: Stop): boolean {
  const outcome = outcomeAt(root);
  return outcome?.code === REPORT.superseded && outcome.voice.route.length === 0;
}

/** The state apart from the deadman timer, and from any newer version. */
export function stateOf(root: Stop): Exclude<TraceState, 'overdue'> {
  if (wasWithdrawn(root)) return 'failed';
  let state: 'delivered' | 'in-flight' = 'delivered';
  for (const { stop } of owedStops(root)) {
    const outcome = outcomeAt(stop);
    if (!outcome) state = 'in-flight';
    else if (isFailure(outcome.code)) return 'failed';
  }
  return state;
}
