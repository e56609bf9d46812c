import type { JourneyStop, StopState } from '../../src/contract/views.ts';
import { outcomeAt, type Stop } from '../../src/core/tracking/journey.ts';
import { isFailure, REPORT } from '../../src/core/tracking/report.ts';
import type { Trace } from '../../src/core/tracking/trace.ts';

const STATES: Readonly<Record<number, StopState>> = {
  [REPORT.accepted]: 'passed',
  [REPORT.filteredOut]: 'filtered',
  [REPORT.superseded]: 'superseded',
};

export function stopOf(trace: Trace, stop: Stop = trace.journey): JourneyStop {
  const outcome = outcomeAt(stop) ?? stop.heard.find(({ code }) => code === REPORT.pulled);
  const held = outcome ? undefined : stop.heard.find(({ code }) => code === REPORT.held);
  const { user = '', node = '' } = (outcome ?? held)?.voice ?? stop.party ?? {};
  const moving = outcome
    ? undefined
    : trace.progress.find((place) => place.user === user && place.node === node);
  const presence = trace.awaited.find((each) => each.stop === stop)?.presence ?? 'up';
  const hasFailed = outcome !== undefined && isFailure(outcome.code);
  const waiting = presence === 'up' ? 'waiting' : 'away';
  const isFirst = stop === trace.journey;
  const next = [...stop.next.values()].map((each) => stopOf(trace, each));
  return {
    role: isFirst || outcome?.code === REPORT.accepted ? 'pump' : 'recipient',
    user,
    // A file that never left is reported by its source, which is not the pump.
    node: isFirst && outcome?.voice.route.length === 0 ? '' : node,
    state: !outcome ? waiting : hasFailed ? 'failed' : (STATES[outcome.code] ?? 'delivered'),
    time: outcome?.time,
    cause: hasFailed ? outcome.text : held?.text,
    fraction: moving && moving.bytes / moving.size,
    jobs: stop.heard
      .filter(({ code }) => code === REPORT.jobStarted || code === REPORT.jobFailed)
      .map(({ code, text }) => ({ ok: code === REPORT.jobStarted, text })),
    // The sender's own inbox turning the file down is no part of its journey.
    next: next
      .filter(
        (each) => !(isFirst && each.state === 'filtered' && trace.post.relPath.startsWith(`${each.user}/`)),
      )
      .sort((one, other) => one.user.localeCompare(other.user)),
  };
}

function recipientsOf(stop: JourneyStop): JourneyStop[] {
  const wants = stop.role === 'recipient' && stop.state !== 'filtered' && stop.state !== 'superseded';
  return [...(wants ? [stop] : []), ...stop.next.flatMap(recipientsOf)];
}

export function reachOf(first: JourneyStop): { count: number; total: number } {
  const recipients = recipientsOf(first);
  return { count: recipients.filter(({ state }) => state === 'delivered').length, total: recipients.length };
}

/** Why a file has not arrived, in a line. */
export function holdUpOf(trace: Trace): string {
  const failure = trace.events.findLast(({ code }) => isFailure(code));
  const awaited = trace.awaited.map(({ stop: { party } }) =>
    party ? `${party.user}@${party.node}` : 'the pump',
  );
  const cause = failure
    ? `${failure.voice.user}@${failure.voice.node}: ${failure.text}`
    : `waiting for ${awaited.join(', ')}`;
  return `${trace.post.relPath}: ${cause}`;
}
