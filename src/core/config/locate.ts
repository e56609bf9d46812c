import { globSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { describe, systemCode } from '../errors.ts';
import { ConfigError } from './config-error.ts';
import type { Component } from './flow-config.ts';
import { suggestion } from './suggestion.ts';

const COMPONENTS: readonly Component[] = ['post', 'watch', 'subscribe', 'sarra', 'shovel', 'winnow'];
const OTHER_COMPONENTS = ['sender', 'poll', 'report', 'flow', 'cpost', 'cpump'];
const FOLDERS = [...COMPONENTS, ...OTHER_COMPONENTS];

/** Every `component/name` in a config tree, including those of components that Pitcher does not run. */
export function listFlowConfigs(configDir: string): string[] {
  return globSync(`{${FOLDERS.join(',')}}/*.conf`, { cwd: configDir })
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
    rest.length === 0 ? defaultComponent !== undefined : rest.length === 1 && FOLDERS.includes(first);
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
  if (OTHER_COMPONENTS.includes(folder)) {
    throw new ConfigError([
      `${file}: the ${folder} component is not available in this version, which runs ${COMPONENTS.join(', ')}`,
    ]);
  }
  return COMPONENTS.find((component) => component === folder);
}
