import { existsSync } from 'node:fs';
import type { Connection, Problem, ProblemKind } from '../../src/contract/views.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import type { FlowStatus } from '../../src/core/node/status.ts';
import type { Entry } from './catalogue.ts';
import type { Drops } from './drops.ts';
import { connectionTrouble } from './greeting.ts';
import type { History } from './history.ts';
import { holdUpOf } from './journeys.ts';

const DETAILS_MAX = 5;
const TRIES_BEFORE_TELLING = 4;

/** An upload whose journey has failed is told as an undelivered file. */
const UNTOLD =
  "NOT (stage = 'upload' AND EXISTS (SELECT 1 FROM posts WHERE local_path = duties.path AND state = 'failed'))";
export const DUTIES = {
  retrying: `due NOT NULL AND attempts >= ${TRIES_BEFORE_TELLING} AND ${UNTOLD}`,
  'given-up':
    "due IS NULL AND NOT (stage = 'upload' AND EXISTS (SELECT 1 FROM posts WHERE local_path = duties.path))",
} as const;
/** Takes a JSON list of names. */
export const OF_FLOWS = 'flow IN (SELECT id FROM flows WHERE name IN (SELECT value FROM json_each(?)))';

export function namesOf(statuses: readonly FlowStatus[]): string {
  return JSON.stringify(statuses.map(({ name }) => name));
}

export interface Evidence {
  readonly statuses: readonly FlowStatus[];
  readonly entries: readonly Entry[];
  readonly connections: readonly Connection[];
  readonly disabled: readonly string[];
  /** The process that ran the configs has gone. */
  readonly isDeserted: boolean;
  readonly ledger: Ledger;
  readonly history: History;
  readonly drops: Drops;
}

function problem(
  kind: ProblemKind,
  subject: string,
  details: readonly string[],
  more: Partial<Problem> = {},
): Problem {
  const id = `${kind} ${more.connection ?? more.config ?? ''}`;
  return { id, kind, subject, count: 1, details: details.map(hideSecrets), ...more };
}

function ofFlow(
  { name, state, reason = '', waiting }: FlowStatus,
  { entries, connections, disabled, drops }: Evidence,
): Problem | undefined {
  const entry = entries.find((each) => each.name === name);
  const about = (kind: ProblemKind, connection: string, cause: string): Problem =>
    problem(
      kind,
      connections.find(({ label }) => label === connection)?.title ??
        URL.parse(connection)?.hostname ??
        connection,
      [cause],
      { connection },
    );
  if (disabled.includes(name)) return undefined;
  if (name === 'pump') return state === 'failed' ? problem('pump', name, [reason]) : undefined;

  const mistake = entry?.trouble ?? (state === 'failed' ? reason : undefined);
  const loginless = mistake && /(\S+) has no login/.exec(mistake)?.[1];
  if (loginless) return about('login', loginless, mistake);
  if (mistake !== undefined) return problem('config', name, mistake.split('\n'), { config: name });

  // A subscriber makes its folder as files come, so its absence matters only when they cannot.
  const needsFolder = entry?.direction === 'send' ? state === 'offline' : waiting > 0;
  const missing = needsFolder ? entry?.folders.find((folder) => !existsSync(folder)) : undefined;
  if (missing !== undefined) return problem('folder-missing', missing, [], { config: name });

  const connection = entry?.broker?.label ?? drops.lanes.find((lane) => lane.name === name)?.connection;
  if (state !== 'offline' && state !== 'held') return undefined;
  const isFull = /ENOSPC|EDQUOT|cannot write the ledger/.test(reason) && !reason.startsWith('uploads');
  if (entry && isFull) return problem('disk-full', entry.folders[0] ?? name, [reason], { config: name });
  // A flow may also wait on a server that is not its broker, such as one that it sends to by SFTP.
  if (connection === undefined || (state === 'offline' && !reason.includes(connection)))
    return problem(state, /\w+:\/\/(?:\S*@)?([^\s/:]+)/.exec(reason)?.[1] ?? name, [reason], {
      config: name,
    });
  return about(connectionTrouble(reason) ?? state, connection, reason);
}

function ofDuties(
  ledger: Ledger,
  kind: keyof typeof DUTIES,
  flows: readonly FlowStatus[],
): Problem | undefined {
  const sql = `SELECT path, error, count(*) OVER () AS count FROM duties WHERE ${OF_FLOWS} AND ${DUTIES[kind]} LIMIT ${DETAILS_MAX}`;
  const rows = ledger.all<{ path: string; error: string; count: number }>(sql, namesOf(flows));
  return (
    rows[0] &&
    problem(
      kind,
      '',
      rows.map(({ path, error }) => `${path}: ${error}`),
      { count: rows[0].count },
    )
  );
}

/** All that is wrong, each cause once. */
export function findProblems(evidence: Evidence): Problem[] {
  const { statuses, ledger, history, drops } = evidence;
  const found = statuses.map((status) => ofFlow(status, evidence));
  const causes = found.filter((each) => each !== undefined);
  const sound = statuses.filter(({ state }, index) => state === 'running' && !found[index]);
  const troubled = history.firstTroubled(DETAILS_MAX);
  const undelivered =
    troubled[0] &&
    problem(
      'undelivered',
      '',
      troubled.map((post) => holdUpOf(history.traces.of(post))),
      { count: troubled[0].total },
    );
  // While files cannot leave, that they are late is no news.
  const isExplained =
    causes.length > 0 && troubled.every((post) => history.traces.of(post).events.length === 0);
  const all = [
    evidence.isDeserted && problem('deserted', '', []),
    ...causes,
    sound.some(({ waiting }) => waiting > 0) && ofDuties(ledger, 'retrying', sound),
    ofDuties(
      ledger,
      'given-up',
      statuses.filter(({ setAside }) => setAside > 0),
    ),
    !isExplained && undelivered,
    ...drops.pending.map(
      ({ id, failure }) => failure && problem('drop', failure.name, [failure.cause], { id }),
    ),
  ];
  return [...new Map(all.flatMap((each) => (each ? [[each.id, each] as const] : []))).values()];
}
