import { randomInt } from 'node:crypto';
import { rename, rm, truncate } from 'node:fs/promises';
import type { Action, Target } from '../disk/change.ts';
import { isSameState } from '../disk/entry.ts';
import { PartialFile } from '../disk/partial-file.ts';
import { asFailure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { AssemblyRecords, AssemblyRow, SegmentRow } from '../ledger/assemblies.ts';
import { SEGMENT_ALGORITHM } from '../message/identity.ts';
import { rangeAt } from './geometry.ts';
import type { Keeping, Plan } from './plan.ts';

/** Where a segment's bytes were found. */
export type Found = Pick<SegmentRow, 'inBase' | 'run'>;

/** The bytes of a file that is being put together: its partial file, and the older copy that it draws on. */
export class Workpiece {
  readonly partial: PartialFile;
  /** Changes with each run and each new partial file. What was checked under another is checked again. */
  run = newRun();
  readonly #context: FlowContext;
  readonly #records: AssemblyRecords<Plan>;
  readonly #row: AssemblyRow<Plan>;
  #making: Promise<void> | undefined;

  constructor(context: FlowContext, records: AssemblyRecords<Plan>, row: AssemblyRow<Plan>) {
    this.partial = new PartialFile(row.plan.target.temporary);
    this.#context = context;
    this.#records = records;
    this.#row = row;
  }

  /** Records how the file is to be kept, and what there is of it already. */
  async begin(keeping: Keeping, mending: () => void): Promise<void> {
    const { plan } = this.#row;
    const older = keeping === 'pieces' ? undefined : await this.#context.disk.inspect(plan.target.path);
    if (keeping === 'pieces') await this.remove();
    else if (keeping === 'in place' && older?.kind === 'file') {
      await this.remove();
      await rename(plan.target.path, this.partial.path);
      mending();
      plan.isBegun = true;
    } else if (older?.kind === 'file') plan.base = older;
    // An earlier version may have been longer, and a pump has found room only for this one.
    const left = plan.isBegun ? await this.#context.disk.inspect(this.partial.path) : undefined;
    if (left?.kind === 'file' && left.size > plan.size) await truncate(this.partial.path, plan.size);
    plan.keeping = keeping;
    await this.#save();
  }

  /** Whether the partial file has gone: removed by someone, or given its name just before a crash. */
  async isLost(): Promise<boolean> {
    return this.#row.plan.isBegun === true && !(await this.#context.disk.inspect(this.partial.path));
  }

  /** Makes the partial file if it is not there. */
  make(): Promise<void> {
    const make = async (): Promise<void> => {
      const { plan } = this.#row;
      if (await this.isLost()) await this.remove();
      if (plan.isBegun) return;
      await this.partial.create(this.#context.disk, plan.target, plan.attributes);
      plan.isBegun = true;
      await this.#save();
    };
    return (this.#making ??= make().finally(() => (this.#making = undefined)));
  }

  /** Looks for a segment among the bytes that are here. */
  async find(index: number, digest: string, leftover: SegmentRow | undefined): Promise<Found | undefined> {
    const { base, keeping, isBegun } = this.#row.plan;
    const { run } = this;
    const mayBeThere = isBegun && (leftover?.digest === digest || keeping === 'in place');
    if (mayBeThere && (await this.digestAt(index).catch(() => {})) === digest) return { inBase: 0, run };
    const { offset, size } = rangeAt(this.#row.plan, index);
    const isInBase = base && base.size >= offset + size && (await this.#readBase(index)) === digest;
    return isInBase ? { inBase: 1, run } : undefined;
  }

  async digestAt(index: number): Promise<string> {
    const range = rangeAt(this.#row.plan, index);
    const request = { path: this.partial.path, algorithm: SEGMENT_ALGORITHM, ...range };
    return (await this.#context.disk.hashRange(request)).digest;
  }

  /** Resolves with whether the partial file has that segment now, having copied or checked it if need be. */
  async secure({ position, digest, inBase, run }: SegmentRow): Promise<boolean> {
    if (!inBase) return run === this.run || (await this.digestAt(position)) === digest;
    return (await this.#readBase(position, this.partial.path)) === digest;
  }

  /** Whether the older copy is as it was, and as long as the new file. */
  async isBaseIntact(): Promise<boolean> {
    const { base, size, target } = this.#row.plan;
    const now = base?.size === size ? await this.#context.disk.inspect(target.path) : undefined;
    return base !== undefined && now !== undefined && isSameState(base, now);
  }

  /** Gives the file its name, or keeps the older copy. Resolves with the stamp of what is there. */
  async commit(target: Target, kind: 'file' | 'keep'): Promise<string | undefined> {
    const { size, attributes } = this.#row.plan;
    // An earlier version may have been longer.
    if (kind === 'file') await truncate(this.partial.path, size);
    const action: Action = kind === 'file' ? { kind, bytes: undefined, ...attributes } : { kind };
    return this.#context.disk.commit({ ...target, temporary: this.partial.path }, action);
  }

  /** Removes the partial file, and forgets the segments that were in it. */
  async remove(): Promise<void> {
    const { plan, number } = this.#row;
    this.run = newRun();
    plan.isBegun = false;
    await rm(this.partial.path, { force: true }).catch(() => {});
    await this.#context.ledger.commit(() => this.#records.forgetWritten(number));
  }

  async #readBase(index: number, copyTo?: string): Promise<string | undefined> {
    const { plan } = this.#row;
    const { root, path } = plan.target;
    const request = { root, path, algorithm: SEGMENT_ALGORITHM, ...rangeAt(plan, index), copyTo };
    try {
      return (await this.#context.disk.hashRange(request)).digest;
    } catch (error) {
      // A copy that cannot be read is replaced, but a full disk must be waited for.
      if (asFailure(error).policy === 'hold') throw error;
      return undefined;
    }
  }

  #save(): Promise<void> {
    return this.#context.ledger.commit(() => this.#records.put(this.#row.key, this.#row.plan));
  }
}

function newRun(): number {
  return randomInt(2 ** 47);
}
