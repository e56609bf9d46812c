import { readdir, realpath, stat } from 'node:fs/promises';
import type { Dirent, Stats } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { InFlight } from '../async/in-flight.ts';
import type { Entry } from '../disk/entry.ts';
import { describe, refusal, systemCode } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import { isPartialName } from '../flow/partial-names.ts';
import { PostKeys } from '../ledger/post-keys.ts';
import { checksumOfUncut } from '../segments/uncut.ts';
import { following, targetOf } from './links.ts';
import type { Source } from './source.ts';

const WINDOW = 600;

function kindOf(found: Dirent | Stats): Entry['kind'] {
  return found.isFile()
    ? 'file'
    : found.isDirectory()
      ? 'folder'
      : found.isSymbolicLink()
        ? 'link'
        : 'special';
}

/** One pass over files and folders. A path that fails is counted and logged, and stops no other. */
export class PostPass {
  readonly #context: FlowContext;
  readonly #source: Source;
  readonly #key: string | undefined;
  readonly #keys: PostKeys;
  readonly #inFlight = new InFlight();
  readonly #followed = new Set<string>();
  /** The local path behind each announced one. */
  readonly #taken = new Map<string, string>();

  constructor(context: FlowContext, source: Source, key: string | undefined) {
    this.#context = context;
    this.#source = source;
    this.#key = key;
    this.#keys = new PostKeys(context.ledger, context.config.name);
  }

  /** Resolves once every announcement is in the ledger. */
  async run(paths: readonly string[]): Promise<void> {
    const { realpathPost } = this.#context.config.options;
    for (const given of new Set(paths.map((path) => resolve(path)))) {
      await this.#guard(given, async () => {
        const path = realpathPost ? await realpath(given) : given;
        // A link named by the user stands for what it points to.
        await this.#visit(path, kindOf(await stat(path)), dirname(path), true);
      });
    }
    await this.#inFlight.atMost(0);
  }

  async #visit(path: string, kind: Entry['kind'], top: string, named: boolean): Promise<void> {
    const { config, stopping } = this.#context;
    if (named && kind === 'special') throw refusal('it is not a file or a folder');
    const follows = kind === 'link' ? following(config.options) : undefined;
    const target = follows && (await targetOf(path));
    if (target && follows === 'instead') return this.#visit(path, target.entry.kind, top, false);
    this.#inFlight.track(this.#guard(path, () => this.#announce(path, kind, top)));
    if (target && !this.#followed.has(target.path)) {
      this.#followed.add(target.path);
      await this.#visit(target.path, target.entry.kind, top, false);
    }
    if (kind !== 'folder' || !(named || config.options.recursive)) return;
    await this.#guard(path, async () => {
      for (const found of await readdir(path, { withFileTypes: true })) {
        if (stopping.aborted) return;
        if (this.#inFlight.count >= WINDOW) await this.#inFlight.atMost(WINDOW / 2);
        if (!isPartialName(found.name)) await this.#visit(join(path, found.name), kindOf(found), top, false);
      }
    });
  }

  async #announce(path: string, kind: Entry['kind'], top: string): Promise<void> {
    const { activity, config, log } = this.#context;
    const key = this.#key;
    const address = this.#source.addressOf(path, top);
    const relPath = this.#source.wanted(address, kind);
    if (relPath === undefined) {
      if (kind === 'file') activity.skipped(path, 'left out by the rules or fileEvents');
      else if (kind === 'special') log.warn(`not sending ${path}: it is not a file or a folder`);
      else if (kind === 'link' && !config.options.fileEvents.has('link'))
        log.warn(`not sending the link ${path}`);
      return;
    }
    const rival = this.#taken.get(address.relPath);
    if (rival === path) return;
    if (rival !== undefined && kind !== 'folder')
      throw refusal(`it would replace ${rival} as ${relPath}; post_baseDir keeps them apart`, 409);
    this.#taken.set(address.relPath, path);
    const description = await this.#source.describe(path, kind);
    // Only a checksum can tell a repeat from a change.
    const content =
      key !== undefined && description.firstSegment
        ? await checksumOfUncut(this.#context.disk, path, config.options.segmentSize)
        : description.content;
    const before = key === undefined ? undefined : this.#keys.contentOf(key, relPath);
    if (before === content) return activity.skipped(path, `already posted with the id ${key}`);
    if (before !== undefined) throw refusal(`it has changed since it was posted with the id ${key}`, 409);
    const record = key === undefined ? undefined : (): void => this.#keys.set(key, relPath, content);
    await this.#source.announce(address, description, {
      id: key,
      extra: key === undefined ? undefined : { key },
      placedAs: relPath,
      record,
    });
  }

  async #guard(path: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (this.#context.stopping.aborted) return;
      const cause = basename(path).includes('\uFFFD')
        ? 'its name is not valid UTF-8'
        : systemCode(error) === 'ENOENT'
          ? 'no such file or folder'
          : describe(error);
      this.#context.activity.failed(path, `not posted: ${cause}`);
    }
  }
}
