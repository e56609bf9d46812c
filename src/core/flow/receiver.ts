import { hostname } from 'node:os';
import type { Action, Target } from '../disk/change.ts';
import { type Entry, stampOf } from '../disk/entry.ts';
import { describe, Failure, refusal } from '../errors.ts';
import { isAfter, PathRecords, type PathState } from '../ledger/paths.ts';
import type { Announcement } from '../message/announcement.ts';
import { digestAlgorithm, idOf } from '../message/identity.ts';
import { strideOf } from '../message/segment.ts';
import type { LocalOp, Placement } from '../placement/place.ts';
import { Assembler } from '../segments/assembler.ts';
import { lacking, offersWhole } from '../segments/closing.ts';
import { RangeFetcher } from '../segments/fetcher.ts';
import type { Keeper } from '../segments/plan.ts';
import { RangedDownloads } from '../segments/ranged-downloads.ts';
import { reportProgress } from '../tracking/progress.ts';
import { type Reporter, reportReceipt } from '../tracking/report.ts';
import type { Transport } from '../transport/transport.ts';
import type { FlowContext } from './context.ts';
import { download } from './download.ts';
import type { Turn } from './lanes.ts';
import { isPartialPath, partialPath } from './partial-names.ts';
import type { Outcome, Task } from './task.ts';
import type { Verified } from './verify.ts';

export interface Received {
  readonly outcome: Outcome;
  /** To be recorded with the outcome. */
  readonly states: readonly (readonly [path: string, state: PathState])[];
  readonly verified?: Verified | undefined;
  /** The state of what is now at the path. */
  readonly stamp?: string | undefined;
  /** The ledger has no record of this content at this path. */
  readonly isNews?: boolean;
  /** A pump has passed on all of its segments, and does not hold the file. */
  readonly inPieces?: boolean | undefined;
}

export interface Effect {
  readonly outcome: Outcome;
  readonly stamp: string | undefined;
  readonly verified?: Verified;
  readonly moved?: boolean;
  readonly inPieces?: boolean;
}

/** A server that stands in place of the local disk. */
export interface Remote {
  carryOut(task: Task, placement: Placement, turn: Turn, source: () => Transport): Promise<Effect>;
  remove(path: string): Promise<void>;
}

export interface ReceiverSettings {
  readonly remote?: Remote | undefined;
  readonly transportFor: (task: Task) => Transport;
  /** Whether a path belongs to the origin that wrote it first, as on a pump. */
  readonly exclusive: boolean;
  /** Takes the receipts for segments, and the progress of large files. */
  readonly lastHop?: Reporter | undefined;
  /** Otherwise those that a wide binding brings are passed over. */
  readonly takesSegments?: boolean | undefined;
  readonly keeper?: Keeper | undefined;
}

/** Carries out one announcement on the local disk or a sender's server, once, and only if nothing newer came before it. */
export class Receiver {
  readonly records: PathRecords;
  readonly segments: Assembler;
  readonly #context: FlowContext;
  readonly #settings: ReceiverSettings;
  readonly #owner: string;
  readonly #ranged: RangedDownloads;

  constructor(context: FlowContext, settings: ReceiverSettings) {
    this.records = new PathRecords(context.ledger, context.id);
    this.#context = context;
    this.#settings = settings;
    this.#owner = `${hostname()} ${context.stateDir} ${context.id} `;
    const { transportFor, keeper, lastHop } = settings;
    const fetcher = new RangeFetcher();
    this.#ranged = new RangedDownloads(context, fetcher, keeper);
    this.segments = new Assembler({
      context,
      fetcher,
      keeper,
      transportFor,
      isWanted: keeper !== undefined || settings.takesSegments === true,
      paths: this.records,
      receipt: (message) => lastHop && reportReceipt(lastHop, message),
      targetOf: ({ root, path }, key) => this.#target(root, path, undefined, key),
    });
    if (lastHop) context.activity.transfers.onProgress = (...news) => reportProgress(lastHop, ...news);
  }

  async apply(task: Task, placement: Placement, turn: Turn): Promise<Received> {
    const { root, path, fileOp } = placement;
    if (isPartialPath(path) || (fileOp && isPartialPath(otherPathOf(fileOp))))
      throw refusal('its name is kept for partial files');
    const { origin, time } = turn.order;
    const id = idOf(task.message);
    const content = contentOf(task.message);
    const previous = this.records.get(path);
    if (previous && this.#isRepeat(previous, origin, id, content))
      return { outcome: 'duplicate', states: [] };

    const { remote, transportFor } = this.#settings;
    const states: [string, PathState][] = [];
    let effect: Effect = { outcome: 'superseded', stamp: undefined };
    if (!previous || !isAfter(previous, turn.order)) {
      effect = await (remote?.carryOut(task, placement, turn, () => transportFor(task)) ??
        this.#carryOut(task, placement, turn, previous, content));
      await this.#ranged.settled(path);
      states.push([path, { origin, time, id, content, stamp: effect.stamp ?? null }]);
    }
    const vacates = fileOp?.kind === 'rename' && fileOp.certain && effect.outcome !== 'filtered out';
    if (vacates && this.#mayVacate(fileOp.from, path, turn)) {
      // After a change of letter case, the old name may still lead to the file that moved.
      const old = this.#target(root, fileOp.from, effect.moved ? undefined : this.records.get(fileOp.from));
      if (!fileOp.directory)
        await (remote?.remove(fileOp.from) ?? this.#context.disk.commit(old, { kind: 'remove' }));
      states.push([fileOp.from, { origin, time, id, content: 'renamed', stamp: null }]);
    }
    return {
      outcome: effect.outcome,
      states,
      verified: effect.verified,
      stamp: effect.stamp,
      inPieces: effect.inPieces,
      isNews: previous?.content !== content,
    };
  }

  /** For `delete on`, once the copy is recorded. */
  async removeOriginal(task: Task, copy: string): Promise<void> {
    const { message } = task;
    try {
      const { remove } = this.#settings.transportFor(task);
      if (!remove) throw new Error(`${message.baseUrl} cannot delete files`);
      await remove(message, copy);
    } catch (error) {
      this.#context.log.warn(`${message.relPath} was delivered, but its original stays: ${describe(error)}`);
    }
  }

  #isRepeat(previous: PathState, origin: string, id: string, content: string): boolean {
    const { exclusive } = this.#settings;
    if (previous.origin !== origin) {
      if (exclusive && previous.stamp !== null) throw refusal(`the path belongs to ${previous.origin}`, 409);
      return false;
    }
    if (previous.id !== id) return false;
    if (exclusive && previous.content !== content)
      throw refusal(`the id ${id} was used for other content`, 409);
    return previous.content === content;
  }

  /** Whether a rename may take away its old path. */
  #mayVacate(from: string | undefined, path: string, { order }: Turn): from is string {
    if (from === undefined || from === path || !this.#context.config.options.fileEvents.has('delete'))
      return false;
    const previous = this.records.get(from);
    if (this.#settings.exclusive && previous && previous.origin !== order.origin) return false;
    return !previous || !isAfter(previous, order);
  }

  async #carryOut(
    task: Task,
    placement: Placement,
    turn: Turn,
    previous: PathState | undefined,
    content: string,
  ): Promise<Effect> {
    const { disk, config } = this.#context;
    const { message } = task;
    const { root, path, fileOp } = placement;
    const target = this.#target(root, path, previous);
    const existing = await disk.inspect(path);
    const isRemoval = fileOp?.kind === 'remove' || fileOp?.kind === 'rmdir';
    const mustStay = existing?.kind === 'file' && !config.options.overwrite && !isRemoval;
    const shortcut = fileOp && !mustStay && (await this.#actionFor(fileOp, message, target, turn));
    if (shortcut) {
      const stamp = await disk.commit(target, shortcut);
      return { outcome: 'delivered', stamp, moved: shortcut.kind === 'move' };
    }

    // Its removal may be on the way.
    if (existing?.kind === 'folder') throw new Failure('retry', `${path} is a folder here`);
    const isSegmented = strideOf(message) !== undefined;
    const assembled = isSegmented && !mustStay && (await this.segments.finish(task, turn, target));
    if (assembled) return assembled;
    if (existing?.kind === 'file') {
      const stamp = stampOf(existing);
      // With no checksum to test, an untouched copy of the same size and time has to do.
      const sameAsBefore =
        previous?.content === content && previous.stamp === stamp && message.mtime !== undefined;
      if ((await this.#matches(message, root, path, existing)) ?? sameAsBefore) {
        if (stamp !== target.ownStamp) await disk.commit(target, { kind: 'keep' });
        return { outcome: 'already held', stamp };
      }
      if (mustStay) return { outcome: 'filtered out', stamp: target.ownStamp };
    }
    if (isSegmented && !offersWhole(task)) throw lacking('its segments');
    const transport = (): Transport => task.transport ?? this.#settings.transportFor(task);
    const verified = await download(this.#context, { turn, target, transport }, this.#ranged);
    return { outcome: 'delivered', stamp: verified.stamp, verified };
  }

  /** What the disk can do by itself for an operation; nothing if the file has to be fetched. */
  async #actionFor(
    fileOp: LocalOp,
    message: Announcement,
    { root, path }: Target,
    turn: Turn,
  ): Promise<Action | undefined> {
    const { disk } = this.#context;
    switch (fileOp.kind) {
      case 'remove':
      case 'rmdir':
        return { kind: 'remove' };
      case 'mkdir':
        return { kind: 'mkdir' };
      case 'link':
        return { kind: 'link', to: fileOp.target };
      case 'hlink': {
        const entry = await disk.inspect(fileOp.target);
        const usable =
          entry?.kind === 'file' && ((await this.#matches(message, root, fileOp.target, entry)) ?? true);
        return usable ? { kind: 'hlink', from: fileOp.target } : undefined;
      }
      case 'rename': {
        const { from, certain, directory } = fileOp;
        const entry = this.#mayVacate(from, path, turn) ? await disk.inspect(from) : undefined;
        if (from !== undefined && entry?.kind === (directory ? 'folder' : 'file')) {
          const usable = directory ? certain : ((await this.#matches(message, root, from, entry)) ?? certain);
          if (usable) return { kind: 'move', from, fromStamp: this.records.get(from)?.stamp ?? undefined };
        }
        return directory ? { kind: 'mkdir' } : undefined;
      }
    }
  }

  /** Whether the file on disk is the announced one; undefined if its size fits and there is no checksum. */
  async #matches(
    { identity, size }: Announcement,
    root: string,
    path: string,
    entry: Entry,
  ): Promise<boolean | undefined> {
    if (size !== undefined && size !== entry.size) return false;
    const algorithm = digestAlgorithm(identity);
    if (!algorithm) return undefined;
    // A copy that cannot be read is replaced.
    const hashed = await this.#context.disk.hash({ root, path, algorithm }).catch(() => undefined);
    return hashed?.digest === identity?.value;
  }

  #target(root: string, path: string, previous: PathState | undefined, key = ''): Target {
    const { inflight, permDirDefault } = this.#context.config.options;
    const temporary = partialPath(path, this.#owner + key, inflight);
    return {
      root,
      path,
      temporary,
      folderMode: permDirDefault,
      ownStamp: previous?.stamp ?? undefined,
      isDirect: this.#settings.exclusive,
    };
  }
}

function otherPathOf(fileOp: LocalOp): string {
  return ('from' in fileOp ? fileOp.from : 'target' in fileOp ? fileOp.target : undefined) ?? '';
}

/** Short, since every path keeps one; it tells contents apart and proves nothing. */
export function contentOf({ fileOp, identity, size, mtime }: Announcement): string {
  const data = digestAlgorithm(identity)
    ? identity?.value.slice(0, 22)
    : `${identity?.value} ${size} ${mtime}`;
  return fileOp ? `${fileOp.kind} ${data}` : `${data}`;
}
