import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { CONFIG_FOLDERS, listFlowConfigs } from '../../src/core/config/locate.ts';
import { BUILT_IN_CALLBACKS } from '../../src/core/config/plugins.ts';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import { suggestion } from '../../src/core/config/suggestion.ts';
import { refusal } from '../../src/core/errors.ts';
import { Marks, PUMP } from '../../src/core/node/marks.ts';
import { check } from './configs.ts';
import { columns, type Invocation, print } from './invocation.ts';
import { eachConfig, printResults } from './results.ts';
import { configNames, fileOfConfig, select } from './selection.ts';

const SHARED_FILES = ['credentials', 'default', 'admin', PUMP];
const EXAMPLES = join(dirname(findPackageJSON(import.meta.url) ?? ''), 'examples', 'configs');

export function exampleNames(): string[] {
  return listFlowConfigs(EXAMPLES);
}

function exampleFile(name: string): string {
  return join(EXAMPLES, `${name}.conf`);
}

function printTable(call: Invocation, rows: readonly Readonly<Record<string, string>>[]): void {
  print(call, rows, columns(rows.map((row) => Object.values(row))));
}

/** Configs, or `examples`, or `callbacks`. One config's own name prints its text. */
export function list(call: Invocation, patterns: readonly string[]): void {
  const [first = '', ...rest] = patterns;
  if (['examples', 'eg', 'ie'].includes(first)) {
    const about = (name: string): string =>
      /^# (.*)/.exec(readFileSync(exampleFile(name), 'utf8'))?.[1] ?? '';
    const names = select({ ...call.home, configDir: EXAMPLES }, rest);
    return printTable(
      call,
      names.map((name) => ({ name, about: about(name) })),
    );
  }
  if (['callbacks', 'flowcb', 'fcb', 'plugins'].includes(first))
    return printTable(
      call,
      Object.entries(BUILT_IN_CALLBACKS).map(([name, about]) => ({ name, about })),
    );
  const names = select(call.home, patterns);
  if (rest.length === 0 && names[0] === first.replace(/\.conf$/, '')) {
    const text = hideSecrets(readFileSync(fileOfConfig(call.home, names[0]), 'utf8'));
    return print(call, { name: names[0], text }, [text.trimEnd()]);
  }
  if (names.length === 0) return print(call, [], [`there are no configs in ${call.home.configDir}`]);
  const disabled = new Marks(call.home.stateDir, 'disabled');
  const rows = names.map((name) => ({
    name,
    state: disabled.has(name) ? 'disabled' : 'enabled',
    file: fileOfConfig(call.home, name),
  }));
  printTable(call, rows);
}

/** `component/file` for a name, or for a path in a component's folder. */
function placeInTree(given: string): string {
  const folder = basename(dirname(resolve(given)));
  if (CONFIG_FOLDERS.includes(folder)) return `${folder}/${basename(given)}`;
  throw refusal(`name it as component/name, where the component is one of ${CONFIG_FOLDERS.join(', ')}`);
}

function withExtension(name: string): string {
  return /\.(?:conf|inc)$/.test(name) ? name : `${name}.conf`;
}

/** Configs may hold secrets. Fails if the file exists. */
function create(file: string, text: string | Buffer): void {
  if (existsSync(file)) throw refusal(`${file} exists already`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text, { flag: 'wx', mode: 0o600 });
}

/** Copies a file or an example into the config tree, or else makes an empty config there. */
export async function add(call: Invocation, given: readonly string[]): Promise<void> {
  const examples = exampleNames();
  const results = await eachConfig(given, (each) => {
    const path = withExtension(each);
    const name = path.replace(/\.conf$/, '');
    const isFile = statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
    const example = examples.find((other) => other === name || basename(other) === name);
    const source = isFile ? path : example && exampleFile(example);
    if (source === undefined && name.split(/[/\\]/).length > 2) throw refusal('there is no such file');
    const file = join(call.home.configDir, placeInTree(source ?? path));
    create(file, source === undefined ? '' : readFileSync(source));
    return source === undefined
      ? `made the empty file ${file}${suggestion(name, examples)}`
      : `copied to ${file}`;
  });
  printResults(call, results, '');
}

function openEditor(file: string): void {
  const windows = process.platform === 'win32';
  const editor = process.env['VISUAL'] || process.env['EDITOR'] || (windows ? 'notepad' : 'vi');
  // The setting may hold arguments, so a shell reads it. The file's name is never shell text.
  const { status } = spawnSync(`${editor} "${windows ? '%PITCHER_FILE%' : '$PITCHER_FILE'}"`, {
    shell: true,
    stdio: 'inherit',
    env: { ...process.env, PITCHER_FILE: file },
  });
  if (status !== 0) throw refusal(`the editor ${editor} failed; set EDITOR to the one that you use`);
}

/** Opens one file of the config tree, which may be new, and checks the outcome. */
export function edit(call: Invocation, given: string): void {
  const { home } = call;
  const name = given.replace(/\.conf$/, '');
  const isWhole = SHARED_FILES.includes(name) || /^\w+\/[^/*?[{]+$/.test(name);
  const [first = '', ...others] = isWhole ? [name] : select(home, [given]);
  if (others.length > 0) throw refusal(`${given} means ${[first, ...others].join(', ')}; name one`);
  const inTree = SHARED_FILES.includes(first) ? `${first}.conf` : placeInTree(withExtension(first));
  const file = join(home.configDir, inTree);
  if (!existsSync(file)) create(file, '');
  openEditor(file);
  const affected = configNames(home).includes(first) ? [first] : configNames(home);
  if (affected.length > 0) check(call, affected);
}

export async function enable(call: Invocation, patterns: readonly string[]): Promise<void> {
  const disabled = new Marks(call.home.stateDir, 'disabled');
  const results = await eachConfig(select(call.home, patterns), (name) => {
    disabled.remove(name);
    return 'enabled';
  });
  printResults(call, results, '');
}

/** A disabled flow stops in any node that runs many, and stays out of `start`, `run` and `--server`. */
export async function disable(call: Invocation, patterns: readonly string[]): Promise<void> {
  const names = select(call.home, patterns);
  using board = new (await import('./start-stop.ts')).Switchboard(call);
  await board.stop(names.filter((name) => board.started.includes(name)));
  const disabled = new Marks(call.home.stateDir, 'disabled');
  const results = await eachConfig(names, (name) => {
    disabled.add(name);
    return 'disabled';
  });
  printResults(call, results, '');
}
