import { relative, sep } from 'node:path';
import { NODE, Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { outcomeAt, owedStops } from '../tracking/journey.ts';
import { isFailure, REPORT } from '../tracking/report.ts';
import { Traces } from '../tracking/trace.ts';
import { publishedFolder } from './publishing.ts';

/** One place that bundles from here were sent to. */
export interface Standing {
  readonly user: string;
  readonly node: string;
  /** The pump that it takes them from. */
  readonly pump: string;
  /** The latest version that it applied, */
  readonly runs: number | undefined;
  /** and the latest that was sent to it, with what became of that. */
  readonly sent: number;
  readonly state: 'current' | 'waiting' | 'refused' | 'untrusted';
  readonly reason?: string | undefined;
}

/** Who runs which of the bundles published from here. It is saved, since journeys are forgotten in time. */
export async function rollCall(ledger: Ledger, stateDir: string): Promise<Standing[]> {
  const traces = new Traces(ledger);
  const folder = publishedFolder({ stateDir });
  const note = new Note<[string, Standing][]>(ledger, NODE, 'bundle standings');
  const standings = new Map(note.read());
  for (const post of await traces.find({ subject: folder })) {
    const sent = Number(relative(folder, post.localPath).split(sep)[0]);
    for (const { stop, from } of owedStops(traces.of(post).journey)) {
      const [key, outcome] = [stop.leg.at(-1), outcomeAt(stop)];
      const before = key === undefined ? undefined : standings.get(key);
      if (key === undefined || !stop.party || !from || sent < (before?.sent ?? 0)) continue;
      const { code, text } = outcome ?? { code: 0, text: '' };
      const { user, node } = stop.party;
      const place = { user, node, pump: outcomeAt(from)?.voice.node ?? '', sent, runs: before?.runs };
      // A pump is listed only while it has not passed the bundle on.
      if (
        code === REPORT.accepted ||
        (outcome && outcome.voice.route.length > stop.leg.length && !isFailure(code))
      )
        standings.delete(key);
      else if (code === REPORT.delivered || code === REPORT.alreadyHeld)
        standings.set(key, { ...place, runs: sent, state: 'current' });
      else if (isFailure(code)) standings.set(key, { ...place, state: 'refused', reason: text });
      else standings.set(key, { ...place, state: code === REPORT.filteredOut ? 'untrusted' : 'waiting' });
    }
  }
  await note.update([...standings]);
  return [...standings.values()].sort((one, other) =>
    `${one.pump} ${one.user}`.localeCompare(`${other.pump} ${other.user}`),
  );
}
