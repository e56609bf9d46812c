import { posix, win32 } from 'node:path';
import type { FlowConfig, Rule } from '../config/flow-config.ts';
import type { JobSpec } from '../config/job-line.ts';
import { urlPath } from '../config/url-path.ts';
import { Failure, refusal } from '../errors.ts';
import type { Announcement, FileOp } from '../message/announcement.ts';
import { compile, expandSetting, partsOf, type Expander } from './expansion.ts';
import { Layout, type Spot } from './layout.ts';
import { below, checkPath, checkWindowsName, joined, quoted } from './names.ts';
import { RuleList } from './rule-list.ts';
import { formerRelPath, relPathOf } from './upstream-path.ts';

export { fixedRoots } from './directory.ts';
export { expandSetting } from './expansion.ts';

/** A file operation in local terms. Its paths are absolute and inside the placement's root. */
export type LocalOp =
  | { readonly kind: 'remove' | 'mkdir' | 'rmdir' }
  | { readonly kind: 'link' | 'hlink'; readonly target: string }
  | {
      readonly kind: 'rename';
      readonly directory: boolean;
      /** Absent if the old file has no place here, so that the new one must be fetched. */
      readonly from: string | undefined;
      /** False if `from` is a guess, to be confirmed by its checksum. */
      readonly certain: boolean;
    };

/** In a flow that downloads nothing, `root` and `path` are empty and `fileOp` is absent. */
export interface Placement {
  /** The absolute folder that nothing may leave: the part of the directory that no message has a say in. */
  readonly root: string;
  /** Absolute, and strictly inside `root` as text. Symbolic links on the way are the writer's concern. */
  readonly path: string;
  readonly fileOp: LocalOp | undefined;
  readonly postBaseUrl: string;
  readonly postRelPath: string;
  readonly job?: JobSpec | undefined;
}

export interface Surroundings {
  readonly platform?: NodeJS.Platform;
  readonly cwd?: string;
  readonly now?: () => number;
}

interface Choice {
  readonly layout: Layout;
  readonly match: RegExpExecArray | undefined;
}

/** A folder from the config, in the forms that are needed, all with `/`. */
interface Folder {
  readonly absolute: string;
  /** Without the working directory, for announcements. */
  readonly written: string;
}

const FOLDERS_CACHED_MAX = 1000;

/** Decides whether a flow takes a file, where it goes, and what it is announced as. */
export class Placer {
  readonly #config: FlowConfig;
  readonly #windows: boolean;
  readonly #cwd: string;
  readonly #now: () => number;
  readonly #rules: RuleList;
  /** Only `accept` rules have one. */
  readonly #layouts = new Map<Rule, Layout>();
  readonly #unmatched: Choice | undefined;
  readonly #postBaseUrl: Expander | undefined;
  readonly #postBaseDir: Expander | undefined;
  readonly #baseDir: string | undefined;
  readonly #folders = new Map<string, Folder>();

  constructor(config: FlowConfig, { platform = process.platform, cwd, now = Date.now }: Surroundings = {}) {
    const { download, acceptUnmatched, post_baseUrl, post_baseDir, baseDir } = config.options;
    const expander = (text: string | undefined): Expander | undefined =>
      text === undefined ? undefined : compile(config, partsOf(config, text));
    this.#config = config;
    this.#windows = download && platform === 'win32';
    this.#cwd = download ? (cwd ?? process.cwd()) : '/';
    this.#now = now;
    this.#rules = new RuleList(config.rules);
    for (const rule of config.rules) {
      if (rule.accept) this.#layouts.set(rule, new Layout(config, rule, this.#windows));
    }
    this.#unmatched = acceptUnmatched
      ? { layout: new Layout(config, config.unmatched, this.#windows), match: undefined }
      : undefined;
    this.#postBaseUrl = expander(post_baseUrl);
    this.#postBaseDir = expander(post_baseDir);
    // A sender that watches has taken it off already.
    this.#baseDir =
      config.component === 'sender' && !config.input
        ? undefined
        : baseDir && posix.resolve('/', expandSetting(config, baseDir));
  }

  /** Undefined if the rules reject the file. Throws a refusal if it has no safe place. */
  place(message: Announcement, exchange: string): Placement | undefined {
    const choice = this.#choose(message.baseUrl, message.relPath);
    if (choice === undefined) return undefined;
    const { download } = this.#config.options;
    const now = this.#now();

    if (!download && this.#leavesPathAlone(choice.layout)) {
      const postBaseUrl = this.#postBaseUrl?.({
        message,
        exchange,
        match: choice.match,
        fileName: posix.basename(message.relPath),
        now,
      });
      return {
        root: '',
        path: '',
        fileOp: undefined,
        postBaseUrl: postBaseUrl ?? message.baseUrl,
        postRelPath: message.relPath,
      };
    }

    const rename = download ? message.rename : undefined;
    if (rename) checkPath(message.relPath);
    const spot = this.#locate(
      choice,
      rename || this.#fullRelPath(message, message.relPath),
      message,
      exchange,
      now,
    );
    const postBaseUrl = this.#postBaseUrl?.(spot.facts) ?? message.baseUrl;
    const postRelPath = this.#announcedPath(spot, postBaseUrl);
    if (!download) return { root: '', path: '', fileOp: undefined, postBaseUrl, postRelPath };

    const root = this.#folder(spot.directory).absolute;
    const fileOp = message.fileOp && this.#localOp(message.fileOp, choice, spot, root);
    return {
      root: this.#native(root),
      path: this.#native(joined(root, spot.inside)),
      fileOp,
      postBaseUrl,
      postRelPath,
      job: choice.layout.destination.job,
    };
  }

  #choose(baseUrl: string, relPath: string): Choice | undefined {
    const found = this.#rules.find(joined(baseUrl, relPath.startsWith('/') ? relPath.slice(1) : relPath));
    if (found === undefined) return this.#unmatched;
    const layout = this.#layouts.get(found.rule);
    return layout && { layout, match: found.match };
  }

  #leavesPathAlone({ destination: { directory, strip, flatten, filename } }: Layout): boolean {
    const { mirror, baseUrl_relPath, post_baseDir } = this.#config.options;
    return (
      mirror &&
      !baseUrl_relPath &&
      strip === 0 &&
      flatten === '/' &&
      (directory ?? filename ?? post_baseDir) === undefined
    );
  }

  #fullRelPath({ baseUrl, fileOp }: Announcement, relPath: string): string {
    const isFolder =
      fileOp?.kind === 'mkdir' || fileOp?.kind === 'rmdir' || (fileOp?.kind === 'rename' && fileOp.directory);
    const path = isFolder && relPath.endsWith('/') ? relPath.slice(0, -1) : relPath;
    return this.#config.options.baseUrl_relPath ? `${urlPath(baseUrl).slice(1)}/${path}` : path;
  }

  #locate(
    { layout, match }: Choice,
    path: string,
    message: Announcement,
    exchange: string,
    now: number,
  ): Spot {
    return layout.locate(path, message, exchange, match, now, this.#baseDir);
  }

  #folder(text: string): Folder {
    let folder = this.#folders.get(text);
    if (folder === undefined) {
      if (this.#folders.size >= FOLDERS_CACHED_MAX) this.#folders.clear();
      const absolute = this.#windows
        ? win32.resolve(this.#cwd, text).replaceAll('\\', '/')
        : posix.resolve(this.#cwd, text);
      folder = { absolute, written: posix.resolve('/', text) };
      this.#folders.set(text, folder);
    }
    return folder;
  }

  #native(path: string): string {
    return this.#windows ? path.replaceAll('/', '\\') : path;
  }

  #announcedPath({ directory, inside, facts }: Spot, postBaseUrl: string): string {
    const folder = this.#folder(directory);
    const base = this.#postBaseDir && this.#folder(this.#postBaseDir(facts));
    // An upload is not named after the folder that it passed through.
    const { output, options } = this.#config;
    if (base === undefined && options.download && !this.#postBaseUrl && output?.broker.kind === 'link')
      return inside;
    const served = base === folder ? inside : base && below(base.absolute, joined(folder.absolute, inside));
    const relPath = served ?? joined(folder.written, inside).slice(1);
    if (base === undefined || base.written === '/' || this.#postBaseUrl === undefined) return relPath;

    // post_baseDir may be the server's root while post_baseUrl points below it.
    const prefix = urlPath(postBaseUrl);
    if (prefix.length < 2 || this.#folder(prefix).written === base.written) return relPath;
    return below(prefix, `/${relPath}`) ?? relPath;
  }

  #localOp(op: FileOp, choice: Choice, spot: Spot, root: string): LocalOp {
    switch (op.kind) {
      case 'link':
      case 'hlink':
        return { kind: op.kind, target: this.#native(this.#linkTarget(op.target, choice, spot, root)) };
      case 'rename':
        return {
          kind: 'rename',
          directory: op.directory,
          ...(this.#formerPlace(op.from, choice, spot, root) ?? { from: undefined, certain: false }),
        };
      default:
        return { kind: op.kind };
    }
  }

  #linkTarget(target: string, choice: Choice, { inside, facts }: Spot, root: string): string {
    const { message, exchange, now } = facts;
    let path: string | undefined;
    if (target.startsWith('/')) {
      const relPath = relPathOf(target, message, this.#baseDir);
      const spot =
        relPath === undefined
          ? undefined
          : this.#locate(choice, this.#fullRelPath(message, relPath), message, exchange, now);
      path = spot ? spot.inside : below(root, posix.normalize(target));
    } else if (target !== '') {
      path = posix.join(posix.dirname(inside), target);
    }
    path = path?.replace(/\/$/, '');
    if (path === undefined || /^\.\.?(?:\/|$)/.test(path)) {
      throw refusal(`the link's target ${quoted(target)} is not inside ${this.#native(root)}`);
    }
    checkPath(path);
    if (this.#windows) path.split('/').forEach(checkWindowsName);
    return joined(root, path);
  }

  #formerPlace(
    from: string,
    { layout }: Choice,
    spot: Spot,
    root: string,
  ): { from: string; certain: boolean } | undefined {
    const { message, exchange, now } = spot.facts;
    // With a `rename` member, relPath does not say where the old file was put.
    if (message.rename || from === '') return undefined;
    const { strip } = layout.destination;
    const bareIsTop = this.#baseDir !== undefined || (typeof strip === 'number' && strip > 0);
    const former = formerRelPath(from, message, this.#baseDir, bareIsTop);
    const choice = former && this.#choose(message.baseUrl, former.relPath);
    if (former === undefined || choice === undefined) return undefined;
    try {
      const old = this.#locate(choice, this.#fullRelPath(message, former.relPath), message, exchange, now);
      const path = joined(this.#folder(old.directory).absolute, old.inside);
      const inside = below(root, path);
      return inside === undefined || inside === spot.inside
        ? undefined
        : { from: this.#native(path), certain: former.certain };
    } catch (error) {
      if (error instanceof Failure) return undefined;
      throw error;
    }
  }
}
