import { randomBytes } from 'node:crypto';
import { constants, mkdirSync, rmSync } from 'node:fs';
import { chmod, copyFile, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { isWithin, realLocation } from '../../src/core/disk/confinement.ts';
import { refusal } from '../../src/core/errors.ts';

const KEPT = /^\d{8}T\d{9}Z-[\da-f]{8}$/;
const MAX_FILES = 1000;

/** Keeps what failed its scan, for the operator, under names that no source has a say in. */
export class Quarantine {
  /** Where small files wait while they are scanned. */
  readonly workshop: string;
  readonly #folder: string;
  readonly #maxBytes: number;

  constructor({ quarantine, directory }: PumpConfig, maxBytes: number) {
    if (isWithin(realLocation(directory), realLocation(quarantine)))
      throw refusal(
        `the quarantine ${quarantine} is inside the public tree; pump.conf must name another folder`,
      );
    this.workshop = join(quarantine, '.pitcher-scanning');
    this.#folder = quarantine;
    this.#maxBytes = maxBytes;
    rmSync(this.workshop, { recursive: true, force: true });
    mkdirSync(this.workshop, { recursive: true, mode: 0o700 });
  }

  /** Resolves with the path of its copy. `facts` go beside that, in a `.json` file. */
  async keep(file: string, facts: object): Promise<string> {
    const time = new Date().toISOString();
    const kept = join(this.#folder, `${time.replaceAll(/[-:.]/g, '')}-${randomBytes(4).toString('hex')}`);
    await this.#makeRoom((await stat(file)).size);
    await copyFile(file, kept, constants.COPYFILE_FICLONE);
    await chmod(kept, 0o600);
    await writeFile(`${kept}.json`, `${JSON.stringify({ time, ...facts })}\n`, { mode: 0o600 });
    return kept;
  }

  /** The oldest go, so that bad files cannot fill the disk. */
  async #makeRoom(bytes: number): Promise<void> {
    const names = (await readdir(this.#folder)).filter((name) => KEPT.test(name)).sort();
    for (const [index, name] of names.reverse().entries()) {
      const path = join(this.#folder, name);
      bytes += (await stat(path).catch(() => undefined))?.size ?? 0;
      if (bytes > this.#maxBytes || index + 1 >= MAX_FILES)
        await Promise.all([path, `${path}.json`].map((each) => rm(each, { force: true })));
    }
  }
}
