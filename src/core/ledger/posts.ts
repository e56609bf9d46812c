import { type Heard, type HeardVoice, journeyOf, stateOf, type TraceState } from '../tracking/journey.ts';
import { REPORT, type ReportBatch } from '../tracking/report.ts';
import type { Ledger } from './ledger.ts';

const DEFAULT_DEADMAN_MS = 600_000;
export const VOICE_USE_SAVED_MS = 3_600_000;

/** One file that a source here has sent to a pump. */
export interface NewPost {
  readonly flow: number;
  readonly id: string;
  readonly relPath: string;
  readonly localPath: string;
  /** Its `--id`, which a re-post repeats so that no job runs twice. */
  readonly key: string | null;
  /** Its `ScopeMembers` as JSON, which a re-post repeats too. */
  readonly scope: string | null;
  /** 0 leaves it to the first pump. */
  readonly deadman: number;
}

export interface Post extends NewPost {
  readonly number: number;
  readonly posted: number;
  /** Null while reports have come that it does not yet reflect. */
  readonly state: Exclude<TraceState, 'overdue'> | null;
  /** When it becomes overdue. */
  readonly due: number;
}

// A job can be run again, and then the latest word counts.
const HEAR = `INSERT INTO events VALUES (?, ?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET time = excluded.time, text = excluded.text
  WHERE code IN (${REPORT.jobStarted}, ${REPORT.jobFailed}) AND excluded.time > time AND excluded.text != text`;

export const POST_COLUMNS =
  'number, flow, id, rel_path AS relPath, local_path AS localPath, key, scope, deadman, posted, state, due';

interface EventRow {
  readonly voice: number;
  readonly code: number;
  readonly time: number;
  readonly text: string;
}

/** What sources here have sent, and what has been heard of it. Writes are within the caller's commit. */
export class PostRecords {
  readonly #ledger: Ledger;
  readonly #voices = new Map<number, HeardVoice>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  add({ flow, id, relPath, localPath, key, scope, deadman }: NewPost): void {
    const now = Date.now();
    const sql = "INSERT INTO posts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 'in-flight', ?)";
    this.#ledger.run(
      sql,
      flow,
      id,
      relPath,
      localPath,
      key,
      scope,
      deadman,
      now,
      now + (deadman || DEFAULT_DEADMAN_MS),
    );
  }

  /** Reports may come twice, and of files that are not ours; neither leaves a trace. */
  hear({ events, leg, route, node, user, owed, deadman }: Omit<ReportBatch, 'origin' | 'back'>): void {
    const voice = this.#numberOf({ leg, route, node, user, owed, deadman });
    for (const [id, relPath, code, time, text] of events) {
      if (id === '') {
        const sql = 'INSERT OR IGNORE INTO presence VALUES (?, ?, ?, ?, ?)';
        this.#ledger.run(sql, JSON.stringify(leg), time, code, voice, text);
        continue;
      }
      const post = this.#find(id, relPath);
      if (post === undefined) continue;
      if (code === REPORT.progress)
        this.#ledger.run('REPLACE INTO progress VALUES (?, ?, ?, ?)', post, voice, time, text);
      else this.#ledger.run(HEAR, post, voice, code, time, text);
      this.#ledger.run('UPDATE posts SET state = NULL WHERE number = ? AND state NOT NULL', post);
    }
  }

  eventsOf(post: number): Heard[] {
    const sql = 'SELECT voice, code, time, text FROM events WHERE post = ? ORDER BY time, voice';
    return this.#ledger.all<EventRow>(sql, post).map((row) => this.#heard(row));
  }

  /** The latest word from each place on how far a large file has come. */
  progressOf(post: number): Heard[] {
    const sql = `SELECT voice, ${REPORT.progress} AS code, time, text FROM progress WHERE post = ? ORDER BY voice`;
    return this.#ledger.all<EventRow>(sql, post).map((row) => this.#heard(row));
  }

  /** The starts, stops and drops of the flow at the end of `leg`, or of every flow, oldest first. */
  presence(leg: readonly string[] | undefined, from: number, to: number): Heard[] {
    const sql = `SELECT voice, code, time, text FROM presence WHERE ${leg ? 'leg = ? AND' : ''} time BETWEEN ? AND ? ORDER BY time`;
    return this.#ledger
      .all<EventRow>(sql, ...(leg ? [JSON.stringify(leg)] : []), from, to)
      .map((row) => this.#heard(row));
  }

  /** Works out the state of up to `limit` posts that have had news, and returns how many it did. */
  refresh(limit: number): number {
    const sql = `SELECT ${POST_COLUMNS} FROM posts WHERE state IS NOT 'delivered' AND state IS NULL LIMIT ?`;
    const posts = this.#ledger.all<Post>(sql, limit);
    for (const post of posts) {
      const { state, due } = assess(post, this.eventsOf(post.number), this.progressOf(post.number));
      this.#ledger.run('UPDATE posts SET state = ?, due = ? WHERE number = ?', state, due, post.number);
    }
    return posts.length;
  }

  /** One `--id` key may cover many files; otherwise the id is enough, even if a pump changed the path. */
  #find(id: string, relPath: string): number | undefined {
    const exact = 'SELECT number FROM posts WHERE id = ? AND rel_path = ? ORDER BY number DESC LIMIT 1';
    const only =
      'SELECT max(number) AS number FROM (SELECT number FROM posts WHERE id = ? LIMIT 2) HAVING count(*) = 1';
    return (
      this.#ledger.get<{ number: number }>(exact, id, relPath) ??
      this.#ledger.get<{ number: number }>(only, id)
    )?.number;
  }

  #numberOf(voice: HeardVoice): number {
    const json = JSON.stringify(voice);
    const now = Date.now();
    const known = this.#ledger.get<{ id: number; used: number }>(
      'SELECT id, used FROM voices WHERE voice = ?',
      json,
    );
    if (!known)
      return Number(this.#ledger.run('INSERT INTO voices VALUES (NULL, ?, ?)', json, now).lastInsertRowid);
    if (now - known.used > VOICE_USE_SAVED_MS)
      this.#ledger.run('UPDATE voices SET used = ? WHERE id = ?', now, known.id);
    return known.id;
  }

  #heard({ voice: id, code, time, text }: EventRow): Heard {
    let voice = this.#voices.get(id);
    if (!voice) {
      const row = this.#ledger.get<{ voice: string }>('SELECT voice FROM voices WHERE id = ?', id);
      // A clock that was set back can leave an event to outlive its voice.
      voice = row ? (JSON.parse(row.voice) as HeardVoice) : { leg: ['?'], route: [], node: '?', user: '?' };
      this.#voices.set(id, voice);
    }
    return { voice, code, time, text };
  }
}

/** A post's state, and when it becomes overdue if there is no more progress. */
export function assess(
  post: Post,
  events: readonly Heard[],
  moving: readonly Heard[] = [],
): { state: Exclude<TraceState, 'overdue'>; due: number } {
  const pumpsOwn = events.find(({ voice }) => voice.leg.length === 0 && voice.deadman)?.voice.deadman;
  // Other hosts' clocks may be wrong, so progress is kept between the post and now.
  const latest = events.findLast(({ code }) => code !== REPORT.pulled)?.time ?? 0;
  const progress = Math.max(
    post.posted,
    Math.min(Math.max(latest, ...moving.map(({ time }) => time)), Date.now()),
  );
  return {
    state: stateOf(journeyOf(events)),
    due: Math.round(progress + (post.deadman || pumpsOwn || DEFAULT_DEADMAN_MS)),
  };
}
