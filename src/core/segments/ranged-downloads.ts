import { rm } from 'node:fs/promises';
import type { Attributes } from '../disk/change.ts';
import { PartialFile } from '../disk/partial-file.ts';
import { asFailure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Fetch } from '../flow/fetch.ts';
import { wrongChecksum } from '../flow/verify.ts';
import { AssemblyRecords, type AssemblyRow } from '../ledger/assemblies.ts';
import { NoRanges } from '../transport/transport.ts';
import { keepExpiring } from './expiry.ts';
import { asOneRange, fetchRange, type RangeFetch, type RangeFetcher } from './fetcher.ts';
import { countOf, type Geometry, rangeAt } from './geometry.ts';
import type { Keeper } from './plan.ts';
import { sideBySide } from './side-by-side.ts';
import { TrailingHash } from './trailing-hash.ts';

const LONGEST_RANGE = 16 * 2 ** 20;

interface Plan extends Geometry {
  readonly checksum: string | undefined;
  readonly temporary: string;
}

export interface LargeDownload extends Fetch {
  readonly attributes: Attributes;
  readonly signal: AbortSignal;
}

/** Fetches large files that have one checksum: in parallel ranges, which outlast a failure or a restart. */
export class RangedDownloads {
  readonly #context: FlowContext;
  readonly #fetcher: RangeFetcher;
  readonly #records: AssemblyRecords<Plan>;
  readonly #keeper: Keeper | undefined;
  readonly #running = new Set<string>();
  readonly #setAside = new Map<string, (() => void) | undefined>();

  constructor(context: FlowContext, fetcher: RangeFetcher, keeper: Keeper | undefined) {
    this.#keeper = keeper;
    this.#context = context;
    this.#fetcher = fetcher;
    this.#records = new AssemblyRecords(context.ledger, context.id, 'ranges');
    for (const row of this.#records.idleSince(Infinity)) this.#park(row);
    void keepExpiring(context, async (before) => {
      for (const row of this.#records.idleSince(before))
        if (!this.#running.has(row.key)) await this.#drop(row);
    });
  }

  /** Resolves with the stamp of the file, once it is verified and has its name. */
  async download(download: LargeDownload, algorithm: string): Promise<string | undefined> {
    const { disk, ledger, config } = this.#context;
    const { turn, target, attributes } = download;
    const { size = 0, identity } = turn.message;
    const segmentSize = Math.min(config.options.segmentSize, LONGEST_RANGE);
    const plan: Plan = { size, segmentSize, checksum: identity?.value, temporary: target.temporary };
    const number = await this.#open(target.path, plan);
    const row = { number, key: target.path, plan };
    this.#running.add(row.key);
    this.#unpark(row);
    let isSpoilt = false;
    try {
      const digest = await this.#fetch(download, row, algorithm).catch(async (error: unknown) => {
        if (!(error instanceof NoRanges)) throw error;
        isSpoilt = true;
        await ledger.commit(() => this.#records.clear(number));
        const whole = { ...download, transport: () => asOneRange(download.transport()) };
        return this.#fetch(whole, { ...row, plan: { ...plan, segmentSize: size } }, algorithm);
      });
      isSpoilt = true;
      if (digest !== plan.checksum) throw wrongChecksum(algorithm);
      turn.onCancel = undefined;
      const stamp = await disk.commit(target, { kind: 'file', bytes: undefined, ...attributes });
      void ledger.commit(() => this.#records.remove(number));
      return stamp;
    } catch (error) {
      const isFinal = asFailure(turn.cancelled ?? error).policy === 'refuse';
      if (isSpoilt || isFinal || this.#records.bytesOf(number, size, segmentSize) === 0)
        await this.#drop(row);
      else this.#park(row);
      throw error;
    } finally {
      this.#running.delete(row.key);
    }
  }

  /** Drops what an unfinished download left of a path that has since been written or removed. */
  settled(path: string): Promise<void> | undefined {
    const row = this.#setAside.has(path) ? this.#records.get(path) : undefined;
    return row && this.#drop(row);
  }

  async #open(path: string, plan: Plan): Promise<number> {
    const { disk, ledger } = this.#context;
    const old = this.#records.get(path);
    const isSame = JSON.stringify(old?.plan) === JSON.stringify(plan);
    if (old && isSame && (await disk.inspect(plan.temporary))?.kind === 'file') return old.number;
    if (old) await this.#drop(old);
    let number = 0;
    await ledger.commit(() => (number = this.#records.put(path, plan)));
    return number;
  }

  /** The checksum is taken from the file itself, so what an earlier try left there is checked as well. */
  async #fetch(
    download: LargeDownload,
    { number, plan }: AssemblyRow<Plan>,
    algorithm: string,
  ): Promise<string> {
    const { disk, ledger, activity } = this.#context;
    const { turn, target, attributes, signal } = download;
    const transport = download.transport();
    const partial = new PartialFile(plan.temporary);
    const kept = this.#records.bytesOf(number, plan.size, plan.segmentSize);
    const count = countOf(plan);
    let created = kept > 0 ? Promise.resolve() : undefined;
    using transfer = activity.transfers.begin('receiving', turn.message, target.path, kept);
    await using hash = new TrailingHash(disk, { path: partial.path, algorithm }, plan.segmentSize);
    await sideBySide(count, async (position) => {
      const range = rangeAt(plan, position);
      if (kept > 0 && this.#records.segment(number, position)) return hash.wrote(position, range.size);
      const request: RangeFetch = {
        transport,
        file: turn.message,
        range,
        transfer,
        signal,
        into: async () => {
          await (created ??= partial.create(disk, target, attributes));
          return { partial, offset: range.offset };
        },
        came: () => turn.progress++,
        wrote: (bytes) => hash.wrote(position, bytes),
      };
      if (count === 1) return fetchRange(request);
      await this.#fetcher.fetch(request);
      await partial.sync();
      await ledger.commit(() =>
        this.#records.setSegment(number, { position, digest: '', inBase: 0, announced: 1, run: 0 }),
      );
    });
    return await hash.digest();
  }

  #park({ number, key, plan }: AssemblyRow<Plan>): void {
    this.#setAside.set(
      key,
      this.#keeper?.setAside(this.#records.bytesOf(number, plan.size, plan.segmentSize)),
    );
  }

  #unpark({ key }: AssemblyRow<Plan>): void {
    this.#setAside.get(key)?.();
    this.#setAside.delete(key);
  }

  async #drop(row: AssemblyRow<Plan>): Promise<void> {
    const { number, plan } = row;
    await rm(plan.temporary, { force: true }).catch(() => {});
    this.#unpark(row);
    await this.#context.ledger.commit(() => this.#records.remove(number));
  }
}
