import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Entry } from '../../disk/entry.ts';
import { describe, systemCode } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { WatchedRecords } from '../../ledger/watched.ts';
import { isUnchanged } from './changes.ts';

const SLICE = 2000;

export interface Found {
  readonly path: string;
  /** Nothing if it is known and no longer there. */
  readonly entry: Entry | undefined;
}

/** Compares folders with the ledger, to find what no event told of. */
export class Scanner {
  readonly unreadable = new Set<string>();
  readonly #context: FlowContext;
  readonly #records: WatchedRecords;
  readonly #skips: (name: string) => boolean;
  readonly #badNames = new Set<string>();

  constructor(context: FlowContext, records: WatchedRecords, skips: (name: string) => boolean) {
    this.#context = context;
    this.#records = records;
    this.#skips = skips;
  }

  /** Yields, in slices, the paths at and below `top` that differ from the ledger. */
  async *differences(top: string): AsyncIterable<Found[]> {
    const { config, stopping } = this.#context;
    const folders = [top];
    for (let folder = folders.pop(); folder !== undefined && !stopping.aborted; folder = folders.pop()) {
      const within = folder;
      const names = (await this.#list(within))?.filter((name) => !this.#skips(name));
      if (!names) continue;
      const known = new Map(this.#records.within(within).map((row) => [row.name, row]));
      for (let start = 0; start < names.length && !stopping.aborted; start += SLICE) {
        const slice = names.slice(start, start + SLICE);
        const entries = await Promise.all(slice.map((name) => this.#inspect(within, name)));
        if (stopping.aborted) return;
        yield slice.flatMap((name, index) => {
          const [path, entry, row] = [join(within, name), entries[index], known.get(name)];
          known.delete(name);
          if (entry?.kind === 'folder' && config.options.recursive) folders.push(path);
          return entry && !isUnchanged(row, entry) ? [{ path, entry }] : [];
        });
      }
      yield [...known.keys()].map((name) => ({ path: join(within, name), entry: undefined }));
    }
  }

  async #list(folder: string): Promise<string[] | undefined> {
    try {
      const names = await readdir(folder);
      // A folder that can be listed but not entered is unreadable too.
      if (names[0] !== undefined) await this.#context.disk.inspect(join(folder, names[0]));
      if (this.unreadable.delete(folder)) this.#context.log.info(`${folder} can be read again`);
      return names;
    } catch (error) {
      const gone = ['ENOENT', 'ENOTDIR'].includes(systemCode(error) ?? '');
      if (gone) this.unreadable.delete(folder);
      else if (!this.unreadable.has(folder)) {
        this.unreadable.add(folder);
        this.#context.log.warn(`cannot read the folder ${folder}, and will keep trying: ${describe(error)}`);
      }
      return undefined;
    }
  }

  async #inspect(folder: string, name: string): Promise<Entry | undefined> {
    const path = join(folder, name);
    let cause = 'its name is not valid UTF-8';
    try {
      const entry = await this.#context.disk.inspect(path);
      if (entry || !name.includes('\uFFFD')) return entry;
    } catch (error) {
      cause = describe(error);
    }
    if (!this.#badNames.has(path)) this.#context.activity.failed(path, `not announced: ${cause}`);
    this.#badNames.add(path);
    return undefined;
  }
}
