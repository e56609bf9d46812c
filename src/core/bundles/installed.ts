import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { refusal, systemCode } from '../errors.ts';
import { NODE, Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Bundle } from './bundle.ts';

/** By path: the host's own file of that name, or null if it had none. */
type Originals = Readonly<Record<string, string | null>>;

/** What applying a bundle does to the config folder. */
export interface Change {
  readonly files: Bundle['files'];
  /** The files of the bundle before that this one lacks. They go back to what the host had. */
  readonly undo: Originals;
}

interface Applied {
  readonly version: number;
  readonly originals: Originals;
}

interface State {
  /** By key. */
  readonly applied: Readonly<Record<string, Applied>>;
  /** Recorded before the first file is written, so that a restart writes the rest. */
  readonly unfinished?: Change | undefined;
}

export const NEW_SUFFIX = '.new';

/** Writes every file before it renames one, so that a full disk changes nothing. */
export function writeChange(configDir: string, { files, undo }: Change): void {
  const changes = Object.entries({ ...undo, ...files })
    .map(([name, text]) => ({ file: join(configDir, name), text }))
    // A flow whose files stay the same is not restarted.
    .filter(({ file, text }) => text !== textOf(file));
  for (const { file, text } of changes) {
    if (text === null) continue;
    mkdirSync(dirname(file), { recursive: true });
    // A host's own file may hold a secret.
    writeFileSync(file + NEW_SUFFIX, text, { flush: true, mode: 0o600 });
  }
  for (const { file, text } of changes) {
    if (text === null) rmSync(file);
    else renameSync(file + NEW_SUFFIX, file);
  }
}

function textOf(file: string): string | null {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (systemCode(error) === 'ENOENT') return null;
    throw error;
  }
}

/** The bundles that a node runs, one for each key. */
export class Installed {
  readonly #ledger: Ledger;
  readonly #configDir: string;
  readonly #note: Note<State>;

  constructor(ledger: Ledger, configDir: string) {
    this.#ledger = ledger;
    this.#configDir = configDir;
    this.#note = new Note(ledger, NODE, `bundles in ${configDir}`);
  }

  versionOf(key: string): number | undefined {
    return this.#applied[key]?.version;
  }

  changeFor(key: string, { files }: Bundle): Change {
    const { [key]: own, ...others } = this.#applied;
    const taken = Object.values(others)
      .flatMap(({ originals }) => Object.keys(originals))
      .find((name) => Object.hasOwn(files, name));
    if (taken !== undefined) throw refusal(`${taken} belongs to a bundle of another key`, 409);
    return {
      files,
      undo: Object.fromEntries(
        Object.entries(own?.originals ?? {}).filter(([name]) => !Object.hasOwn(files, name)),
      ),
    };
  }

  apply(key: string, version: number, change: Change): void {
    const known = this.#applied[key]?.originals ?? {};
    const originalOf = (name: string): string | null =>
      Object.hasOwn(known, name) ? (known[name] ?? null) : textOf(join(this.#configDir, name));
    const originals = Object.fromEntries(Object.keys(change.files).map((name) => [name, originalOf(name)]));
    this.#ledger.transaction(() =>
      this.#note.write({ applied: { ...this.#applied, [key]: { version, originals } }, unfinished: change }),
    );
    this.finish();
  }

  /** Completes a change that a crash or a full disk cut short. */
  finish(): void {
    const state = this.#note.read();
    if (!state?.unfinished) return;
    writeChange(this.#configDir, state.unfinished);
    this.#ledger.transaction(() => this.#note.write({ applied: state.applied }));
  }

  get #applied(): State['applied'] {
    return this.#note.read()?.applied ?? {};
  }
}
