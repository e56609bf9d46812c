import { hash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Fault } from '../../src/contract/contract.ts';
import type { FolderForm, Input } from '../../src/contract/requests.ts';
import type { FolderConfig } from '../../src/contract/views.ts';
import { readSettingsFile, replaceFile } from '../../src/core/config/files.ts';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { describe } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { Marks } from '../../src/core/node/marks.ts';
import { type Catalogue, entryOf } from './catalogue.ts';
import { applyForm, formOf } from './folder-form.ts';
import { workingAddress } from './logins.ts';
import { overlaps, prepareFolder, refuseOwnFiles, typedFolder } from './places.ts';

const COMPONENTS = { send: 'watch', receive: 'subscribe' } as const;

/** A config that has been checked and not yet saved. */
export interface Draft {
  readonly name: string;
  readonly text: string;
  readonly config: FlowConfig;
}

/** Reads and writes the configs behind the window's folders. Nothing is saved that could not run. */
export class Folders {
  readonly #home: Home;
  readonly #catalogue: Catalogue;

  constructor(home: Home, catalogue: Catalogue) {
    this.#home = home;
    this.#catalogue = catalogue;
  }

  read(name: string): FolderConfig {
    const entry = this.#catalogue.entry(name);
    const file = this.#catalogue.fileOf(name);
    const text = readSettingsFile(file);
    return {
      text,
      stamp: hash('sha256', text),
      form: formOf(entry, text),
      trouble: entry.trouble?.replaceAll(file, basename(file)),
    };
  }

  /** With no `name`, of a new config. */
  draft(name: string | undefined, form: FolderForm, address?: string): Draft {
    const before = name === undefined ? undefined : this.read(name);
    if (before && !before.form) throw new Fault('changed', 'it can now be edited only as text');
    const folder = form.folder === before?.form?.folder ? form.folder : typedFolder(form.folder);
    const addressed = (): string =>
      address ?? workingAddress(this.#catalogue.brokerAt(form.connection), this.#home.configDir);
    return this.#checked(name ?? this.#freeName(COMPONENTS[form.direction], basename(folder)), () =>
      applyForm(before?.text ?? '', before?.form, { ...form, folder }, addressed),
    );
  }

  save({ existing, form }: Input<'saveFolder'>): void {
    this.#refuseChanged(existing);
    const draft = this.draft(existing?.name, form);
    this.prepare(draft, form.direction === 'receive');
    this.write(draft);
  }

  saveText({ existing, text }: Input<'saveConfigText'>): void {
    this.#refuseChanged(existing);
    // A text box gives every line the same ending.
    const ending = /\r\n/.exec(this.read(existing.name).text)?.[0] ?? '\n';
    this.write(this.#checked(existing.name, () => text.replaceAll(/\r?\n/g, ending)));
  }

  /** Checks the folders that are new to the config, and creates them if it may. */
  prepare({ name, config }: Draft, mayCreate: boolean): void {
    const { folders, direction = 'receive', broker } = entryOf(config);
    const entries = this.#catalogue.entries();
    const known = entries.find((each) => each.name === name)?.folders ?? [];
    const opposite = entries.filter(
      (each) => each.name !== name && each.direction !== direction && each.broker?.label === broker?.label,
    );
    for (const folder of folders) {
      const other = opposite.flatMap((each) => each.folders).find((each) => overlaps(each, folder));
      if (other !== undefined) throw new Fault('overlap', `${folder} overlaps ${other}`);
      if (known.includes(folder)) continue;
      refuseOwnFiles(this.#home)(folder);
      prepareFolder(folder, direction, mayCreate);
    }
  }

  write({ name, text }: Draft): void {
    const file = this.#catalogue.fileOf(name);
    replaceFile(file, text, existsSync(file) ? undefined : 0o600);
    this.#catalogue.forget();
  }

  switch({ name, on }: Input<'switchFolder'>): void {
    new Marks(this.#home.stateDir, 'disabled')[on ? 'remove' : 'add'](this.#catalogue.entry(name).name);
  }

  /** The file is kept under another name, since it may be someone's own work. */
  remove(name: string): void {
    const file = this.#catalogue.fileOf(this.#catalogue.entry(name).name);
    renameSync(file, `${file}.removed-${Date.now()}`);
    new Marks(this.#home.stateDir, 'disabled').remove(name);
  }

  #refuseChanged(existing: Input<'saveFolder'>['existing']): void {
    if (existing && this.read(existing.name).stamp !== existing.stamp)
      throw new Fault('changed', `${existing.name} was edited elsewhere`);
  }

  /** Loads the text from beside the real file, so that its includes are found. */
  #checked(name: string, write: () => string): Draft {
    const file = this.#catalogue.fileOf(name);
    const trial = join(dirname(file), `.${randomUUID()}`);
    try {
      const text = write();
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(trial, text, { mode: 0o600 });
      return { name, text, config: loadFlowConfig(trial, this.#home) };
    } catch (error) {
      throw new Fault('config', describe(error).replaceAll(trial, basename(file)));
    } finally {
      rmSync(trial, { force: true });
    }
  }

  /** The ledger remembers by name what a flow has sent, so a name is never used twice. */
  #freeName(component: string, folderName: string): string {
    const stem =
      folderName
        .normalize('NFD')
        .replaceAll(/[^\w-]/g, '')
        .toLowerCase()
        .slice(0, 40) || 'folder';
    return `${component}/${stem}-${randomUUID().slice(0, 6)}`;
  }
}
