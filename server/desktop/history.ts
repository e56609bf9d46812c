import type { Input } from '../../src/contract/requests.ts';
import type { FileRow, HistoryPage } from '../../src/contract/views.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { type Post, POST_COLUMNS } from '../../src/core/ledger/posts.ts';
import { Traces } from '../../src/core/tracking/trace.ts';

// Browsers cap the height of a list.
const LISTED_MAX = 500_000;
const ARRIVAL_COLUMNS =
  "number, 'received' AS state, rel_path AS relPath, local_path AS localPath, time, size, sender";
const UNDELIVERED = `number IN (SELECT number FROM posts WHERE state IS NOT 'delivered'
    AND (state = 'failed' OR (state = 'in-flight' AND due <= unixepoch('subsec') * 1000)))
  AND NOT EXISTS (SELECT 1 FROM posts AS later WHERE later.rel_path = posts.rel_path AND later.number > posts.number)`;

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
          ? this.rowOf(row)
          : { ...row, size: row.size ?? undefined, sender: row.sender ?? undefined },
      ),
    };
  }

  post(number: number): Post {
    const post = this.#ledger.get<Post>(`SELECT ${POST_COLUMNS} FROM posts WHERE number = ?`, number);
    if (!post) throw new Error('that file is no longer in the history');
    return post;
  }

  rowOf(post: Post): FileRow {
    const { number, relPath, localPath, posted: time, due } = post;
    const stored = post.state === 'in-flight' && due <= Date.now() ? 'overdue' : post.state;
    const state = stored ?? this.traces.of(post).state;
    return { number, state, relPath, time, localPath: this.#isStaged(localPath) ? '' : localPath };
  }

  /** Failed or overdue, and neither sent again nor dismissed since. Newest first. */
  troubled(limit = -1): (Post & { total: number })[] {
    const sql = `SELECT ${POST_COLUMNS}, count(*) OVER () AS total FROM posts WHERE ${UNDELIVERED} AND number > ? ORDER BY number DESC LIMIT ?`;
    return this.#ledger.all(sql, this.#dismissed.read() ?? 0, limit);
  }

  async dismissTroubled(): Promise<void> {
    const [newest] = this.troubled(1);
    if (newest) await this.#dismissed.save(newest.number);
  }

  #end(table: string, which: 'min' | 'max'): number {
    return this.#ledger.get<{ end: number | null }>(`SELECT ${which}(number) AS end FROM ${table}`)?.end ?? 0;
  }
}
