import type { Destination, FlowConfig } from '../config/flow-config.ts';
import type { Announcement } from '../message/announcement.ts';
import { cutBefore, directoryParts } from './directory.ts';
import { compile, type Expander, type Facts } from './expansion.ts';
import { checkFileName, checkPath, checkWindowsName } from './names.ts';
import { sundewName } from './sundew-name.ts';

/** A path in two parts: what the config made, and what the message had a say in. */
export interface Spot {
  /** As the config wrote it, with its dates filled in. */
  readonly directory: string;
  /** Checked segments joined by `/`; never empty. */
  readonly inside: string;
  readonly facts: Facts;
}

/** One rule's way of turning a `relPath` into a path. */
export class Layout {
  readonly destination: Destination;
  readonly #mirror: boolean;
  readonly #windows: boolean;
  readonly #head: Expander;
  readonly #tail: Expander | undefined;
  readonly #keywords: readonly string[] | undefined;

  constructor(config: FlowConfig, destination: Destination, windows: boolean) {
    const parts = directoryParts(config, destination.directory, windows);
    const [head, tail] = cutBefore(parts, ({ kind }) => kind === 'group' || kind === 'message');
    this.destination = destination;
    this.#mirror = config.options.mirror;
    this.#windows = windows;
    this.#head = compile(config, head);
    this.#tail = tail.length === 0 ? undefined : compile(config, tail);
    this.#keywords = destination.filename?.split(':');
  }

  /** Throws a refusal for a path that is unsafe or that names no file. */
  locate(
    path: string,
    message: Announcement,
    exchange: string,
    match: RegExpExecArray | undefined,
    now: number,
    baseDir: string | undefined,
  ): Spot {
    checkPath(path);
    const { flatten } = this.destination;
    const kept = this.#stripped(path);
    const nameStart = kept.lastIndexOf('/') + 1;
    const ownName = path.slice(path.lastIndexOf('/') + 1);
    checkFileName(ownName, path);

    const fileName = flatten === '/' ? ownName : kept.split('/').join(flatten);
    const name = this.#keywords ? sundewName(this.#keywords, fileName, message) : fileName;
    checkFileName(name, path);

    const facts = { message, exchange, match, fileName, now };
    let folders = this.#mirror ? kept.slice(0, nameStart) : '';
    if (baseDir !== undefined && `/${folders}`.startsWith(`${baseDir}/`))
      folders = folders.slice(baseDir.length);
    if (this.#tail) folders = `${this.#tail(facts)}/${folders}`;

    // Stripping, joining and variables can each make a `..` that the message did not have.
    const inside = withoutEmptySegments(folders) + name;
    checkPath(inside);
    if (this.#windows) inside.split('/').forEach(checkWindowsName);
    return { directory: this.#head(facts), inside, facts };
  }

  #stripped(path: string): string {
    const { strip } = this.destination;
    if (typeof strip !== 'number') {
      const name = path.slice(path.lastIndexOf('/') + 1);
      const rest = path.replace(strip, '');
      return rest.includes(name) ? rest : name;
    }
    let start = 0;
    for (let count = 0; count < strip; count++) {
      start = path.indexOf('/', start) + 1;
      // As in sr3, a path with too few folders loses none.
      if (start === 0) return path;
    }
    return path.slice(start);
  }
}

const EMPTY_SEGMENT = /(?:^|\/)\.?\//;

/** `folders` is empty or ends in a slash, and so is the result. */
function withoutEmptySegments(folders: string): string {
  return EMPTY_SEGMENT.test(folders) ? folders.replace(/(?<=^|\/)\.?\//g, '') : folders;
}
