import { InFlight } from '../async/in-flight.ts';
import { asFailure, describe, type Failure } from '../errors.ts';
import { DutyRecords, type DutyRow, type NewDuty, type Schedule, type Stage } from '../ledger/duties.ts';
import type { Order } from '../ledger/paths.ts';
import type { Announcement } from '../message/announcement.ts';
import { fromV03, toV03 } from '../message/codec.ts';
import { idOf } from '../message/identity.ts';
import { codeOf, REPORT } from '../tracking/report.ts';
import type { FlowContext } from './context.ts';
import { orderOf } from './task.ts';

const WINDOW = 1000;
const FIRST_RETRY_MS = 400;
const LONGEST_RETRY_MS = 300_000;
// Another process may revive rows, and tells nobody.
const IDLE_POLL_MS = 1000;
const FRESH = { attempts: 0, failingSince: null, error: null } as const;

/** A transfer that is owed. */
export interface Duty {
  readonly path: string;
  readonly message: Announcement;
  readonly exchange: string;
}

export interface BacklogWork {
  run(duty: Duty): Promise<unknown>;
  /** Told of a duty that is given up or made needless. Its ledger writes join the same commit group. */
  ended(message: Announcement, code: number, text: string): void;
}

/** Durable duties, run when due and retried with backoff. Memory holds only a window of them. */
export class Backlog {
  readonly running = new InFlight();
  readonly records: DutyRecords;
  readonly #context: FlowContext;
  readonly #work: BacklogWork;
  readonly #loaded = new Set<number>();
  #timer: NodeJS.Timeout | undefined;
  #pollSoon = false;

  constructor(context: FlowContext, stage: Stage, work: BacklogWork) {
    this.records = new DutyRecords(context.ledger, context.id, stage);
    this.#context = context;
    this.#work = work;
    context.stopping.addEventListener('abort', () => clearTimeout(this.#timer));
    // A restart often follows a repair, so nothing sits out its backoff.
    context.ledger.commit(() => this.records.makeAllDue(Date.now())).then(this.#wake, () => {});
  }

  /** Resolves once the duty is durable. It replaces older ones on its path, but for those that `stays` picks. */
  add(duty: Duty, stays?: (older: Announcement) => boolean): Promise<void> {
    const row = rowOf(duty);
    if (this.records.upTo(duty.path, row).some(({ time }) => time < row.time))
      this.settle(duty.path, row, stays);
    return this.#store(() => this.records.insert(row, { ...FRESH, due: Date.now() }));
  }

  /** Takes over a transfer whose first try failed. */
  async adopt(duty: Duty, failure: Failure): Promise<void> {
    const schedule = this.#after(FRESH, failure);
    let added = false;
    if (schedule.due === null) this.#work.ended(duty.message, codeOf(failure), failure.message);
    await this.#store(() => (added = this.records.insert(rowOf(duty), schedule)));
    if (added) this.#tell(duty, schedule);
  }

  /** Drops, in the current commit group, the duties on a path that this operation makes needless. */
  settle(path: string, order: Order, stays?: (older: Announcement) => boolean): void {
    for (const { id, time, message, due } of this.records.upTo(path, order)) {
      // One of the same time is this very operation, or its copy from another server.
      const isCopy = time === order.time;
      if (isCopy && this.#loaded.has(id)) continue;
      const owed = fromV03(message);
      if (stays?.(owed)) continue;
      if (!isCopy && due !== null && owed.fileOp?.kind === 'rename') {
        // It still has its old path to see to.
        void this.#store(() => this.records.makeDue(id, Date.now()));
        continue;
      }
      if (isCopy) this.#work.ended(owed, REPORT.alreadyHeld, 'it came by another way');
      else this.#work.ended(owed, REPORT.superseded, 'superseded');
      void this.#context.ledger.commit(() => this.records.remove(id));
    }
  }

  #store(write: () => void): Promise<void> {
    const stored = this.#context.ledger.commit(write);
    stored.then(this.#wake, () => {});
    return stored;
  }

  readonly #wake = (): void => {
    if (this.#pollSoon) return;
    this.#pollSoon = true;
    setImmediate(this.#poll);
  };

  readonly #poll = (): void => {
    this.#pollSoon = false;
    clearTimeout(this.#timer);
    if (this.#context.stopping.aborted) return;
    const now = Date.now();
    let wait = IDLE_POLL_MS;
    // Refilling only when a good part is free keeps the queries few.
    const room = this.#loaded.size <= WINDOW * 0.75;
    for (const { id, due } of room ? this.records.earliest(WINDOW, now + wait) : []) {
      if (this.#loaded.has(id)) continue;
      if (due > now) wait = due - now;
      if (due > now || this.#loaded.size >= WINDOW) break;
      this.#loaded.add(id);
      this.running.track(this.#run(id));
    }
    this.#timer = setTimeout(this.#poll, wait);
  };

  async #run(id: number): Promise<void> {
    try {
      const row = this.records.get(id);
      if (row) await this.#attempt(id, row);
      this.#loaded.delete(id);
      this.#wake();
    } catch (error) {
      // It stays loaded, so that a ledger fault cannot spin; a restart takes it up again.
      if (!this.#context.stopping.aborted)
        this.#context.log.error(`cannot record a transfer: ${describe(error)}`);
    }
  }

  async #attempt(id: number, row: DutyRow): Promise<void> {
    const { ledger, stopping } = this.#context;
    const duty: Duty = { path: row.path, exchange: row.exchange, message: fromV03(row.message) };
    try {
      await this.#work.run(duty);
    } catch (error) {
      if (stopping.aborted) return;
      const failure = asFailure(error);
      const schedule = this.#after(row, failure);
      if (!this.records.get(id)) return;
      if (schedule.due === null) this.#work.ended(duty.message, codeOf(failure), failure.message);
      // What was superseded is not worth another try, even by hand.
      const isMoot = codeOf(failure) === REPORT.superseded;
      await ledger.commit(() => (isMoot ? this.records.remove(id) : this.records.reschedule(id, schedule)));
      // After a single pass no newer version follows, so there it is a failure.
      if (isMoot && this.#context.config.options.sleep >= 0)
        this.#context.activity.skipped(duty.message.relPath, failure.message);
      else this.#tell(duty, schedule);
      return;
    }
    await ledger.commit(() => this.records.remove(id));
  }

  #after(previous: Pick<Schedule, 'attempts' | 'failingSince'>, failure: Failure): Schedule {
    const now = Date.now();
    const failingSince = previous.failingSince ?? now;
    const { retry_ttl, retryCountMax } = this.#context.config.options;
    const deadline = retry_ttl > 0 ? failingSince + retry_ttl : Infinity;
    const backoff =
      Math.min(FIRST_RETRY_MS * 2 ** previous.attempts, LONGEST_RETRY_MS) * (1 + Math.random() / 4);
    const due = Math.max(Math.min(now + backoff, deadline), now + (failure.retryAfterMs ?? 0));
    const givenUp =
      failure.policy === 'refuse' || now >= deadline || previous.attempts >= (retryCountMax || Infinity);
    return {
      due: givenUp ? null : Math.ceil(due),
      attempts: previous.attempts + 1,
      failingSince,
      error: failure.message,
    };
  }

  #tell({ message: { relPath } }: Duty, { due, attempts, error }: Schedule): void {
    const { activity, log } = this.#context;
    if (due === null)
      activity.failed(
        relPath,
        attempts > 1 ? `abandoned after ${attempts} tries: ${error}` : `refused: ${error}`,
      );
    else if (attempts === 1) activity.deferred(relPath, error ?? '');
    else if (log.debugging) log.write('debug', `try ${attempts} failed for ${relPath}: ${error}`);
  }
}

export function rowOf({ path, message, exchange }: Duty): NewDuty {
  // Each URL gets a row, so a duplicate from another server is one more way to the file.
  return {
    path,
    exchange,
    key: `${idOf(message)} ${message.baseUrl} ${message.pubTime}`,
    message: toV03(message),
    ...orderOf(message),
  };
}
