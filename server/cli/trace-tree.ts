import { styleText } from 'node:util';
import { printable } from '../../src/core/printable.ts';
import { type Heard, outcomeAt, type Stop, type TraceState } from '../../src/core/tracking/journey.ts';
import { isFailure, isSuccess } from '../../src/core/tracking/report.ts';
import type { Trace } from '../../src/core/tracking/trace.ts';
import { timeSpan } from './figures.ts';
import { placeBar } from './progress-bars.ts';

const COLOURS = {
  delivered: 'green',
  'in-flight': 'cyan',
  failed: 'red',
  overdue: 'yellow',
} as const satisfies Record<TraceState, string>;

function nameOf({ party, heard: [first] }: Stop): string {
  const { user, node } = first?.voice ?? party ?? { user: '', node: 'the first pump' };
  return printable(user === '' || user === node ? node : `${user}@${node}`);
}

function eventText({ code, text, time }: Heard, since: number): string {
  const words = `${code} ${printable(text)}`;
  return `${isFailure(code) || code >= 500 ? styleText('red', words) : words}  ${styleText('dim', `+${timeSpan(time - since)}`)}`;
}

function stopText(trace: Trace, stop: Stop, since: number): string {
  const outcome = outcomeAt(stop);
  const others = stop.heard.filter(({ code }) => !isSuccess(code) && !isFailure(code));
  const texts = [...(outcome ? [outcome] : []), ...others].map((event) => eventText(event, since));
  const awaited = trace.awaited.find((each) => each.stop === stop);
  if (awaited) {
    const where =
      awaited.lastSeen === undefined ? 'still at its source' : `last seen at ${printable(awaited.lastSeen)}`;
    const presence = awaited.presence && awaited.presence !== 'up' ? `, which has ${awaited.presence}` : '';
    texts.push(styleText(COLOURS[trace.state], `waiting for it${presence}; ${where}`));
  }
  return `${nameOf(stop)}  ${texts.join(', ')}`;
}

function branches(trace: Trace, stops: readonly Stop[], since: number, indent: string): string[] {
  return stops.flatMap((stop, index) => {
    const isLast = index === stops.length - 1;
    const below = branches(
      trace,
      [...stop.next.values()],
      outcomeAt(stop)?.time ?? since,
      indent + (isLast ? '   ' : '│  '),
    );
    return [`${indent}${isLast ? '└─' : '├─'} ${stopText(trace, stop, since)}`, ...below];
  });
}

/** A file's journey as a tree. Each time is from the hop before. */
export function drawTrace(trace: Trace): string[] {
  const { post, state, journey } = trace;
  const posted = styleText('dim', `posted ${new Date(post.posted).toISOString()}  id ${printable(post.id)}`);
  const heading = `${styleText('bold', printable(post.relPath))}  ${styleText(COLOURS[state], state)}  ${posted}`;
  return [
    heading,
    ...branches(trace, [journey], post.posted, ''),
    ...trace.progress.map((place) => `   ${placeBar(place)}`),
  ];
}
