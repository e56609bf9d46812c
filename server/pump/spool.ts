import { statfsSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { waitAtMost } from '../../src/core/async/waiting.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { asFailure, describe, Failure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Task } from '../../src/core/flow/task.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import type { Holding, Holdings } from './holdings.ts';
import { PIECE_SHELF } from './pieces.ts';
import type { Shelves } from './shelves.ts';

const SLICE = 500;
const SHARE_OF_DISK = 0.8;
// Freeing a little more than is needed spares each small file a round of its own.
const SLACK = 0.01;
const LINK_RESERVE = 32 * 2 ** 20;
const MOST_KEPT = 0.25;
// Pieces take whatever room comes free, so without this no small file would pass until the last had.
const KEPT_FROM_PIECES = 1 / 64;
const RECHECK_MS = 250;

/** Where something is to be stored. */
export interface Slot extends Pick<Holding, 'relPath' | 'shelf'> {
  readonly link: string | undefined;
}

/** Names the pump that sent a file; nothing if it comes from its source. */
export function linkOf({ message, exchange }: Task): string | undefined {
  return (message.route?.length ?? 0) > 1 ? exchange : undefined;
}

export interface SpoolListener {
  /** Told when something has to wait for room. */
  starved(): void;
  /** The registered flows that are there. */
  presentIds(): number[];
  /** Joins the commit group in which the file is forgotten. */
  removed(holding: Holding, why: string): void;
}

/** Keeps the pump's tree within `spoolMax` and `retain`. */
export class Spool {
  readonly limit: number;
  /** How many other pumps may send to this one. */
  links = 0;
  readonly #context: FlowContext;
  readonly #config: PumpConfig;
  readonly #holdings: Holdings;
  readonly #shelves: Shelves;
  readonly #listener: SpoolListener;
  readonly #writing = new Map<string, number>();
  readonly #inReserve = new Map<string, Slot>();
  readonly #removing = new Map<string, Promise<boolean>>();
  #changed: PromiseWithResolvers<void> | undefined;
  #reserved = 0;
  #freeing: Promise<boolean> | undefined;

  constructor(
    context: FlowContext,
    config: PumpConfig,
    holdings: Holdings,
    shelves: Shelves,
    listener: SpoolListener,
  ) {
    const { bavail, bsize } = statfsSync(config.directory);
    this.limit = config.spoolMax || Math.floor(SHARE_OF_DISK * (holdings.bytes + bavail * bsize));
    this.#context = context;
    this.#config = config;
    this.#holdings = holdings;
    this.#shelves = shelves;
    this.#listener = listener;
    holdings.onSpent = (pieces) => void this.#remove(pieces, 'all have taken it').catch(() => {});
  }

  /** Runs an operation on a path, which is not removed meanwhile. It calls `reserve` before it stores bytes. */
  async writing<Result>(
    slot: Slot,
    work: (reserve: (size: number) => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    const removal = this.#removing.get(slot.relPath);
    const releases = [this.take(slot.relPath, 0)];
    try {
      if (removal) await removal;
      return await work(async (size) => {
        if (size > this.limit)
          throw refusal(`its ${size} bytes are more than the pump's spoolMax`, REPORT.tooLarge);
        // A file that it replaces cannot be removed to make room, so that room is counted as its own.
        const replaced = this.#lack(size, size) > 0 ? this.#holdings.at(slot.relPath, slot.shelf)?.size : 0;
        releases.push(await this.claim(slot, Math.max(0, size - (replaced ?? 0)), size));
      });
    } finally {
      // The outcome joins the group that is open now, and the file counts as held from then on.
      void this.#context.ledger.commit(() => releases.forEach((release) => release()));
    }
  }

  /** Makes room and takes it, for all or part of a file of `size`. Fails with the policy `hold` if there is none. */
  async claim(slot: Slot, need: number, size = need): Promise<() => void> {
    const removal = this.#removing.get(slot.relPath);
    const unpin = this.take(slot.relPath, 0);
    try {
      if (removal) await removal;
      const lack = (): number => this.#lack(need, size, slot.shelf === PIECE_SHELF ? KEPT_FROM_PIECES : 0);
      while (lack() > 0) {
        if ((await this.#free(lack())) || lack() <= 0) continue;
        if (this.#usesReserve(slot, need)) break;
        this.#listener.starved();
        throw new Failure('hold', 'the spool is full of files that subscribers have yet to take');
      }
      return this.take(slot.relPath, need);
    } finally {
      unpin();
    }
  }

  /** Counts bytes as in use, and keeps a path from being removed, until the returned function is first called. */
  take(relPath: string, size: number): () => void {
    this.#writing.set(relPath, (this.#writing.get(relPath) ?? 0) + 1);
    this.#reserved += size;
    let isTaken = true;
    return () => {
      if (!isTaken) return;
      isTaken = false;
      this.#reserved -= size;
      const others = (this.#writing.get(relPath) ?? 1) - 1;
      if (others > 0) this.#writing.set(relPath, others);
      else this.#writing.delete(relPath);
      if (size > 0) this.#wake();
    };
  }

  /** Tries a claim again whenever room may have come, for at most that long. */
  async patiently<Result>(ms: number, signal: AbortSignal, claim: () => Promise<Result>): Promise<Result> {
    for (const deadline = performance.now() + ms; ;) {
      signal.throwIfAborted();
      const { promise: changed } = (this.#changed ??= Promise.withResolvers());
      try {
        return await claim();
      } catch (error) {
        if (asFailure(error).policy !== 'hold' || performance.now() > deadline) throw error;
        await waitAtMost(RECHECK_MS, changed);
      }
    }
  }

  /** Removes what is past `retain`, or past the limit. Call it regularly. */
  async sweep(now = Date.now()): Promise<void> {
    const { retain } = this.#config;
    const { stopping } = this.#context;
    while (retain > 0 && !stopping.aborted) {
      if (!(await this.#remove(this.#holdings.arrivedBefore(now - retain, SLICE), 'it is older than retain')))
        break;
    }
    while (this.#holdings.bytes > this.limit && !stopping.aborted)
      if (!(await this.#free(this.#holdings.bytes + this.#reserved - this.limit))) break;
  }

  /** How many bytes must go before these fit, beside the room for links and a further `share` of the spool. */
  #lack(need: number, size: number, share = 0): number {
    const forLinks = Math.min(this.links * LINK_RESERVE, MOST_KEPT * this.limit);
    const kept = Math.min(forLinks + share * this.limit, this.limit - size);
    return this.#holdings.bytes + this.#reserved + need + kept - this.limit;
  }

  /** Each other pump may have one thing in the kept room, so that two full pumps still move each other's files. */
  #usesReserve(slot: Slot, need: number): boolean {
    if (slot.link === undefined || this.#holdings.bytes + this.#reserved + need > this.limit) return false;
    const last = this.#inReserve.get(slot.link);
    const isOther = last && last.relPath !== slot.relPath;
    if (isOther && (this.#writing.has(last.relPath) || this.#holdings.at(last.relPath, last.shelf)))
      return false;
    this.#inReserve.set(slot.link, slot);
    return true;
  }

  #free(lack: number): Promise<boolean> {
    return (this.#freeing ??= this.evict(lack, this.limit).finally(() => (this.#freeing = undefined)));
  }

  #wake(): void {
    this.#changed?.resolve();
    this.#changed = undefined;
  }

  /** One round, over all files or one sender's: first what is owed to nobody, then what only absent flows await. */
  async evict(lack: number, limit: number, sender?: string): Promise<boolean> {
    const why = sender === undefined ? 'the pump needed its room' : "its sender's quota needed its room";
    const awaitedByNone = (parties?: number[]): Holding[] =>
      this.#holdings.awaitedByNone(parties, SLICE, sender);
    return (
      (await this.#remove(this.#upTo(awaitedByNone(), lack + SLACK * limit), why)) ||
      this.#remove(this.#upTo(awaitedByNone(this.#listener.presentIds()), lack), why)
    );
  }

  #upTo(holdings: readonly Holding[], bytes: number): Holding[] {
    let total = 0;
    return holdings.filter(
      ({ relPath, size }) => !this.#writing.has(relPath) && (total += size) - size < bytes,
    );
  }

  /** Resolves with whether any was removed. */
  async #remove(holdings: readonly Holding[], why: string): Promise<boolean> {
    const free = holdings.filter(
      ({ relPath }) => !this.#writing.has(relPath) && !this.#removing.has(relPath),
    );
    const removals = free.map((holding) => {
      const removal = this.discard(holding, why).finally(() => this.#removing.delete(holding.relPath));
      this.#removing.set(holding.relPath, removal);
      return removal;
    });
    const removed = await Promise.all(removals);
    const oneOfEachFolder = new Map(free.map((holding) => [dirname(this.#shelves.pathOf(holding)), holding]));
    for (const { shelf, relPath } of oneOfEachFolder.values())
      await this.#removeIfEmpty(shelf, dirname(relPath));
    return removed.includes(true);
  }

  /** Removes one file now, whoever is owed it. */
  async discard(holding: Holding, why: string): Promise<boolean> {
    try {
      await rm(this.#shelves.pathOf(holding), { force: true });
    } catch (error) {
      // It is no longer counted, so that one such file cannot stop the rest from going.
      this.#context.log.warn(`cannot remove ${holding.relPath} from the spool: ${describe(error)}`);
    }
    this.#listener.removed(holding, why);
    await this.#holdings.remove(holding.relPath, holding.shelf);
    this.#wake();
    return true;
  }

  async #removeIfEmpty(shelf: string, folder: string): Promise<void> {
    for (let part = folder; part !== '.'; part = dirname(part)) {
      if ([...this.#writing.keys()].some((relPath) => relPath.startsWith(`${part}/`))) return;
      if (
        !(await rmdir(this.#shelves.pathOf({ shelf, relPath: part })).then(
          () => true,
          () => false,
        ))
      )
        return;
    }
  }
}
