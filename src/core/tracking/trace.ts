import { realpathSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { isWithin } from '../disk/confinement.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { assess, type Post, POST_COLUMNS, PostRecords } from '../ledger/posts.ts';
import {
  type Heard,
  journeyOf,
  outcomeAt,
  owedStops,
  type Stop,
  type TraceState,
  wasWithdrawn,
} from './journey.ts';
import { type PlaceProgress, unfinishedPlaces } from './progress.ts';
import { type Presence, REPORT } from './report.ts';

const REFRESH_SLICE = 2000;
const ALIASES_TRIED = 1000;
const BY_SUBJECT = `SELECT number FROM posts WHERE id = ?
  UNION ALL SELECT number FROM posts WHERE local_path = ? OR (local_path > ? AND local_path < ?)
  UNION ALL SELECT number FROM posts WHERE rel_path = ? OR (rel_path > ? AND rel_path < ?)`;
const PRESENCE_OF: Readonly<Record<number, Presence>> = {
  [REPORT.started]: 'up',
  [REPORT.stopped]: 'stopped',
  [REPORT.dropped]: 'dropped',
};

export interface TraceQuery {
  /** A local path or a `relPath`, of a file or a folder, or an id. Without it, every file. */
  readonly subject?: string | undefined;
  /** Only files in one of these states that have not been posted again since. */
  readonly states?: readonly ('failed' | 'overdue')[];
  /** In milliseconds since the epoch. */
  readonly since?: number | undefined;
  /** Only posts with a higher number. */
  readonly after?: number;
}

/** The files of one `post` command. */
export interface Sent {
  readonly flow: number;
  /** Their numbers lie in this range, */
  readonly after: number;
  readonly upTo: number;
  /** or else an earlier command sent them with the same key, from below these paths. */
  readonly key: string | undefined;
  readonly paths: readonly string[];
}

/** A place that is owed a file and has not said what became of it. */
export interface Awaited {
  readonly stop: Stop;
  /** The pump that has the file for it; nothing while the file is still at its source. */
  readonly lastSeen: string | undefined;
  readonly presence: Presence | undefined;
}

export interface Trace {
  readonly post: Post;
  readonly state: TraceState;
  readonly journey: Stop;
  /** Oldest first, with the starts, stops and drops of flows while they were owed the file. */
  readonly events: readonly Heard[];
  readonly awaited: readonly Awaited[];
  /** The places at which a large file is still arriving. */
  readonly progress: readonly PlaceProgress[];
}

/** Reads the journeys of what sources here have sent. */
export class Traces {
  readonly records: PostRecords;
  readonly #ledger: Ledger;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.records = new PostRecords(ledger);
  }

  /** Brings the stored states up to date with the reports. */
  async refresh(): Promise<void> {
    const stale = "SELECT 1 FROM posts WHERE state IS NOT 'delivered' AND state IS NULL";
    while (this.#ledger.get(stale)) await this.#ledger.commit(() => this.records.refresh(REFRESH_SLICE));
  }

  /** Oldest first. */
  async find({ subject, states = [], since = 0, after = 0 }: TraceQuery): Promise<Post[]> {
    const conditions = ['posted >= ? AND number > ?'];
    const values: (string | number)[] = [since, after];
    if (subject !== undefined) {
      conditions.push(`number IN (${BY_SUBJECT})`);
      values.push(...valuesOf(subject));
    } else if (states.length === 0 && since > 0) {
      conditions.push('number >= ?');
      values.push(this.#firstSince(since));
    }
    if (states.length > 0) {
      await this.refresh();
      conditions.push(`number IN (SELECT number FROM posts WHERE state IS NOT 'delivered'
          AND ((? AND state = 'failed') OR (? AND state = 'in-flight' AND due <= ?)))
        AND NOT EXISTS (SELECT 1 FROM posts AS later
          WHERE later.local_path = posts.local_path AND later.rel_path = posts.rel_path AND later.number > posts.number)`);
      values.push(Number(states.includes('failed')), Number(states.includes('overdue')), Date.now());
    }
    return this.#ledger.all(
      `SELECT ${POST_COLUMNS} FROM posts WHERE ${conditions.join(' AND ')} ORDER BY number`,
      ...values,
    );
  }

  /** The last few, oldest first. */
  latest(count: number): Post[] {
    return this.#ledger
      .all<Post>(`SELECT ${POST_COLUMNS} FROM posts ORDER BY number DESC LIMIT ?`, count)
      .reverse();
  }

  get lastNumber(): number {
    return this.latest(1)[0]?.number ?? 0;
  }

  sentBy({ flow, after, upTo, key, paths }: Sent): Post[] {
    const select = `SELECT ${POST_COLUMNS} FROM posts WHERE`;
    if (key === undefined)
      return this.#ledger.all(`${select} number > ? AND number <= ? AND flow = ?`, after, upTo, flow);
    return this.#ledger
      .all<Post>(`${select} number IN (SELECT max(number) FROM posts WHERE id = ? GROUP BY rel_path)`, key)
      .filter(
        (post) =>
          post.flow === flow && (post.number > after || paths.some((path) => isWithin(path, post.localPath))),
      );
  }

  /** Quicker than `of`, and as recent as the last `refresh`. */
  storedState({ number }: Post): TraceState {
    const row = this.#ledger.get<Pick<Post, 'state' | 'due'>>(
      'SELECT state, due FROM posts WHERE number = ?',
      number,
    );
    return row?.state === 'in-flight' && row.due <= Date.now() ? 'overdue' : (row?.state ?? 'in-flight');
  }

  /** A flow's files whose deadman timers ran out between two times. */
  becameOverdue(flow: number, from: number, to: number): Post[] {
    const sql = `SELECT ${POST_COLUMNS} FROM posts
                 WHERE state IS NOT 'delivered' AND state = 'in-flight' AND due > ? AND due <= ? AND flow = ?`;
    return this.#ledger.all(sql, from, to, flow);
  }

  of(post: Post): Trace {
    const heard = this.records.eventsOf(post.number);
    const journey = journeyOf(heard);
    const moving = this.records.progressOf(post.number);
    const { state, due } = assess(post, heard, moving);
    const awaited: Awaited[] = [];
    const changes: Heard[] = [];
    for (const { stop, from } of owedStops(journey)) {
      const [outcome, offered] = [outcomeAt(stop), from && outcomeAt(from)];
      const own = offered
        ? this.records.presence(stop.leg, offered.time, outcome?.time ?? Number.MAX_SAFE_INTEGER)
        : [];
      changes.push(...own);
      const presence = PRESENCE_OF[own.at(-1)?.code ?? 0] ?? stop.party?.state;
      if (!outcome) awaited.push({ stop, lastSeen: offered?.voice.node, presence });
    }
    const events = [...heard, ...changes].sort(
      (one, other) => one.time - other.time || one.voice.leg.length - other.voice.leg.length,
    );
    const own = state === 'in-flight' && due <= Date.now() ? 'overdue' : state;
    const heir = wasWithdrawn(journey) ? this.#latestAfter(post) : undefined;
    const progress = unfinishedPlaces(journey, moving);
    return { post, journey, events, awaited, progress, state: heir ? this.of(heir).state : own };
  }

  /** The subject as it was sent, which may have been by another way through links; nothing if it never was. */
  known(subject: string): string | undefined {
    if (this.#ledger.get(`${BY_SUBJECT} LIMIT 1`, ...valuesOf(subject))) return subject;
    const real = realOf(resolve(subject));
    if (real === undefined) return undefined;
    const part = sep + basename(real);
    const candidates = this.#ledger.all<{ path: string }>(
      `SELECT DISTINCT substr(local_path, 1, instr(local_path || ?2, ?1 || ?2) + length(?1) - 1) AS path
       FROM posts WHERE instr(local_path || ?2, ?1 || ?2) LIMIT ${ALIASES_TRIED}`,
      part,
      sep,
    );
    return candidates.find(({ path }) => realOf(path) === real)?.path;
  }

  #latestAfter({ relPath, number }: Post): Post | undefined {
    const sql = `SELECT ${POST_COLUMNS} FROM posts WHERE rel_path = ? AND number > ? ORDER BY number DESC LIMIT 1`;
    return this.#ledger.get(sql, relPath, number);
  }

  /** Numbers rise with time, so halving finds the start with no index on the time. */
  #firstSince(since: number): number {
    let [low, high] = [0, this.lastNumber + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const row = this.#ledger.get<{ posted: number }>(
        'SELECT posted FROM posts WHERE number >= ? ORDER BY number LIMIT 1',
        middle,
      );
      if ((row?.posted ?? Infinity) < since) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function valuesOf(subject: string): string[] {
  const [local, named] = [resolve(subject), subject.replaceAll(/^\/+|\/+$/g, '')];
  return [subject, local, ...rangeBelow(local, sep), named, ...rangeBelow(named, '/')];
}

/** With the links in its folder resolved; the file itself may be gone. */
function realOf(path: string): string | undefined {
  try {
    return join(realpathSync.native(dirname(path)), basename(path));
  } catch {
    return undefined;
  }
}

/** The bounds of every path below a folder, for an index to use. */
function rangeBelow(folder: string, separator: string): [string, string] {
  const stem = folder.endsWith(separator) ? folder.slice(0, -1) : folder;
  return [stem + separator, stem + String.fromCharCode(separator.charCodeAt(0) + 1)];
}

export function eventJson({ time, voice: { node, user, route }, code, text }: Heard): object {
  return { time: new Date(time).toISOString(), node, user, code, message: text, route };
}

/** The form that `pitcher trace --json` prints. */
export function traceJson({ post, state, events, awaited, progress }: Trace): object {
  return {
    relPath: post.relPath,
    id: post.id,
    state,
    events: events.map(eventJson),
    path: post.localPath,
    posted: new Date(post.posted).toISOString(),
    progress,
    awaited: awaited.map(({ stop: { party }, lastSeen, presence }) => ({
      node: party?.node,
      user: party?.user,
      state: presence,
      lastSeen: lastSeen ?? 'source',
    })),
  };
}
