import * as fs from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { Failure, refusal, systemCode } from '../errors.ts';
import type { Attributes, Change, Target } from './change.ts';
import { Confinement } from './confinement.ts';
import { entryOf, stampOf } from './entry.ts';
import { inspect } from './reading.ts';
import { type OpenFile, syncFiles, syncFolders } from './syncing.ts';
import { createTemporary } from './temporary.ts';

const { O_WRONLY, O_NOFOLLOW } = fs.constants;

type Name = Pick<Target, 'root' | 'path' | 'ownStamp'>;

/** One change on its way through a batch. */
interface Step extends Change {
  fd: number | undefined;
  device: number;
  /** The stamp of what now has the name, or nothing after a removal. */
  stamp: string | undefined;
  error: unknown;
}

/**
 * The one place where a received file takes its name: write under a temporary name, sync, rename,
 * sync the folder. Each phase runs for the whole batch, so that the syncs overlap.
 */
export async function commitChanges(
  changes: readonly Change[],
): Promise<PromiseSettledResult<string | undefined>[]> {
  const batch = new Batch();
  const steps = changes.map(({ target, action }): Step => ({
    target,
    action,
    fd: undefined,
    device: 0,
    stamp: undefined,
    error: undefined,
  }));
  for (const step of steps) attempt(step, () => batch.write(step));
  const written = steps.filter((step): step is Step & OpenFile => step.fd !== undefined && !step.error);
  const syncErrors = await syncFiles(written);
  written.forEach((step, index) => (step.error = syncErrors[index]));
  for (const step of steps) attempt(step, () => batch.name(step));
  const folderError = await batch.syncFolders();
  return steps.map(({ stamp, error = folderError }) =>
    error === undefined ? { status: 'fulfilled', value: stamp } : { status: 'rejected', reason: error },
  );
}

function attempt(step: Step, phase: () => void): void {
  try {
    phase();
  } catch (error) {
    step.error ??= error;
  }
}

function applyAttributes(fd: number, { mode, mtime, atime }: Attributes): void {
  try {
    if (mode !== undefined) fs.fchmodSync(fd, mode);
    if (mtime !== undefined) fs.futimesSync(fd, (atime ?? mtime) / 1000, mtime / 1000);
  } catch (error) {
    // FAT and many shares keep no modes; the file matters more.
    if (!['EPERM', 'ENOTSUP', 'ENOSYS'].includes(systemCode(error) ?? '')) throw error;
  }
}

function lookalike({ path }: Name): Failure {
  return refusal(`this file system takes ${path} for the name of another file`, 409);
}

class Batch {
  readonly #confinement = new Confinement();
  readonly #made = new Set<string>();
  readonly #changed = new Set<string>();
  readonly #listings = new Map<string, Set<string>>();

  write(step: Step): void {
    const { target, action } = step;
    if (action.kind !== 'file' && action.kind !== 'prepare') return;
    this.#makeFoldersFor(target);
    if (action.kind === 'prepare') return fs.rmSync(target.temporary, { force: true });
    step.fd = action.bytes
      ? createTemporary(target.temporary, action)
      : fs.openSync(target.temporary, O_WRONLY | O_NOFOLLOW);
    if (action.bytes) fs.writeFileSync(step.fd, action.bytes);
    applyAttributes(step.fd, action);
    const entry = entryOf(fs.fstatSync(step.fd));
    step.stamp = stampOf(entry);
    step.device = entry.device;
  }

  name(step: Step): void {
    const { target, action, fd } = step;
    if (fd !== undefined) {
      attempt(step, () => fs.closeSync(fd));
      if (step.error === undefined) attempt(step, () => this.#rename(target.temporary, target));
      if (step.error !== undefined) fs.rmSync(target.temporary, { force: true });
    } else if (action.kind !== 'file' && action.kind !== 'prepare') {
      this.#operate(step);
      const entry = inspect(target.path);
      step.stamp = entry && stampOf(entry);
    }
  }

  syncFolders(): Promise<unknown> {
    return syncFolders(this.#changed);
  }

  #operate({ target, action }: Change): void {
    const { root, path, temporary } = target;
    if (action.kind === 'remove') return this.#remove(target);
    if (action.kind === 'keep') return this.#keep(target);
    if (action.kind === 'mkdir') {
      if (target.isDirect && inspect(path)?.kind === 'link') this.#remove(target);
      return this.#makeFolder(target, path);
    }
    this.#makeFoldersFor(target);
    fs.rmSync(temporary, { force: true });
    try {
      if (action.kind === 'link') {
        // Relative between real places, so that no chain of links can climb out.
        const from = this.#confinement.resolve(root, dirname(path));
        const folder = this.#confinement.resolve(root, action.to === root ? root : dirname(action.to));
        const to = action.to === root ? folder : join(folder, basename(action.to));
        // A link that was here before may lead outside, and must not get a second name.
        if (fs.existsSync(to)) this.#confinement.resolve(root, action.to);
        fs.symlinkSync(relative(from, to) || '.', temporary);
        this.#rename(temporary, target);
      } else if (action.kind === 'hlink') {
        fs.linkSync(this.#confinement.resolve(root, action.from), temporary);
        this.#rename(temporary, target);
      } else if (action.kind === 'move') {
        this.#move({ root, path: action.from, ownStamp: action.fromStamp }, target);
      }
    } finally {
      fs.rmSync(temporary, { force: true });
      this.#forgetFolders();
    }
  }

  #keep(target: Target): void {
    if (target.isDirect) this.#checkWayTo(target, dirname(target.path));
    if (this.#isLookalike(target, '')) throw lookalike(target);
    // A crash may have come between a rename and its sync, or in the midst of a later try.
    this.#changed.add(target.path).add(dirname(target.path));
    fs.rmSync(target.temporary, { force: true });
  }

  #move(old: Name, target: Target): void {
    const from = old.path;
    this.#checkWayTo(target, dirname(from));
    const moving = entryOf(fs.lstatSync(from));
    if (this.#isLookalike(old, stampOf(moving))) throw lookalike(old);
    const inside =
      moving.kind === 'folder' ? fs.readdirSync(from, { recursive: true, withFileTypes: true }) : [];
    if (inside.some((entry) => entry.isSymbolicLink())) {
      throw refusal(`${from} holds links, which could point outside ${target.root} after a move`);
    }
    // If only the letter case changes, the file may find itself in its new place.
    const occupant = inspect(target.path);
    const isItself = occupant !== undefined && stampOf(occupant) === stampOf(moving);
    this.#rename(from, isItself ? { ...target, ownStamp: stampOf(moving) } : target);
    this.#changed.add(dirname(from));
    this.#listings.clear();
  }

  #remove(target: Target): void {
    const { root, path, temporary } = target;
    if (!inspect(dirname(path))) return;
    this.#confinement.resolve(root, dirname(path));
    if (inspect(temporary)) fs.unlinkSync(temporary);
    const entry = inspect(path);
    if (!entry || this.#isLookalike(target, stampOf(entry))) return;
    if (entry.kind === 'folder') fs.rmdirSync(path);
    else fs.unlinkSync(path);
    this.#changed.add(dirname(path));
    this.#listings.get(dirname(path))?.delete(basename(path));
    if (entry.kind !== 'file') this.#forgetFolders();
  }

  #rename(from: string, target: Target): void {
    const occupant = inspect(target.path);
    if (occupant && this.#isLookalike(target, stampOf(occupant))) throw lookalike(target);
    fs.renameSync(from, target.path);
    this.#changed.add(dirname(target.path));
  }

  /** Where `Run.nc` and `run.nc` are one name, a path can exist although no folder lists it. */
  #isLookalike({ root, path, ownStamp }: Name, occupant: string): boolean {
    if (occupant === ownStamp) return false;
    for (let part = path; part.length > root.length; part = dirname(part)) {
      const folder = dirname(part);
      if (this.#listings.get(folder)?.has(basename(part))) continue;
      const names = new Set(fs.readdirSync(folder));
      this.#listings.set(folder, names);
      if (!names.has(basename(part))) return true;
    }
    return false;
  }

  #makeFoldersFor(target: Target): void {
    const folder = dirname(target.path);
    this.#makeFolder(target, folder);
    // `inflight` may name a folder of the config's choosing, outside the root.
    const workshop = dirname(target.temporary);
    if (workshop !== folder) fs.mkdirSync(workshop, { recursive: true, mode: target.folderMode });
  }

  #checkWayTo(target: Target, folder: string): void {
    const { root, isDirect } = target;
    const real = this.#confinement.resolve(root, folder);
    if (!isDirect || real === this.#confinement.resolve(root, root) + folder.slice(root.length)) return;
    for (let part = folder; part.length > root.length; part = dirname(part)) {
      // Its removal may be on the way.
      if (inspect(part)?.kind === 'link')
        throw new Failure(
          'retry',
          `${relative(root, part)} is a link here, and nothing is stored through one`,
        );
    }
  }

  #makeFolder(target: Target, folder: string): void {
    this.#checkWayTo(target, folder);
    if (this.#made.has(folder)) return;
    const first = fs.mkdirSync(folder, { recursive: true, mode: target.folderMode });
    this.#made.add(folder);
    if (first === undefined) return;
    for (let made = folder; made.length >= first.length; made = dirname(made))
      this.#changed.add(dirname(made));
  }

  #forgetFolders(): void {
    this.#confinement.forget();
    this.#made.clear();
  }
}
