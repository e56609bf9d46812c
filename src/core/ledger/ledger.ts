import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync, type SQLInputValue, type StatementSync } from 'node:sqlite';
import { describe, refusal } from '../errors.ts';
import { MIGRATIONS } from './schema.ts';
import { isBusy, isPassing } from './sqlite-errors.ts';

const BUSY_WAIT_MS = 10_000;
const RETRY_MS = 500;
const BUSY_GROUP = 16;
const MAX_GAP_MS = 50;

interface Group extends PromiseWithResolvers<void> {
  readonly writes: (() => void)[];
}

/** The node's database. Several processes may have it open. */
export class Ledger {
  /** Why commits are waiting, as on a full disk. */
  trouble: string | undefined;
  readonly #db: DatabaseSync;
  readonly #statements = new Map<string, StatementSync>();
  #group: Group | undefined;
  #notBefore = 0;
  #patient = true;

  constructor(stateDir: string, migrations: readonly string[] = MIGRATIONS) {
    const file = join(stateDir, 'ledger.db');
    try {
      mkdirSync(stateDir, { recursive: true, mode: 0o700 });
      // It holds the pump's key, and SQLite gives its side files the same mode.
      if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
      this.#db = new DatabaseSync(file, { timeout: BUSY_WAIT_MS });
      this.#configure();
      this.#migrate(migrations);
    } catch (error) {
      throw refusal(`cannot open the ledger ${file}: ${describe(error)}`);
    }
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#prepare(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#prepare(sql).all(...values) as Row[];
  }

  run(sql: string, ...values: SQLInputValue[]): ReturnType<StatementSync['run']> {
    return this.#prepare(sql).run(...values);
  }

  /** Commits at once, by itself. For rare writes; the pipeline uses `commit`. */
  transaction<Result>(write: () => Result): Result {
    this.run('BEGIN IMMEDIATE');
    try {
      const result = write();
      this.run('COMMIT');
      return result;
    } catch (error) {
      if (this.#db.isTransaction) this.run('ROLLBACK');
      throw error;
    }
  }

  /**
   * Resolves once `write` is durable. Writes queued with no `await` between them are atomic together.
   * While the disk is full the group waits and runs again, so `write` must be safe to repeat.
   */
  commit(write: () => void): Promise<void> {
    if (!this.#group) {
      this.#group = { writes: [], ...Promise.withResolvers<void>() };
      // Some writers rely on another's wait for the same group.
      this.#group.promise.catch(() => {});
      const wait = this.#notBefore - performance.now();
      if (wait > 0) setTimeout(this.#flush, wait);
      else setImmediate(this.#flush);
    }
    this.#group.writes.push(write);
    return this.#group.promise;
  }

  /** Makes commits fail rather than wait for room, so that a node can stop on a full disk. */
  stopWaiting(): void {
    this.#patient = false;
  }

  close(): void {
    this.stopWaiting();
    this.#flush();
    this.#db.close();
  }

  readonly #flush = (): void => {
    const group = this.#group;
    if (!group) return;
    const started = performance.now();
    try {
      this.transaction(() => {
        for (const write of group.writes) write();
      });
      this.trouble = undefined;
      group.resolve();
    } catch (error) {
      if (this.#patient && isPassing(error)) {
        this.trouble = `cannot write the ledger: ${describe(error)}`;
        setTimeout(this.#flush, RETRY_MS);
        return;
      }
      group.reject(error);
    }
    this.#group = undefined;
    // Under load, commits take at most half of the time, so that a slow disk makes groups larger.
    const now = performance.now();
    this.#notBefore = group.writes.length < BUSY_GROUP ? 0 : now + Math.min(now - started, MAX_GAP_MS);
  };

  #prepare(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#db.prepare(sql)));
    return statement;
  }

  #configure(): void {
    // The busy timeout does not cover two processes that switch a new file to WAL together.
    for (const deadline = Date.now() + BUSY_WAIT_MS; ;) {
      try {
        this.#db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
        return;
      } catch (error) {
        if (!isBusy(error) || Date.now() > deadline) throw error;
      }
    }
  }

  #migrate(migrations: readonly string[]): void {
    const version = (): number =>
      this.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
    if (version() === migrations.length) return;
    this.transaction(() => {
      if (version() > migrations.length) {
        throw new Error(
          `a newer Pitcher wrote it (format ${version()}; this one reads up to ${migrations.length})`,
        );
      }
      for (const step of migrations.slice(version())) this.#db.exec(step);
      this.#db.exec(`PRAGMA user_version = ${migrations.length}`);
    });
  }
}
