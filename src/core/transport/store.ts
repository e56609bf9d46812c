import { posix } from 'node:path';
import type { Attributes } from '../disk/change.ts';
import type { Listed } from './transport.ts';

/** Stands for the login directory at the start of a path on a server, as in curl's URLs. */
export const HOME = '/~';

export interface Streamed {
  readonly size: number | undefined;
  /** May fail at any point, and can be read once. */
  readonly chunks: AsyncIterable<Uint8Array>;
}

export type Content = Uint8Array | Streamed;

export interface WriteAttributes extends Attributes {
  /** The file is unreadable until it is complete, where the protocol can do that. */
  readonly masked?: boolean | undefined;
}

/** The places on one server that files can be put in. Paths are absolute, with `/`. Whatever is denied fails. */
export interface Store {
  /** Resolves once the server has all of it. Without `rename`, the file appears whole or not at all. */
  write(path: string, content: Content, attributes: WriteAttributes, signal: AbortSignal): Promise<void>;
  /** Nothing, if the path is missing or the server will not say. */
  stat(path: string): Promise<Listed | undefined>;
  /** A missing file is no failure. */
  remove(path: string): Promise<void>;
  /** May fail if `to` exists. */
  readonly rename?: (from: string, to: string) => Promise<void>;
  /** Makes one level. Absent if the server has no folders. May fail if the folder exists. */
  readonly makeFolder?: (path: string, mode: number) => Promise<void>;
  /** Only if it is empty. */
  readonly removeFolder?: (path: string) => Promise<void>;
  readonly symlink?: (path: string, target: string) => Promise<void>;
}

export interface Upload {
  readonly path: string;
  /** Where the file is written first. Unset, it is written in place. */
  readonly temporary: string | undefined;
  readonly folderMode: number;
}

const FOLDERS_REMEMBERED = 10_000;

/** Puts files in a store so that no reader sees a part of one. */
export class Putter {
  readonly #store: Store;
  /** Each resolves with what kept it from being made, if anything did. */
  readonly #folders = new Map<string, Promise<unknown>>();

  constructor(store: Store) {
    this.#store = store;
  }

  put(upload: Upload, content: Content, attributes: WriteAttributes, signal: AbortSignal): Promise<void> {
    return this.create(upload, (path) => this.#store.write(path, content, attributes, signal));
  }

  /** Has `make` create something, in folders made for it, and gives that its name. A failure leaves no temporary. */
  async create(
    { path, temporary, folderMode }: Upload,
    make: (path: string) => Promise<void>,
  ): Promise<void> {
    const first = this.#store.rename ? temporary : undefined;
    const folders = [...new Set([path, first ?? path].map((each) => posix.dirname(each)))];
    // A drop box may take files and yet deny all else, so this counts only if the rest fails too.
    let obstacle: unknown;
    for (const folder of folders) obstacle ??= await this.#ensure(folder, folderMode);
    try {
      await make(first ?? path);
      if (first !== undefined) await this.replace(first, path);
    } catch (error) {
      folders.forEach((folder) => this.forget(folder));
      if (first !== undefined) await this.#store.remove(first).catch(() => {});
      throw obstacle ?? error;
    }
  }

  async makeFolder(path: string, mode: number): Promise<void> {
    this.forget(path);
    const obstacle = await this.#ensure(path, mode);
    if (obstacle) throw obstacle;
  }

  /** For a folder that may be gone, and so may those above it. */
  forget(folder: string): void {
    for (let path = folder; path.length > 1; path = posix.dirname(path)) this.#folders.delete(path);
  }

  /** Where a server will not rename over a file, the old one steps aside, and returns if that does not help. */
  async replace(from: string, to: string): Promise<void> {
    const store = this.#store;
    if (!store.rename) throw new Error('the server cannot rename files');
    try {
      await store.rename(from, to);
    } catch (error) {
      if ((await store.stat(to))?.kind !== 'file' || !(await store.stat(from))) throw error;
      const aside = `${from}.old`;
      await store.remove(aside);
      await store.rename(to, aside);
      try {
        await store.rename(from, to);
      } catch {
        await store.rename(aside, to);
        throw error;
      }
      await store.remove(aside);
    }
  }

  #ensure(folder: string, mode: number): Promise<unknown> {
    let made = this.#folders.get(folder);
    if (made) return made;
    if (this.#folders.size >= FOLDERS_REMEMBERED) this.#folders.clear();
    made = this.#make(folder, mode).catch((error: unknown) => error);
    this.#folders.set(folder, made);
    return made;
  }

  async #make(folder: string, mode: number): Promise<void> {
    const store = this.#store;
    const exists = async (): Promise<boolean> => (await store.stat(folder))?.kind === 'folder';
    if (!store.makeFolder || folder === '/' || folder === HOME || (await exists())) return;
    await this.#ensure(posix.dirname(folder), mode);
    try {
      await store.makeFolder(folder, mode);
    } catch (error) {
      if (!(await exists())) throw error;
    }
  }
}
