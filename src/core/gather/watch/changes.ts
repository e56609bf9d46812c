import { join } from 'node:path';
import { type Entry, isSameState } from '../../disk/entry.ts';
import { deviceAbove } from '../../disk/mounts.ts';
import { asFailure } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { Watched, WatchedRecords } from '../../ledger/watched.ts';
import { following } from '../links.ts';
import type { Source } from '../source.ts';
import type { SettlingListener } from './settling.ts';

export interface WatchedTree {
  readonly root: string;
  readonly records: WatchedRecords;
  /** False while the root is gone, or another folder stands in its place. */
  onceHeld(known: Watched): Promise<boolean>;
  /** Asks for a scan, which finds what links point to. */
  linkFound(): void;
  announced(): void;
}

export function isUnchanged(known: Watched | undefined, entry: Entry): boolean {
  return known?.kind === entry.kind && (entry.kind === 'folder' || isSameState(known, entry));
}

/** Announces what has settled in a watched tree, and records it in the same commit. */
export class Changes implements SettlingListener {
  readonly #context: FlowContext;
  readonly #source: Source;
  readonly #tree: WatchedTree;
  readonly #warned = new Set<string>();
  readonly #removing = new Map<string, Promise<void>>();

  constructor(context: FlowContext, source: Source, tree: WatchedTree) {
    this.#context = context;
    this.#source = source;
    this.#tree = tree;
  }

  isKnown(path: string, entry: Entry | undefined): boolean {
    const known = this.#tree.records.get(path);
    return entry ? isUnchanged(known, entry) : known === undefined;
  }

  async settled(path: string, entry: Entry | undefined, isStale: () => boolean): Promise<boolean> {
    const { activity, ledger, log, stopping } = this.#context;
    try {
      if (entry) await this.#written(path, entry, isStale);
      else await this.#gone(path, isStale);
      this.#warned.delete(path);
      return true;
    } catch (error) {
      const { policy, message, code } = asFailure(error);
      if (stopping.aborted || isStale()) return true;
      if (policy === 'refuse') {
        activity.failed(path, `not announced: ${message}`);
        const { records } = this.#tree;
        await ledger
          .commit(() => (entry ? records.set(path, entry, null) : records.remove(path)))
          .catch(() => {});
        return true;
      }
      if (code !== 404 && !this.#warned.has(path))
        log.warn(`cannot read or announce ${path} yet: ${message}`);
      this.#warned.add(path);
      return false;
    }
  }

  async #written(path: string, entry: Entry, isStale: () => boolean): Promise<void> {
    const { config, disk, ledger, log } = this.#context;
    const { root, records } = this.#tree;
    const known = records.get(path);
    const follows = following(config.options);
    // A followed link that now dangles may lead to a share that has gone for a while.
    if (follows === 'instead' && entry.kind === 'link' && known && known.kind !== 'link') return;
    if (known && known.kind !== entry.kind && [known.kind, entry.kind].includes('folder'))
      await this.#removed(path, known);
    if (follows && entry.kind !== 'file' && (await disk.inspect(path))?.kind === 'link')
      this.#tree.linkFound();
    const address = this.#source.addressOf(path, root);
    if (this.#source.wanted(address, entry.kind) === undefined) {
      if (entry.kind === 'special' || (entry.kind === 'link' && !config.options.fileEvents.has('link'))) {
        log.warn(`not sending ${path}: it is not a regular file`);
      } else if (entry.kind === 'file')
        this.#context.activity.skipped(path, 'left out by the rules or fileEvents');
      return ledger.commit(() => records.set(path, entry, null));
    }

    const description = await this.#source.describe(path, entry.kind, entry);
    if (isStale()) return;
    if (!isSameState(entry, description.entry)) throw new Error('it changed while it was read');
    const record = (): void => records.set(path, entry, description.content);
    // A change of owner or mode, or a share that was mounted anew, leaves the file as it was.
    const sameTimes = known?.kind === entry.kind && known.size === entry.size && known.mtime === entry.mtime;
    if (sameTimes && known.content === description.content) return ledger.commit(record);
    const event = known?.kind === 'file' ? 'modify' : 'create';
    const wanted = entry.kind !== 'file' || config.options.fileEvents.has(event);
    if (
      wanted &&
      (await this.#source.announce(address, description, { record, replaces: event === 'modify' }))
    )
      this.#tree.announced();
    else await ledger.commit(record);
  }

  async #gone(path: string, isStale: () => boolean): Promise<void> {
    const known = this.#tree.records.get(path);
    if (!known || !(await this.#tree.onceHeld(known))) return;
    // Below a mount point that has lost its share, nothing was removed.
    if ((await deviceAbove(path)) !== known.device) return;
    // The share may have come back since the path was found missing.
    if (!(await this.#context.disk.inspect(path)) && !isStale()) await this.#removed(path, known);
  }

  /** A file and its folder often go together, and both lead here. */
  #removed(path: string, known: Watched): Promise<void> {
    let removal = this.#removing.get(path);
    if (!removal) {
      removal = this.#remove(path, known).finally(() => this.#removing.delete(path));
      this.#removing.set(path, removal);
    }
    return removal;
  }

  async #remove(path: string, known: Watched): Promise<void> {
    const { root, records } = this.#tree;
    const inside = known.kind === 'folder' ? records.within(path) : [];
    await Promise.all(inside.map((child) => this.#removed(join(path, child.name), child)));
    if (!records.get(path)) return;
    const record = (): void => records.remove(path);
    const address = this.#source.addressOf(path, root);
    if (!(await this.#source.announceRemoval(address, known.kind, { record })))
      await this.#context.ledger.commit(record);
  }
}
