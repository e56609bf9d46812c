import { globSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { describe, systemCode } from '../errors.ts';
import { ConfigError } from './config-error.ts';
import type { Component } from './flow-config.ts';
import { suggestion } from './suggestion.ts';

export const COMPONENTS: readonly Component[] = [
  'post',
  'watch',
  'subscribe',
  'sarra',
  'shovel',
  'winnow',
  'report',
  'flow',
  'sender',
  'poll',
];
/** sr3's C programs read the same language. */
const C_PROGRAMS = new Map<string, Component>([
  ['cpost', 'post'],
  ['cpump', 'shovel'],
]);
export const CONFIG_FOLDERS = [...COMPONENTS, ...C_PROGRAMS.keys()];

/** Every `component/name` in a config tree. */
export function listFlowConfigs(configDir: string): string[] {
  return globSync(`{${CONFIG_FOLDERS.join(',')}}/*.conf`, { cwd: configDir })
    .map((file) => `${dirname(file)}/${basename(file, '.conf')}`)
    .sort();
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch (error) {
    if (systemCode(error) === 'ENOENT' || systemCode(error) === 'ENOTDIR') return false;
    throw new ConfigError([`${path}: cannot be read (${describe(error)})`]);
  }
}

/** The file that a name or path means. A name in the config tree wins over a path spelt the same. */
export function locateConfig(nameOrPath: string, configDir: string, defaultComponent?: Component): string {
  const name = nameOrPath.replace(/\.conf$/, '');
  const [first = '', ...rest] = name.split(/[/\\]/);
  const fullName = rest.length === 0 && defaultComponent ? `${defaultComponent}/${name}` : name;
  const isName =
    rest.length === 0 ? defaultComponent !== undefined : rest.length === 1 && CONFIG_FOLDERS.includes(first);
  const inTree = isName ? [join(configDir, `${fullName}.conf`)] : [];
  const file = [...inTree, resolve(nameOrPath), resolve(`${name}.conf`)].find(isFile);
  if (file !== undefined) return file;

  const known = listFlowConfigs(configDir);
  const namesake = known.find((other) => basename(other) === basename(name));
  const hint = namesake === undefined ? suggestion(fullName, known) : `; did you mean "${namesake}"?`;
  throw new ConfigError([`${nameOrPath}: no such file, and no such config in ${configDir}${hint}`]);
}

/** The component that a config's folder is named after, if any. */
export function componentOfFolder(file: string): Component | undefined {
  const folder = basename(dirname(file));
  return COMPONENTS.find((component) => component === folder) ?? C_PROGRAMS.get(folder);
}
