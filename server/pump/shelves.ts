import { hash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { isWithin, realLocation } from '../../src/core/disk/confinement.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Announcement } from '../../src/core/message/announcement.ts';
import { isPublicAt, permits, type Recipient, scopeOf, scopeOfKey } from '../../src/core/message/scope.ts';
import { type Holding, type Holdings, PUBLIC_SHELF } from './holdings.ts';

const FOLDERS_KEPT = 1000;

type Place = Pick<Holding, 'shelf' | 'relPath'>;

/**
 * Where the pump keeps files: the public tree, and a folder outside it for each scope. A shelf is named
 * by its scope and never changes hands, so no crash or re-post can show one scope's bytes to another.
 */
export class Shelves {
  readonly #config: PumpConfig;
  readonly #pump: string;
  readonly #holdings: Holdings;
  readonly #folders = new Map<string, string>();
  readonly #downloads = new Map<ServerResponse, Place>();
  #isReady = false;

  constructor(config: PumpConfig, holdings: Holdings) {
    this.#config = config;
    this.#pump = config.name.toLowerCase();
    this.#holdings = holdings;
  }

  /** Throws a refusal if its scope cannot be read. */
  of(message: Announcement): string {
    const scope = scopeOf(message);
    return !scope || isPublicAt(scope, this.#pump) ? PUBLIC_SHELF : scope.key;
  }

  folderOf(shelf: string): string {
    if (shelf === PUBLIC_SHELF) return this.#config.directory;
    let folder = this.#folders.get(shelf);
    if (folder !== undefined) return folder;
    if (this.#folders.size >= FOLDERS_KEPT) this.#folders.clear();
    folder = join(this.#config.privateDirectory, hash('sha256', shelf).slice(0, 32));
    this.#folders.set(shelf, folder);
    return folder;
  }

  pathOf({ shelf, relPath }: Place): string {
    return join(this.folderOf(shelf), relPath);
  }

  /** Notes a download for as long as it lasts. */
  serving(place: Place, response: ServerResponse): void {
    if (response.closed) return;
    this.#downloads.set(response, place);
    response.once('close', () => this.#downloads.delete(response));
  }

  /** Breaks off the downloads of a file that is about to be written over, or they would end as a mixture. */
  breakOff({ shelf, relPath }: Place): void {
    for (const [response, place] of this.#downloads)
      if (place.shelf === shelf && place.relPath === relPath) response.destroy();
  }

  /** Must come before anything is written to a shelf other than the public one. */
  prepare(): void {
    if (this.#isReady) return;
    const { directory, privateDirectory } = this.#config;
    if (isWithin(realLocation(directory), realLocation(privateDirectory)))
      throw refusal('the pump cannot keep it from others: its privateDirectory is inside its public tree');
    mkdirSync(privateDirectory, { recursive: true, mode: 0o700 });
    this.#isReady = true;
  }

  admits(shelf: string, recipient: Recipient): boolean {
    const scope = scopeOfKey(shelf);
    return !scope || permits(scope, recipient, this.#pump);
  }

  /** The shelf from which a recipient gets a path. What is not theirs looks like what is not there. */
  find(relPath: string, recipient: Recipient | undefined): string {
    const copies = recipient && this.#holdings.hasShelves ? this.#holdings.copiesOf(relPath) : [];
    return copies.find(({ shelf }) => recipient && this.admits(shelf, recipient))?.shelf ?? PUBLIC_SHELF;
  }
}
