import { basename, dirname } from 'node:path';
import type { Entry } from '../../disk/entry.ts';
import type { FlowContext } from '../../flow/context.ts';
import { following, targetOf } from '../links.ts';
import { isTemporaryName } from '../temporary-names.ts';

const NAMES_TOLD_MAX = 20;

/** The file system as a watch sees it: without what it skips, and through the links that it follows. */
export class View {
  readonly #context: FlowContext;
  readonly #told = new Set<string>();

  constructor(context: FlowContext) {
    this.#context = context;
  }

  async inspect(path: string): Promise<Entry | undefined> {
    const entry = await this.#context.disk.inspect(path);
    if (entry?.kind !== 'link' || following(this.#context.config.options) !== 'instead') return entry;
    return (await targetOf(path))?.entry ?? entry;
  }

  openForWriting(paths: readonly string[]): Promise<Set<string>> {
    return this.#context.disk.openForWriting(paths);
  }

  isTemporary(path: string): boolean {
    return isTemporaryName(basename(path), this.#context.config.options.inflight);
  }

  /** Whether the path, or a folder between it and `top`, is left out. */
  skips(path: string, top: string): boolean {
    for (let each = path; each.length > top.length; each = dirname(each)) {
      // The node's own state holds secrets, and changes with every file sent.
      if (each === this.#context.stateDir) return true;
      if (this.isTemporary(each)) return this.#tell(basename(each));
    }
    return false;
  }

  #tell(name: string): true {
    if (this.#told.size < NAMES_TOLD_MAX && !this.#told.has(name)) {
      const last = this.#told.add(name).size === NAMES_TOLD_MAX ? '; no more such names will be logged' : '';
      this.#context.log.info(`skipping ${name}: it has a temporary name${last}`);
    }
    return true;
  }
}
