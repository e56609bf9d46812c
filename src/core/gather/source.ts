import { randomInt, randomUUID } from 'node:crypto';
import { readlink } from 'node:fs/promises';
import { basename, dirname, join, parse, relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Output } from '../config/flow-config.ts';
import { isWithin, realLocation } from '../disk/confinement.ts';
import type { Entry } from '../disk/entry.ts';
import { refusal } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Pipeline } from '../flow/pipeline.ts';
import { isWantedEvent } from '../flow/select.ts';
import type { Announcement, FileOp, Identity } from '../message/announcement.ts';
import { digestAlgorithm, SEGMENTED_METHOD, versionOf } from '../message/identity.ts';
import { formatTime } from '../message/time.ts';
import { expandSetting } from '../placement/place.ts';
import { isLarge } from '../segments/geometry.ts';
import { describeUncut } from '../segments/uncut.ts';
import { PostClock } from './post-clock.ts';
import { takeAndRecord } from './taking.ts';

type Members = Partial<Announcement>;

/** One state of a local file, folder or link, ready to be announced. */
export interface Description {
  readonly entry: Entry;
  /** Equal for equal content: a checksum or a link's target. */
  readonly content: string;
  readonly members: Members;
  /** Names the version of a file whose checksum is not known yet. */
  readonly firstSegment?: Identity;
}

/** Where a local path stands in announcements. */
export interface Address {
  readonly localPath: string;
  readonly baseUrl: string;
  readonly relPath: string;
}

export interface Posting {
  readonly id?: string | undefined;
  /** More members for the announcement. */
  readonly extra?: Announcement['extra'];
  /** An earlier file of this name was announced. */
  readonly replaces?: boolean;
  /** What `wanted` gave for it, which saves placing it again. */
  readonly placedAs?: string;
  readonly record?: (() => void) | undefined;
}

interface Expanded {
  /** The second for which the values hold. */
  readonly at: number;
  readonly baseUrl: string;
  readonly baseDir: string | undefined;
  readonly rename: string | undefined;
}

const KIND_OF = { file: undefined, folder: 'mkdir', link: 'link' } as const;
const ANY_TIME = formatTime(0);

/** Makes the announcements of local files, for post and watch. */
export class Source {
  readonly #context: FlowContext;
  readonly #pipeline: Pipeline;
  readonly #output: Output | undefined;
  readonly #clock: PostClock;
  readonly #writesWis2: boolean;
  #expanded: Expanded | undefined;

  constructor(context: FlowContext, pipeline: Pipeline, output: Output | undefined) {
    this.#context = context;
    this.#pipeline = pipeline;
    this.#output = output;
    this.#clock = new PostClock(context.ledger);
    this.#writesWis2 = [output, ...context.config.moreOutputs].some((each) => each?.format === 'wis');
  }

  /** `top` is the folder that uploads are named from when there is no `post_baseDir`. */
  addressOf(localPath: string, top: string): Address {
    const { baseUrl, baseDir } = this.#settings();
    const { component, options } = this.#context.config;
    const uploads = options.post_baseUrl === undefined || component === 'sender';
    const base = baseDir ?? (uploads ? top : parse(localPath).root);
    // The working directory has its links resolved, so it may reach the same folder by another name.
    const [from, path] = isWithin(base, localPath)
      ? [base, localPath]
      : [realLocation(base), join(realLocation(dirname(localPath)), basename(localPath))];
    if (!isWithin(from, path)) throw refusal(`it is not below post_baseDir ${base}`);
    const below = path.slice(from.endsWith(sep) ? from.length : from.length + 1);
    const url = component === 'sender' ? pathToFileURL(base).href : baseUrl;
    return { localPath, baseUrl: url, relPath: sep === '/' ? below : below.replaceAll(sep, '/') };
  }

  /** The path as it would be announced, or nothing if the rules or `fileEvents` leave it out. */
  wanted({ baseUrl, relPath }: Address, kind: Entry['kind']): string | undefined {
    if (kind === 'special' || relPath === '' || !isWantedEvent(this.#context.config.options, KIND_OF[kind]))
      return undefined;
    return this.#pipeline.place({ pubTime: ANY_TIME, baseUrl, relPath }, '')?.postRelPath;
  }

  /** Fails if a file changes while it is read. */
  async describe(path: string, kind: Entry['kind'], known?: Entry): Promise<Description> {
    const { disk, config } = this.#context;
    const { identity: choice, permCopy, timeCopy } = config.options;
    const algorithm = kind === 'file' ? digestAlgorithm({ method: choice.method, value: '' }) : undefined;
    const { segmentSize } = config.options;
    const cuts =
      kind === 'file' &&
      !config.options.download &&
      this.#output?.broker.kind === 'link' &&
      choice.method !== SEGMENTED_METHOD;
    const limit = cuts ? 2 * segmentSize : undefined;
    const hashed = algorithm === undefined ? undefined : await disk.hash({ path, algorithm, limit });
    const entry = hashed?.entry ?? known ?? (await disk.inspect(path));
    if (!entry) throw refusal('it is gone', 404);
    if (kind === 'link') {
      const target = this.#linkTarget(path, await readlink(path));
      return { entry, content: target, members: { fileOp: { kind: 'link', target } } };
    }
    const mode = permCopy ? entry.mode.toString(8) : undefined;
    if (kind === 'folder') return { entry, content: '', members: { fileOp: { kind: 'mkdir' }, mode } };
    const mtime = timeCopy ? timeOf(entry) : undefined;
    if (cuts && isLarge(entry.size, segmentSize)) {
      const { extra, ...rest } = await describeUncut(disk, path, segmentSize);
      return { ...rest, members: { size: rest.entry.size, mode, mtime, extra } };
    }
    const identity = hashed
      ? { method: choice.method, value: hashed.digest }
      : standIn(choice.method, choice.value);
    const content = hashed?.digest ?? `${entry.size} ${entry.mtime}`;
    return { entry, content, members: { size: entry.size, identity, mode, mtime } };
  }

  /** Resolves once the announcement is in the ledger: false if the flow's filters left it out after all. */
  announce(
    address: Address,
    { entry, members, firstSegment }: Description,
    posting: Posting,
  ): Promise<boolean> {
    return this.#submit(address, members, posting, entry, firstSegment);
  }

  async announceRemoval(address: Address, kind: Entry['kind'], posting: Posting): Promise<boolean> {
    const fileOp: FileOp = { kind: kind === 'folder' ? 'rmdir' : 'remove' };
    const wanted = address.relPath !== '' && isWantedEvent(this.#context.config.options, fileOp.kind);
    return wanted && this.#submit(address, { fileOp }, posting, undefined);
  }

  async #submit(
    address: Address,
    members: Members,
    { id, extra, placedAs, record, replaces }: Posting,
    entry: Entry | undefined,
    firstSegment?: Identity,
  ): Promise<boolean> {
    const { localPath, baseUrl, relPath } = address;
    const { activity, config } = this.#context;
    const { fileAgeMax } = config.options;
    // The pipeline goes by the announced time, which may not travel.
    if (entry?.kind === 'file' && fileAgeMax > 0 && Date.now() - entry.mtime > fileAgeMax) {
      activity.skipped(relPath, 'older than fileAgeMax');
      return false;
    }
    const { rename } = this.#settings();
    const source = config.options.source ?? this.#output?.broker.user;
    const message = {
      pubTime: this.#clock.next(),
      baseUrl,
      relPath,
      source,
      id: id ?? randomUUID(),
      rename: rename?.endsWith('/') ? rename + basename(localPath) : rename,
      // WIS2 caches pass over a name that they know, unless it comes as an update.
      extra: replaces && this.#writesWis2 ? { ...extra, linkRel: 'update' } : extra,
      ...members,
    };
    if (members.extra) message.extra = { ...extra, ...members.extra };
    // The time names the version even when it does not travel.
    if (entry?.kind === 'file')
      message.version = versionOf({
        pubTime: message.pubTime,
        baseUrl,
        source,
        size: members.size,
        // A re-post knows only the path that was announced.
        relPath:
          (!config.options.download &&
            ((rename === undefined && placedAs) || this.#pipeline.place(message, '')?.postRelPath)) ||
          relPath,
        // A random checksum is new at each post of the same state.
        identity: firstSegment ?? (message.identity?.method === 'random' ? undefined : message.identity),
        mtime: timeOf(entry),
      });
    const task = { message, exchange: '', localPath, record };
    if (!config.options.download) return (await this.#pipeline.attempt(task)) === 'passed on';
    // A sender's failures are the pipeline's to retry.
    await takeAndRecord(this.#context, this.#pipeline, task);
    return true;
  }

  /** An absolute target within the tree would mean nothing elsewhere, so it travels as a relative one. */
  #linkTarget(path: string, target: string): string {
    const { baseDir } = this.#settings();
    const inTree = baseDir !== undefined && isWithin(baseDir, target);
    return (inTree ? relative(dirname(path), target) : target).replaceAll(sep, '/');
  }

  /** These may hold dates, so they are expanded anew each second. */
  #settings(): Expanded {
    const at = Math.floor(Date.now() / 1000);
    if (this.#expanded?.at === at) return this.#expanded;
    const { config } = this.#context;
    const { post_baseUrl, post_baseDir, rename } = config.options;
    const expand = (text: string | undefined): string | undefined => text && expandSetting(config, text);
    const baseDir = expand(config.component === 'sender' ? config.options.baseDir : post_baseDir);
    const baseUrl = expand(post_baseUrl) ?? this.#output?.broker.label ?? '';
    return (this.#expanded = { at, baseUrl, baseDir: baseDir && resolve(baseDir), rename: expand(rename) });
  }
}

function timeOf({ mtime }: Entry): string {
  return formatTime(Math.round(mtime * 1000));
}

/** The identities that are not computed from the bytes. */
function standIn(method: string, value: string | undefined): Identity | undefined {
  if (method === 'random') return { method, value: String(randomInt(10_000)).padStart(4, '0') };
  return method === 'none' || value === undefined ? undefined : { method, value };
}
