import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listFlowConfigs } from '../config/locate.ts';
import type { Home } from '../home.ts';

/** The name under which pump.conf is started, stopped and shown. */
export const PUMP = 'pump';

/** A set of config names that processes share. Each is an empty file, so that no change undoes another. */
export class Marks {
  readonly #folder: string;

  constructor(stateDir: string, kind: 'disabled' | 'started') {
    this.#folder = join(stateDir, kind);
  }

  list(): string[] {
    return existsSync(this.#folder) ? readdirSync(this.#folder).map(decodeURIComponent).sort() : [];
  }

  has(name: string): boolean {
    return existsSync(this.#fileOf(name));
  }

  add(name: string): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.#fileOf(name), '');
  }

  remove(name: string): void {
    rmSync(this.#fileOf(name), { force: true });
  }

  #fileOf(name: string): string {
    return join(this.#folder, encodeURIComponent(name));
  }
}

export function enabledFlows({ configDir, stateDir }: Home): string[] {
  const disabled = new Set(new Marks(stateDir, 'disabled').list());
  return listFlowConfigs(configDir).filter((name) => !disabled.has(name));
}
