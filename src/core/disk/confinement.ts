import { lstatSync, realpathSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { refusal, systemCode } from '../errors.ts';

export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Where `path` is or would be, with every link on the way resolved. */
export function realLocation(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    const dangling = lstatSync(path, { throwIfNoEntry: false }) !== undefined;
    if (systemCode(error) !== 'ENOENT' || dangling || dirname(path) === path) throw error;
    return join(realLocation(dirname(path)), basename(path));
  }
}

/** Keeps one batch of operations inside their roots, whatever links lie on the way. */
export class Confinement {
  readonly #real = new Map<string, string>();

  /** The real location of `path`, which must be `root` or lie below it. */
  resolve(root: string, path: string): string {
    const real = this.#locate(path);
    if (!isWithin(this.#locate(root), real)) throw refusal(`${path} leads outside ${root} through a link`);
    return real;
  }

  /** To be called when a link or folder has changed. */
  forget(): void {
    this.#real.clear();
  }

  #locate(path: string): string {
    let real = this.#real.get(path);
    if (real === undefined) this.#real.set(path, (real = realLocation(path)));
    return real;
  }
}
