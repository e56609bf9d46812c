import { existsSync } from 'node:fs';
import { InFlight } from '../../async/in-flight.ts';
import { pause } from '../../async/waiting.ts';
import { describe, type Failure, refusal, systemCode } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { WatchedRecords } from '../../ledger/watched.ts';
import type { Source } from '../source.ts';
import { Changes } from './changes.ts';
import { FolderEvents } from './events.ts';
import { WatchedRoot } from './root.ts';
import { type Found, Scanner } from './scan.ts';
import { Settling } from './settling.ts';
import { takeStock } from './stock.ts';
import { View } from './view.ts';

const TICK_MS = 500;
const POLL_MS = 1000;
// Shares raise no events for what other hosts write, so even a healthy watch scans now and then.
const RESCAN_MS = 10_000;
const WAITING_MAX = 100_000;

/** Watches one folder. Events make it quick; scans make it right when events fail. */
export class FolderWatch {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready: Promise<void>;
  readonly #context: FlowContext;
  readonly #path: string;
  readonly #records: WatchedRecords;
  readonly #root: WatchedRoot;
  readonly #view: View;
  readonly #scanner: Scanner;
  readonly #settling: Settling;
  readonly #stop = new AbortController();
  readonly #scans = new InFlight();
  readonly #first = Promise.withResolvers<Failure | undefined>();
  readonly #ready = Promise.withResolvers<void>();
  readonly #startedAt = Date.now();
  #events: FolderEvents | undefined;
  /** The root that the events are attached to. Clearing it makes them start afresh. */
  #attachedTo: string | undefined;
  #polling: boolean;
  #nextScan = 0;
  #stockTaken = false;

  constructor(context: FlowContext, source: Source, path: string, announced: () => void) {
    const { config, ledger, id } = context;
    this.#context = context;
    this.#path = path;
    this.#polling = config.options.force_polling;
    this.#records = new WatchedRecords(ledger, id);
    this.#root = new WatchedRoot(context, path, this.#records);
    this.#view = new View(context);
    this.#scanner = new Scanner(context, this.#records, this.#view, path);
    const changes = new Changes(context, source, {
      root: path,
      records: this.#records,
      onceHeld: (known) => this.#root.onceHeld(known),
      linkFound: () => (this.#nextScan = 0),
      announced,
    });
    this.#settling = new Settling(this.#view, config.options.fileAgeMin, changes);
    this.firstAttempt = this.#first.promise;
    this.ready = this.#ready.promise;
    this.#scans.track(this.#run());
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    this.#settling.stop();
    await this.#events?.close();
    await this.#scans.atMost(0);
  }

  async #run(): Promise<void> {
    const { conditions } = this.#context;
    for (const { signal } = this.#stop; !signal.aborted; await pause(TICK_MS, signal)) {
      try {
        await this.#tick();
        conditions.clear(this.#path);
      } catch (error) {
        if (signal.aborted) return;
        conditions.set(this.#path, 'offline', describe(error));
        // A folder that was never there is more likely a typing mistake than an absent share.
        this.#first.resolve(
          this.#root.wasEverSeen ? undefined : refusal(`cannot watch ${this.#path}: ${describe(error)}`),
        );
        this.#attachedTo = undefined;
      }
    }
  }

  async #tick(): Promise<void> {
    const identity = await this.#root.identity();
    if (identity === undefined) throw new Error('there is no such folder');
    await this.#root.recognise(identity);
    for (const folder of this.#scanner.unreadable) {
      await this.#scan(folder);
      if (!this.#scanner.unreadable.has(folder)) this.#attachedTo = undefined;
    }
    if (identity !== this.#attachedTo) {
      this.#attachedTo = identity;
      this.#nextScan = 0;
      await this.#attach();
    }
    if (performance.now() < this.#nextScan || this.#stop.signal.aborted) return;
    if (!this.#stockTaken) await this.#begin();
    // Whatever asks for a scan during this one gets another.
    this.#nextScan = Infinity;
    const started = performance.now();
    await this.#scan(this.#path);
    const took = performance.now() - started;
    const { sleep } = this.#context.config.options;
    const rest = this.#polling
      ? Math.max(sleep > 0 ? sleep : POLL_MS, 4 * took)
      : Math.max(RESCAN_MS, 50 * took);
    this.#nextScan = Math.min(this.#nextScan, performance.now() + rest);
  }

  async #begin(): Promise<void> {
    await takeStock(this.#context, {
      root: this.#path,
      records: this.#records,
      scanner: this.#scanner,
      startedAt: this.#startedAt,
      isChanging: (path) => this.#settling.has(path),
    });
    this.#stockTaken = true;
    this.#first.resolve(undefined);
    this.#ready.resolve();
  }

  async #attach(): Promise<void> {
    const { config, log } = this.#context;
    await this.#events?.close();
    if (config.options.force_polling || this.#stop.signal.aborted) return;
    this.#events = new FolderEvents(this.#path, config.options.recursive, {
      changed: (path, named, before) => {
        if (this.#view.skips(path, this.#path)) return;
        // Only a scan can tell a name that is not UTF-8 from a file that has gone.
        if (path.includes('\uFFFD')) this.#nextScan = 0;
        const renamed = before !== undefined && this.#view.isTemporary(before) && !existsSync(before);
        this.#settling.changed(path, renamed ? 'renamed' : named ? 'named' : undefined);
      },
      folderAdded: (path) => {
        if (!this.#view.skips(path, this.#path)) this.#scans.track(this.#scanNewFolder(path));
      },
      flooded: () => {
        this.#settling.distrustArrivals();
        this.#attachedTo = undefined;
      },
      failed: (error) => {
        // The scan names an unreadable folder, and keeps trying it.
        if (['EACCES', 'EPERM', 'ENOENT'].includes(systemCode(error) ?? '')) return void (this.#nextScan = 0);
        if (!this.#polling)
          log.warn(`scanning ${this.#path} regularly, since events fail: ${describe(error)}`);
        [this.#polling, this.#nextScan] = [true, Math.min(this.#nextScan, performance.now() + POLL_MS)];
      },
    });
    await this.#events.ready;
  }

  async #scan(folder: string, arrivedWhole: (found: Found) => boolean = () => false): Promise<void> {
    const { signal } = this.#stop;
    for await (const slice of this.#scanner.differences(folder)) {
      while (this.#settling.size > WAITING_MAX && !signal.aborted) await pause(TICK_MS, signal);
      if (signal.aborted) return;
      for (const found of slice) this.#settling.found(found.path, found.entry, arrivedWhole(found));
    }
  }

  /** Files that got there before the folder was watched raised no events. */
  async #scanNewFolder(path: string): Promise<void> {
    try {
      const folder = await this.#context.disk.inspect(path);
      const movedAt = folder && folder.ctime > folder.mtime ? folder.ctime : 0;
      await this.#scan(
        path,
        ({ entry }) => entry !== undefined && (entry.ctime > entry.mtime || entry.ctime <= movedAt),
      );
    } catch {
      this.#nextScan = 0;
    }
  }
}
