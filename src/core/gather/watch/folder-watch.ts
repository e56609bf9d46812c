import { dirname, relative, sep } from 'node:path';
import { InFlight } from '../../async/in-flight.ts';
import { pause } from '../../async/waiting.ts';
import { isWithin } from '../../disk/confinement.ts';
import { describe, type Failure, refusal, systemCode } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { Note } from '../../ledger/flows.ts';
import { WatchedRecords } from '../../ledger/watched.ts';
import type { Source } from '../source.ts';
import { isTemporaryName } from '../temporary-names.ts';
import { Changes } from './changes.ts';
import { FolderEvents } from './events.ts';
import { WatchedRoot } from './root.ts';
import { type Found, Scanner } from './scan.ts';
import { Settling } from './settling.ts';

const TICK_MS = 500;
const POLL_MS = 1000;
// Shares raise no events for what other hosts write, so even a healthy watch scans now and then.
const RESCAN_MS = 10_000;
const WAITING_MAX = 100_000;
const NAMES_TOLD_MAX = 20;

/** Watches one folder. Events make it quick; scans make it right when events fail. */
export class FolderWatch {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready: Promise<void>;
  readonly #context: FlowContext;
  readonly #path: string;
  readonly #records: WatchedRecords;
  readonly #root: WatchedRoot;
  readonly #scanner: Scanner;
  readonly #settling: Settling;
  readonly #stop = new AbortController();
  readonly #scans = new InFlight();
  readonly #told = new Set<string>();
  readonly #first = Promise.withResolvers<Failure | undefined>();
  readonly #ready = Promise.withResolvers<void>();
  #events: FolderEvents | undefined;
  /** The root that the events are attached to. Clearing it makes them start afresh. */
  #attachedTo: string | undefined;
  #polling: boolean;
  #nextScan = 0;
  #stockTaken = false;
  readonly #startedAt = Date.now();

  constructor(context: FlowContext, source: Source, path: string, announced: () => void) {
    const { config, disk, ledger, id } = context;
    this.#context = context;
    this.#path = path;
    this.#polling = config.options.force_polling;
    this.#records = new WatchedRecords(ledger, id);
    this.#root = new WatchedRoot(context, path, this.#records);
    this.#scanner = new Scanner(context, this.#records, (name) => this.#skips(name));
    const changes = new Changes(context, source, {
      root: path,
      records: this.#records,
      isPresent: () => this.#root.isPresent(),
      follow: (target) => this.#follow(target),
      announced,
    });
    this.#settling = new Settling(disk, config.options.fileAgeMin, changes);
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
    for (const folder of this.#scanner.unreadable) {
      await this.#scan(folder);
      if (!this.#scanner.unreadable.has(folder)) this.#attachedTo = undefined;
    }
    if (identity !== this.#attachedTo) {
      this.#attachedTo = identity;
      this.#nextScan = 0;
      await this.#attach();
    }
    if (performance.now() < this.#nextScan) return;
    await this.#root.recognise();
    await this.#takeStock();
    this.#first.resolve(undefined);
    this.#ready.resolve();
    const started = performance.now();
    await this.#scan(this.#path);
    const took = performance.now() - started;
    const { sleep } = this.#context.config.options;
    const rest = this.#polling
      ? Math.max(sleep > 0 ? sleep : POLL_MS, 4 * took)
      : Math.max(RESCAN_MS, 50 * took);
    this.#nextScan = performance.now() + rest;
  }

  async #attach(): Promise<void> {
    const { config, log } = this.#context;
    await this.#events?.close();
    if (config.options.force_polling || this.#stop.signal.aborted) return;
    this.#events = new FolderEvents(this.#path, config.options.recursive, {
      changed: (path, named) => {
        if (!this.#isSkipped(path)) this.#settling.touch(path, named ? 'named' : undefined);
      },
      folderAdded: (path) => {
        if (!this.#isSkipped(path)) this.#scans.track(this.#scanNewFolder(path));
      },
      flooded: () => {
        setImmediate(() => this.#settling.distrustArrivals());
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
    await Promise.race([this.#events.ready, pause(2 ** 31 - 1, this.#stop.signal)]);
  }

  /** Deals with what is there before the watch begins: sends it with `post_on_start`, else only notes it. */
  async #takeStock(): Promise<void> {
    if (this.#stockTaken) return;
    const { config, disk, ledger, id } = this.#context;
    const note = new Note<number | 'done'>(ledger, id, `stock of ${this.#path}`);
    const since = note.read() ?? this.#startedAt;
    if (config.options.post_on_start) await ledger.commit(() => this.#records.forgetUnsent(this.#path));
    else if (since !== 'done') {
      await note.save(since);
      for await (const slice of this.#scanner.differences(this.#path)) {
        const old = slice.filter(
          ({ path, entry }) => entry && entry.ctime < since && !this.#settling.has(path),
        );
        const open = await disk.openForWriting(old.map(({ path }) => path));
        await ledger.commit(() => {
          for (const { path, entry } of old)
            if (entry && !open.has(path)) this.#records.set(path, entry, null);
        });
      }
    }
    if (since !== 'done' && !this.#context.stopping.aborted) await note.save('done');
    this.#stockTaken = true;
  }

  async #scan(folder: string, arrivedWhole: (found: Found) => boolean = () => false): Promise<void> {
    const { signal } = this.#stop;
    for await (const slice of this.#scanner.differences(folder)) {
      while (this.#settling.size > WAITING_MAX && !signal.aborted) await pause(TICK_MS, signal);
      if (signal.aborted) return;
      for (const found of slice) {
        const { path, entry } = found;
        if (!this.#settling.has(path))
          this.#settling.touch(path, arrivedWhole(found) ? 'moved' : undefined, entry);
      }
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

  #follow(target: string): void {
    if (isWithin(this.#path, target) || isWithin(target, this.#path)) return;
    this.#settling.touch(target);
    this.#scans.track(this.#scan(target).catch(() => {}));
  }

  #isSkipped(path: string): boolean {
    const below =
      dirname(path) === this.#path ? path.slice(path.lastIndexOf(sep) + 1) : relative(this.#path, path);
    return below.split(sep).some((name) => this.#skips(name));
  }

  #skips(name: string): boolean {
    if (!isTemporaryName(name, this.#context.config.options.inflight)) return false;
    if (this.#told.size < NAMES_TOLD_MAX && !this.#told.has(name)) {
      const last = this.#told.add(name).size === NAMES_TOLD_MAX ? '; no more such names will be logged' : '';
      this.#context.log.info(`skipping ${name}: it has a temporary name${last}`);
    }
    return true;
  }
}
