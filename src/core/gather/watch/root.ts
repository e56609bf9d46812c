import { readdir, stat } from 'node:fs/promises';
import type { FlowContext } from '../../flow/context.ts';
import { Note } from '../../ledger/flows.ts';
import type { WatchedRecords } from '../../ledger/watched.ts';

/** Tells a watched folder from the empty mount point that a vanished share leaves behind. */
export class WatchedRoot {
  readonly #path: string;
  readonly #records: WatchedRecords;
  readonly #note: Note<string>;

  constructor({ ledger, id }: FlowContext, path: string, records: WatchedRecords) {
    this.#path = path;
    this.#records = records;
    this.#note = new Note(ledger, id, `identity of ${path}`);
  }

  get wasEverSeen(): boolean {
    return this.#note.read() !== undefined;
  }

  /** Nothing while no folder is there. */
  async identity(): Promise<string | undefined> {
    const stats = await stat(this.#path).catch(() => undefined);
    return stats?.isDirectory() ? `${stats.dev}:${stats.ino}` : undefined;
  }

  /** Whether files missing from it were really removed. */
  async isPresent(): Promise<boolean> {
    const identity = await this.identity();
    return identity !== undefined && identity === this.#note.read();
  }

  /** Takes the folder now there for the watched one, if it holds any name that we knew at its top. */
  async recognise(): Promise<void> {
    const identity = await this.identity();
    if (identity === undefined || identity === this.#note.read()) return;
    const names = new Set(await readdir(this.#path).catch(() => []));
    const known = this.#records.within(this.#path);
    if (known.length === 0 || known.some(({ name }) => names.has(name))) await this.#note.save(identity);
  }
}
