import { readdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { isWithin } from '../../disk/confinement.ts';
import type { Entry } from '../../disk/entry.ts';
import { describe, systemCode } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { Watched, WatchedRecords } from '../../ledger/watched.ts';
import { following, targetOf } from '../links.ts';
import { isUnchanged } from './changes.ts';
import type { View } from './view.ts';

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
  readonly #view: View;
  readonly #root: string;
  readonly #badNames = new Set<string>();

  constructor(context: FlowContext, records: WatchedRecords, view: View, root: string) {
    this.#context = context;
    this.#records = records;
    this.#view = view;
    this.#root = root;
  }

  /** Yields, in slices, the paths at and below `top` that differ from the ledger. */
  async *differences(top: string): AsyncIterable<Found[]> {
    const { config, stopping } = this.#context;
    const folders = [top];
    const followed = new Set<string>();
    for (let folder = folders.pop(); folder !== undefined && !stopping.aborted; folder = folders.pop()) {
      const within = folder;
      const names = (await this.#list(within))?.filter(
        (name) => !this.#view.skips(join(within, name), within),
      );
      if (!names) continue;
      const known = new Map(this.#records.within(within).map((row) => [row.name, row]));
      for (let start = 0; start < names.length && !stopping.aborted; start += SLICE) {
        const slice = names.slice(start, start + SLICE);
        const entries = await Promise.all(slice.map((name) => this.#inspect(within, name)));
        if (stopping.aborted) return;
        const found: Found[] = [];
        for (const [index, name] of slice.entries()) {
          const [path, entry, row] = [join(within, name), entries[index], known.get(name)];
          known.delete(name);
          if (!entry) continue;
          if (entry.kind === 'folder' && config.options.recursive) folders.push(path);
          if (this.#differs(path, entry, row)) found.push({ path, entry });
          const target = entry.kind === 'link' ? await this.#outsideTarget(path) : undefined;
          if (!target || followed.has(target.path)) continue;
          followed.add(target.path);
          if (target.entry.kind === 'folder') folders.push(target.path);
          if (this.#differs(target.path, target.entry, this.#records.get(target.path))) found.push(target);
        }
        yield found;
      }
      yield [...known.keys()].map((name) => ({ path: join(within, name), entry: undefined }));
    }
  }

  #differs(path: string, entry: Entry, row: Watched | undefined): boolean {
    if (!row || !isUnchanged(row, entry)) return true;
    // A share gets a new device number at each mount, and removals are judged by it.
    if (row.device !== entry.device)
      void this.#context.ledger.commit(() => this.#records.moveTo(path, entry.device));
    return false;
  }

  /** What a link points to, if that is to be sent beside it and no scan of the tree would find it. */
  async #outsideTarget(link: string): ReturnType<typeof targetOf> {
    const target = following(this.#context.config.options) === 'beside' ? await targetOf(link) : undefined;
    return target && !isWithin(await realpath(this.#root), target.path) ? target : undefined;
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
      const entry = await this.#view.inspect(path);
      if (entry || !name.includes('\uFFFD')) return entry;
    } catch (error) {
      cause = describe(error);
    }
    if (!this.#badNames.has(path)) this.#context.activity.failed(path, `not announced: ${cause}`);
    this.#badNames.add(path);
    return undefined;
  }
}
