import type { Input } from '../../src/contract/requests.ts';
import type { FileRow, HistoryPage, Journey } from '../../src/contract/views.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { type Post, POST_COLUMNS } from '../../src/core/ledger/posts.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import { Traces } from '../../src/core/tracking/trace.ts';
import { reachOf, stopOf } from './journeys.ts';

// Browsers cap the height of a list.
const LISTED_MAX = 500_000;
const REST_FACTOR = 100;
const ARRIVAL_COLUMNS =
  "number, 'received' AS state, rel_path AS relPath, local_path AS localPath, time, size, sender";
/** Conditions on a row of `posts`: it has not been sent again, and it changed before it had left. */
export const LATEST =
  'NOT EXISTS (SELECT 1 FROM posts AS later WHERE later.rel_path = posts.rel_path AND later.number > posts.number)';
export const WITHDRAWN = `(SELECT group_concat(code) FROM events WHERE post = number) IS '${REPORT.superseded}'`;
const UNDELIVERED = `${LATEST} AND number IN (SELECT number FROM posts WHERE state IS NOT 'delivered' AND state = 'failed'
  UNION ALL SELECT number FROM posts WHERE state IS NOT 'delivered' AND state = 'in-flight' AND due <= unixepoch('subsec') * 1000)`;

/** SQLite's LIKE knows the case of ASCII letters only, so each letter becomes a set. */
function globOf(text: string): string {
  const sets = text.replaceAll(
    /[\p{L}*?[]/gu,
    (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`,
  );
  return `*${sets}*`;
}

/** The files that were sent and received here, newest first. */
export class History {
  readonly traces: Traces;
  readonly #ledger: Ledger;
  readonly #isStaged: (path: string) => boolean;
  readonly #dismissed: Note<number>;
  #troubled: { posts: (Post & { total: number })[]; freshUntil: number } | undefined;

  constructor(ledger: Ledger, isStaged: (path: string) => boolean) {
    this.traces = new Traces(ledger);
    this.#ledger = ledger;
    this.#isStaged = isStaged;
    this.#dismissed = new Note(ledger, NODE, 'undelivered dismissed');
  }

  page({ list, search, upTo: pinned, offset, limit }: Input<'history'>): HistoryPage {
    const ledger = this.#ledger;
    const [table, columns] = list === 'received' ? ['arrivals', ARRIVAL_COLUMNS] : ['posts', POST_COLUMNS];
    const upTo = pinned ?? this.#end(table, 'max');
    const isWhole = search === '' && list !== 'undelivered';
    // macOS writes an accent apart from its letter.
    const globs = search === '' ? [] : ['NFC', 'NFD'].map((form) => globOf(search.normalize(form)));
    const named = globs[0] === globs[1] ? globs.slice(1) : globs;
    const conditions = [
      'number <= ?',
      named.map(() => 'rel_path GLOB ?').join(' OR '),
      list === 'undelivered' && UNDELIVERED,
    ];
    const from = `FROM ${table} WHERE (${conditions.filter(Boolean).join(') AND (')})`;
    // Only the oldest rows are ever removed, so a whole list is counted and entered by number.
    const total = isWhole
      ? upTo && upTo - this.#end(table, 'min') + 1
      : (ledger.get<{ total: number }>(`SELECT count(*) AS total ${from}`, upTo, ...named)?.total ?? 0);
    const values = isWhole ? [upTo - offset, limit, 0] : [upTo, ...named, limit, offset];
    const rows = ledger.all<Post | FileRow>(
      `SELECT ${columns} ${from} ORDER BY number DESC LIMIT ? OFFSET ?`,
      ...values,
    );
    return {
      total: Math.min(total, LISTED_MAX),
      upTo,
      rows: rows.map((row) =>
        'posted' in row
          ? this.journeyOf(row).file
          : { ...row, size: row.size ?? undefined, sender: row.sender ?? undefined },
      ),
    };
  }

  post(number: number): Post {
    const post = this.#ledger.get<Post>(`SELECT ${POST_COLUMNS} FROM posts WHERE number = ?`, number);
    if (!post) throw new Error('that file is no longer in the history');
    return post;
  }

  journeyOf(post: Post): Journey {
    const { number, relPath, localPath, posted: time } = post;
    const trace = this.traces.of(post);
    const first = stopOf(trace);
    const shownPath = this.#isStaged(localPath) ? '' : localPath;
    return {
      first,
      file: { number, state: trace.state, relPath, time, localPath: shownPath, reach: reachOf(first) },
    };
  }

  /** Failed or overdue, and neither sent again nor dismissed since. Newest first. An edited file is about to go anew. */
  troubled(limit = -1): (Post & { total: number })[] {
    const sql = `SELECT ${POST_COLUMNS}, count(*) OVER () AS total FROM posts WHERE ${UNDELIVERED} AND NOT ${WITHDRAWN} AND number > ? ORDER BY number DESC LIMIT ?`;
    return this.#ledger.all(sql, this.#dismissed.read() ?? 0, limit);
  }

  /** With very many in trouble this is slow to find, and so is found seldom, until `forget`. */
  firstTroubled(limit: number): (Post & { total: number })[] {
    const started = performance.now();
    if (this.#troubled && started < this.#troubled.freshUntil) return this.#troubled.posts;
    const posts = this.troubled(limit);
    this.#troubled = { posts, freshUntil: started + REST_FACTOR * (performance.now() - started) };
    return posts;
  }

  forget(): void {
    this.#troubled = undefined;
  }

  async dismissTroubled(): Promise<void> {
    const [newest] = this.troubled(1);
    if (newest) await this.#dismissed.save(newest.number);
  }

  #end(table: string, which: 'min' | 'max'): number {
    return this.#ledger.get<{ end: number | null }>(`SELECT ${which}(number) AS end FROM ${table}`)?.end ?? 0;
  }
}
