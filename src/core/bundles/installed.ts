import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { syncFolders } from '../disk/syncing.ts';
import { describe, refusal, systemCode } from '../errors.ts';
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
  /** Recorded before the first file is replaced, so that a restart writes the rest. */
  readonly unfinished?: Change | undefined;
  readonly unstarted?: readonly string[];
}

export const NEW_SUFFIX = '.new';

/** A file's next text; null if it is to go. */
interface Edit {
  readonly file: string;
  readonly text: string | null;
}

/** Writes each new text beside its file, or none of them. */
function stage(configDir: string, { files, undo }: Change): Edit[] {
  const edits = Object.entries({ ...undo, ...files })
    .map(([name, text]) => ({ file: join(configDir, name), text }))
    // A flow whose files stay the same is not restarted.
    .filter(({ file, text }) => text !== textOf(file));
  try {
    for (const { file, text } of edits) {
      mkdirSync(dirname(file), { recursive: true });
      // A host's own file may hold a secret. For a removal, this shows that the folder can be changed.
      writeFileSync(file + NEW_SUFFIX, text ?? '', { flush: true, mode: 0o600 });
    }
  } catch (error) {
    for (const staged of edits.map(({ file }) => file + NEW_SUFFIX))
      if (statSync(staged, { throwIfNoEntry: false })?.isFile()) rmSync(staged);
    const isForGood = ['EACCES', 'EPERM', 'EROFS'].includes(systemCode(error) ?? '');
    throw isForGood ? refusal(`this node cannot write its config folder: ${describe(error)}`) : error;
  }
  return edits;
}

function putInPlace(edits: readonly Edit[]): void {
  for (const { file, text } of edits) {
    if (text === null) [file + NEW_SUFFIX, file].forEach((each) => rmSync(each));
    else renameSync(file + NEW_SUFFIX, file);
  }
}

export function writeChange(configDir: string, change: Change): void {
  putInPlace(stage(configDir, change));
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
    const added = Object.keys(change.files)
      .filter((name) => name.endsWith('.conf') && !existsSync(join(this.#configDir, name)))
      .map((name) => name.slice(0, -'.conf'.length));
    // Nothing is recorded that could not be written, or the node could never start again.
    const edits = stage(this.#configDir, change);
    this.#record({
      applied: { ...this.#applied, [key]: { version, originals } },
      unfinished: change,
      unstarted: [...new Set([...this.unstarted, ...added])],
    });
    putInPlace(edits);
  }

  /** Completes a change that a crash cut short. */
  finish(): void {
    const unfinished = this.#note.read()?.unfinished;
    if (unfinished) writeChange(this.#configDir, unfinished);
  }

  /** Forgets the latest change once a power cut could no longer undo part of it. */
  async settle(): Promise<void> {
    const { unfinished } = this.#note.read() ?? {};
    if (!unfinished) return;
    const names = Object.keys({ ...unfinished.undo, ...unfinished.files });
    const folders = names.map((name) => dirname(join(this.#configDir, name)));
    const error = await syncFolders(new Set([this.#configDir, ...folders]));
    if (error) throw error;
    if (isDeepStrictEqual(this.#note.read()?.unfinished, unfinished)) this.#record({ unfinished: undefined });
  }

  /** The configs that bundles have added, and that the node has not been told to run. */
  get unstarted(): readonly string[] {
    return this.#note.read()?.unstarted ?? [];
  }

  markStarted(names: readonly string[]): void {
    if (names.length > 0) this.#record({ unstarted: this.unstarted.filter((name) => !names.includes(name)) });
  }

  #record(news: Partial<State>): void {
    this.#ledger.transaction(() => this.#note.write({ applied: {}, ...this.#note.read(), ...news }));
  }

  get #applied(): State['applied'] {
    return this.#note.read()?.applied ?? {};
  }
}
