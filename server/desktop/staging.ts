import { createWriteStream } from 'node:fs';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join, normalize, sep } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { isWithin } from '../../src/core/disk/confinement.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { checkFileName, checkPath, checkWindowsName } from '../../src/core/placement/names.ts';

const ABANDONED_MS = 86_400_000;

/** The folders and name of an uploaded file. Throws if the system could take them for another place. */
export function stagedParts(relPath: string, platform: NodeJS.Platform = process.platform): string[] {
  checkPath(relPath);
  const parts = relPath.split('/');
  for (const part of parts) checkFileName(part, relPath);
  if (platform === 'win32') parts.forEach(checkWindowsName);
  return parts;
}

/** Copies of files that were dropped on a browser, kept until everyone has them. */
export class Staging {
  readonly #root: string;
  readonly #ledger: Ledger;

  constructor(stateDir: string, ledger: Ledger) {
    this.#root = join(stateDir, 'dropped');
    this.#ledger = ledger;
  }

  holds(path: string): boolean {
    return isWithin(this.#root, normalize(path));
  }

  /** Resolves with the path of the dropped item that the file is, or is in. */
  async take(batch: string, relPath: string, bytes: Readable): Promise<string> {
    if (!/^[\da-f-]{36}$/.test(batch)) throw new Error('a batch is named by a UUID');
    const parts = stagedParts(relPath);
    const path = join(this.#root, batch, ...parts);
    await mkdir(dirname(path), { recursive: true });
    await pipeline(bytes, createWriteStream(path, { flags: 'wx', flush: true }));
    return join(this.#root, batch, ...parts.slice(0, 1));
  }

  /** `waiting` are the paths of drops that are not in the ledger yet. */
  async sweep(waiting: () => readonly string[]): Promise<void> {
    for (const batch of await readdir(this.#root).catch(() => [])) {
      const folder = join(this.#root, batch);
      const age = Date.now() - (await stat(folder)).mtimeMs;
      if (waiting().some((path) => isWithin(folder, path))) continue;
      // With max(), SQLite takes the state from each file's latest post.
      const states = this.#ledger.all<{ state: string | null }>(
        `SELECT DISTINCT state FROM (SELECT state, max(number) FROM posts WHERE local_path > ? AND local_path < ? GROUP BY local_path)`,
        folder + sep,
        `${folder}~`,
      );
      const isSpent =
        states.length > 0 ? states.every(({ state }) => state === 'delivered') : age > ABANDONED_MS;
      if (isSpent) await rm(folder, { recursive: true, force: true });
    }
  }
}
