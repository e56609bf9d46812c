import { lstatSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type FSWatcher, watch } from 'chokidar';
import { isWithin } from '../../disk/confinement.ts';

// Linux queues 16,384 events for a process and drops the rest, and Node does not say so.
const FLOOD_EVENTS = 8000;
const floodListeners = new Set<() => void>();
let turn = 0;
let eventsThisTurn = 0;

export interface FolderListener {
  /**
   * `named`: the path was created, renamed or removed. Otherwise it was written to. `before` is the
   * path of a name event that came with this one and just ahead of it, as in a rename within the tree.
   */
  changed(path: string, named: boolean, before: string | undefined): void;
  folderAdded(path: string): void;
  /** Events may have been lost. */
  readonly flooded: () => void;
  failed(error: unknown): void;
}

function countEvent(): void {
  if (eventsThisTurn++ === 0) setImmediate(() => ([turn, eventsThisTurn] = [turn + 1, 0]));
  if (eventsThisTurn === FLOOD_EVENTS) for (const flooded of floodListeners) flooded();
}

/**
 * The system's events for a tree. chokidar follows the folders alone, and we take its raw events for
 * files: tracking each file too would cost it hundreds of megabytes in a large tree, and hide renames.
 */
export class FolderEvents {
  /** Resolves once every folder is watched, or on closing. */
  readonly ready: Promise<void>;
  readonly #ready = Promise.withResolvers<void>();
  readonly #watcher: FSWatcher;
  readonly #listener: FolderListener;

  constructor(given: string, recursive: boolean, listener: FolderListener) {
    // chokidar would watch a link itself, and not the folder behind it.
    const root = realpathSync(given);
    const asGiven = (path: string): string => (root === given ? path : join(given, path.slice(root.length)));
    const folders = new Set([root]);
    const isFolder = (path: string): boolean => {
      try {
        return lstatSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
      } catch {
        return false;
      }
    };
    let started = false;
    let justNamed: { readonly path: string; readonly turn: number } | undefined;
    this.#listener = listener;
    floodListeners.add(listener.flooded);
    this.#watcher = watch(root, {
      atomic: false,
      followSymlinks: false,
      ignored: (path, stats) =>
        !folders.has(resolve(path)) && !(recursive && (stats?.isDirectory() ?? isFolder(path))),
    })
      .on('addDir', (path) => {
        folders.add(resolve(path));
        if (started) listener.folderAdded(asGiven(resolve(path)));
      })
      .on('unlinkDir', (path) => resolve(path) !== root && folders.delete(resolve(path)))
      .on('raw', (event, name, details) => {
        const { watchedPath } = details as { watchedPath?: string };
        countEvent();
        if (!name || watchedPath === undefined) return listener.flooded();
        const path = join(watchedPath, name);
        const named = event === 'rename';
        const before = named && justNamed?.turn === turn ? justNamed.path : undefined;
        justNamed = named ? { path, turn } : undefined;
        if (path !== root && isWithin(root, path)) listener.changed(asGiven(path), named, before);
      })
      .on('error', (error) => listener.failed(error))
      .once('ready', () => {
        started = true;
        this.#ready.resolve();
      });
    this.ready = this.#ready.promise;
  }

  close(): Promise<void> {
    floodListeners.delete(this.#listener.flooded);
    this.#ready.resolve();
    return this.#watcher.close();
  }
}
