import { existsSync, readdirSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { asFailure, refusal } from '../../src/core/errors.ts';
import type { Announcer } from '../../src/core/flow/announcer.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Task } from '../../src/core/flow/task.ts';
import type { Announcement, Segment } from '../../src/core/message/announcement.ts';
import { idOf } from '../../src/core/message/identity.ts';
import type { Placement } from '../../src/core/placement/place.ts';
import type { Keeper, Keeping, Piece, Plan, SegmentTask } from '../../src/core/segments/plan.ts';
import { REPORT, trailOf } from '../../src/core/tracking/report.ts';
import type { Transport } from '../../src/core/transport/transport.ts';
import { PUBLIC_SHELF } from './holdings.ts';
import type { IntakeParts } from './intake.ts';
import { PIECE_SHELF, pieceName, type PieceTrail } from './pieces.ts';
import { linkOf } from './spool.ts';

/** Shorter than a sender's patience with a request. */
const ROOM_WAIT_MS = 20_000;

type Release = () => void;

/** The receiver's own checks and reports, which hold for segments as for whole files. */
export interface Guard {
  check(task: Task, placement: Placement): void;
  held(task: Task, error: unknown): void;
}

/** Decides how the pump keeps a segmented file, finds the room, and announces each segment again. */
export class SegmentKeeper implements Keeper {
  readonly #context: FlowContext;
  readonly #parts: IntakeParts;
  readonly #announcer: Announcer;
  readonly #claims = new Map<Plan, Release>();
  readonly #firstHeld = new WeakMap<Plan, number>();
  readonly #firstTakers = new WeakMap<Plan, readonly number[]>();
  guard: Guard | undefined;

  constructor(context: FlowContext, parts: IntakeParts, announcer: Announcer) {
    this.#context = context;
    this.#parts = parts;
    this.#announcer = announcer;
    // A crash leaves the pieces that were being written.
    const folder = parts.shelves.folderOf(PIECE_SHELF);
    for (const name of existsSync(folder) ? readdirSync(folder) : [])
      if (!parts.holdings.at(name, PIECE_SHELF)) rmSync(join(folder, name), { force: true });
  }

  /** With a scan command, nothing of a file goes on until all of it has passed. */
  get holdsBack(): boolean {
    return this.#parts.config.scan.length > 0;
  }

  shelfOf(message: Announcement): string {
    return this.#parts.shelves.of(message);
  }

  check(task: Task, placement: Placement): void {
    this.guard?.check(task, placement);
  }

  isShared({ exchange }: Task): boolean {
    return !exchange.startsWith('xs_') && !this.#parts.isAlone();
  }

  couldHold(size: number): boolean {
    return this.holdsBack || size <= this.#parts.spool.limit;
  }

  async admit(task: SegmentTask, plan: Plan): Promise<Keeping> {
    const { config, spool, accounts, shelves } = this.#parts;
    const { takers, others } = accounts.readersOf({ ...task.message, relPath: plan.postRelPath });
    const mayPass = !this.holdsBack && takers.length > 0 && plan.segmentSize <= spool.limit;
    if (plan.size > spool.limit && !mayPass) {
      const why = this.holdsBack ? 'it must be scanned whole' : 'no flow there could take it in segments';
      throw refusal(`its ${plan.size} bytes are more than the pump's spoolMax, and ${why}`, REPORT.tooLarge);
    }
    try {
      if (!mayPass || (plan.size <= spool.limit && !this.isShared(task)))
        return await this.#claimWhole(task, plan);
    } catch (error) {
      // sr3 flows are not registered, so on their kind of bus any public file may be wanted whole.
      const isWantedWhole = others.length > 0 || (config.brokers.length > 0 && plan.shelf === PUBLIC_SHELF);
      const since = this.#firstHeld.get(plan) ?? Date.now();
      this.#firstHeld.set(plan, since);
      // The pump that sends it may itself be waiting for this one.
      const mayWait = linkOf(task) === undefined || Date.now() - since < config.deadman;
      if (asFailure(error).policy !== 'hold' || !mayPass || (isWantedWhole && mayWait)) {
        this.guard?.held(task, error);
        throw error;
      }
    }
    shelves.prepare();
    return 'pieces';
  }

  readmit(plan: Plan): void {
    if (plan.keeping !== undefined && plan.keeping !== 'pieces') this.#takeRoom(plan);
  }

  release(plan: Plan): void {
    this.#claims.get(plan)?.();
    this.#claims.delete(plan);
  }

  mending({ shelf, postRelPath }: Plan): void {
    this.#parts.shelves.breakOff({ shelf, relPath: postRelPath });
  }

  setAside(bytes: number): Release {
    return this.#parts.spool.take('', bytes);
  }

  async piece(task: SegmentTask, plan: Plan, signal: AbortSignal): Promise<Piece> {
    const { spool, holdings, shelves, accounts } = this.#parts;
    const { message, exchange: sender } = task;
    const { index, size } = message.segment;
    const relPath = pieceName(plan.id, plan.postRelPath, index);
    const root = shelves.folderOf(PIECE_SHELF);
    const path = join(root, relPath);
    const release = await spool
      .patiently(ROOM_WAIT_MS, signal, () => this.#claim(task, relPath, PIECE_SHELF, size, size))
      .catch((error) => {
        this.guard?.held(task, error);
        throw error;
      });
    await holdings.remove(relPath, PIECE_SHELF);
    let isKept = false;
    return {
      target: { root, path, temporary: path, folderMode: 0o700, ownStamp: undefined },
      keep: () => {
        const file = { relPath: plan.postRelPath, shelf: plan.shelf };
        const trail = JSON.stringify({ ...trailOf(message), file } satisfies Partial<PieceTrail>);
        const { takers } = accounts.readersOf({ ...message, relPath: plan.postRelPath });
        holdings.add({ relPath, shelf: PIECE_SHELF, id: plan.id, size, trail, sender }, takers);
        if (!this.#firstTakers.has(plan)) this.#firstTakers.set(plan, takers);
        isKept = true;
      },
      [Symbol.asyncDispose]: async () => {
        if (!isKept) await rm(path, { force: true }).catch(() => {});
        release();
      },
    };
  }

  /** The flows that were owed the first piece of a file that this run kept. */
  firstTakersOf(plan: Plan): readonly number[] | undefined {
    return this.#firstTakers.get(plan);
  }

  paced(task: Task, transport: Transport): Transport {
    return this.#parts.allowances.of(task.exchange).slow(task, transport);
  }

  passOn({ message }: Task, place: Pick<Placement, 'postBaseUrl' | 'postRelPath'>): void {
    if (!this.holdsBack) this.#announce(message, place);
  }

  /** Announces the segments of a finished file that have not been yet, ahead of the file itself. */
  completed({ message }: Task, placement: Placement, segments: Iterable<Segment>): void {
    for (const segment of segments) this.#announce({ ...message, segment }, placement);
  }

  #announce(
    message: Announcement,
    { postBaseUrl, postRelPath }: Pick<Placement, 'postBaseUrl' | 'postRelPath'>,
  ): void {
    const local = { identity: undefined, fileOp: undefined, rename: undefined, retrievePath: undefined };
    this.#announcer.add(
      { ...message, ...local, id: idOf(message), baseUrl: postBaseUrl, relPath: postRelPath },
      undefined,
    );
  }

  async #claimWhole(task: SegmentTask, plan: Plan): Promise<Keeping> {
    const { spool, holdings } = this.#parts;
    const { postRelPath: relPath, shelf, size } = plan;
    const older = holdings.at(relPath, shelf);
    const olderSize = older?.size ?? 0;
    const charged = Math.max(0, size - (older?.sender === task.exchange ? olderSize : 0));
    this.release(plan);
    try {
      if (olderSize + size <= spool.limit) {
        this.#claims.set(plan, await this.#claim(task, relPath, shelf, size, charged));
        return 'whole';
      }
    } catch (error) {
      if (olderSize === 0) throw error;
    }
    const release = await this.#claim(task, relPath, shelf, Math.max(0, size - olderSize), charged);
    // The older copy's room becomes the new one's, with no moment between.
    release();
    this.#takeRoom(plan);
    await holdings.remove(relPath, shelf);
    return 'in place';
  }

  #takeRoom(plan: Plan): void {
    const { spool, allowances } = this.#parts;
    const releases = [spool.take(plan.postRelPath, plan.size), allowances.of(plan.sender).take(plan.size)];
    this.#claims.set(plan, () => releases.forEach((release) => release()));
  }

  /** Room in the spool, and in the sender's quota. */
  async #claim(task: Task, relPath: string, shelf: string, size: number, charged: number): Promise<Release> {
    const { spool, allowances } = this.#parts;
    this.#context.stopping.throwIfAborted();
    const quota = await allowances.of(task.exchange).reserve(charged);
    try {
      const room = await spool.claim({ relPath, shelf, link: linkOf(task) }, size);
      return () => [room, quota].forEach((release) => release());
    } catch (error) {
      quota();
      throw error;
    }
  }
}
