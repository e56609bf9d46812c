import { statfsSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe, Failure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import type { Holding, Holdings } from './holdings.ts';
import type { Shelves } from './shelves.ts';

const SLICE = 500;
const SHARE_OF_DISK = 0.8;
// Freeing a little more than is needed spares each small file a round of its own.
const SLACK = 0.01;

export interface SpoolListener {
  /** The registered flows that are there. */
  presentIds(): number[];
  /** Joins the commit group in which the file is forgotten. */
  removed(holding: Holding, why: string): void;
}

/** Keeps the pump's tree within `spoolMax` and `retain`. */
export class Spool {
  readonly limit: number;
  readonly #context: FlowContext;
  readonly #config: PumpConfig;
  readonly #holdings: Holdings;
  readonly #shelves: Shelves;
  readonly #listener: SpoolListener;
  readonly #writing = new Set<string>();
  readonly #removing = new Map<string, Promise<boolean>>();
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
  }

  /** Runs an operation on a path, which is not removed meanwhile. It calls `reserve` before it stores bytes. */
  async writing<Result>(
    relPath: string,
    shelf: string,
    work: (reserve: (size: number) => Promise<void>) => Promise<Result>,
  ): Promise<Result> {
    const removal = this.#removing.get(relPath);
    this.#writing.add(relPath);
    let reserved = 0;
    try {
      if (removal) await removal;
      return await work(async (size) => {
        reserved += await this.#reserve(relPath, shelf, size);
      });
    } finally {
      // The outcome joins the group that is open now, and the file counts as held from then on.
      void this.#context.ledger.commit(() => {
        this.#writing.delete(relPath);
        this.#reserved -= reserved;
        reserved = 0;
      });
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
    while (this.#holdings.bytes > this.limit && !stopping.aborted) if (!(await this.#free(0))) break;
  }

  async #reserve(relPath: string, shelf: string, size: number): Promise<number> {
    if (size > this.limit)
      throw refusal(`its ${size} bytes are more than the pump's spoolMax`, REPORT.tooLarge);
    const fits = (need: number): boolean => this.#holdings.bytes + this.#reserved + need <= this.limit;
    // A file that it replaces cannot be removed to make room, so that room is counted as its own.
    const need = fits(size) ? size : Math.max(0, size - (this.#holdings.at(relPath, shelf)?.size ?? 0));
    while (!fits(need)) {
      if (!(await this.#free(need)) && !fits(need)) {
        throw new Failure('hold', 'the spool is full of files that subscribers have yet to take');
      }
    }
    this.#reserved += need;
    return need;
  }

  #free(need: number): Promise<boolean> {
    const lack = this.#holdings.bytes + this.#reserved + need - this.limit;
    return (this.#freeing ??= this.evict(lack, this.limit).finally(() => (this.#freeing = undefined)));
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
    return true;
  }

  async #removeIfEmpty(shelf: string, folder: string): Promise<void> {
    for (let part = folder; part !== '.'; part = dirname(part)) {
      if ([...this.#writing].some((relPath) => relPath.startsWith(`${part}/`))) return;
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
