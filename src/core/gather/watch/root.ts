import { readdir, stat } from 'node:fs/promises';
import type { FlowContext } from '../../flow/context.ts';
import { Note } from '../../ledger/flows.ts';
import type { Watched, WatchedRecords } from '../../ledger/watched.ts';

/** A folder in the watched one's place. It never held the files whose change time is `after` or earlier. */
interface StandIn {
  readonly identity: string;
  readonly after: number;
}

/** Tells a watched folder from the empty mount point that a vanished share leaves behind. */
export class WatchedRoot {
  readonly #context: FlowContext;
  readonly #path: string;
  readonly #records: WatchedRecords;
  readonly #known: Note<string>;
  readonly #standIn: Note<StandIn>;

  constructor(context: FlowContext, path: string, records: WatchedRecords) {
    this.#context = context;
    this.#path = path;
    this.#records = records;
    this.#known = new Note(context.ledger, context.id, `identity of ${path}`);
    this.#standIn = new Note(context.ledger, context.id, `stand-in for ${path}`);
  }

  get wasEverSeen(): boolean {
    return this.#known.read() !== undefined;
  }

  /** Nothing while no folder is there. */
  async identity(): Promise<string | undefined> {
    const stats = await stat(this.#path).catch(() => undefined);
    return stats?.isDirectory() ? `${stats.dev}:${stats.ino}` : undefined;
  }

  /** Whether the folder now there once held this, so that its absence is a removal. */
  async onceHeld({ ctime }: Watched): Promise<boolean> {
    const identity = await this.identity();
    if (identity === undefined) return false;
    if (identity === this.#known.read()) return true;
    const standIn = this.#standIn.read();
    return identity === standIn?.identity && ctime > standIn.after;
  }

  /** Takes a folder not seen before for the watched one, if it holds any name that we knew at its top. */
  async recognise(identity: string): Promise<void> {
    if (identity === this.#known.read() || identity === this.#standIn.read()?.identity) return;
    const names = new Set(await readdir(this.#path).catch(() => []));
    const known = this.#records.within(this.#path);
    if (known.length === 0 || known.some(({ name }) => names.has(name))) return this.#known.save(identity);
    this.#context.log.warn(
      `another folder is now at ${this.#path}; the files it lacks are not taken as removed`,
    );
    await this.#standIn.save({ identity, after: this.#records.latestChange() });
  }
}
