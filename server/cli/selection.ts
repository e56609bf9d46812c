import { existsSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve, sep } from 'node:path';
import { listFlowConfigs } from '../../src/core/config/locate.ts';
import { suggestion } from '../../src/core/config/suggestion.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { PUMP } from '../../src/core/node/marks.ts';

/** The pump, if it has a config, and every flow. */
export function configNames({ configDir }: Home): string[] {
  return [...(existsSync(join(configDir, 'pump.conf')) ? [PUMP] : []), ...listFlowConfigs(configDir)];
}

export function fileOfConfig({ configDir }: Home, name: string): string {
  return join(configDir, `${name}.conf`);
}

function matches(name: string, pattern: string): boolean {
  const candidates = pattern.includes('/') ? [name] : [basename(name), dirname(name)];
  return candidates.some((each) => each === pattern || posix.matchesGlob(each, pattern));
}

/**
 * The names that the patterns mean, or all of them if there is none. A pattern is a glob for
 * `component/name`, for a name or for a component, or the path of a config in the tree.
 */
export function select(home: Home, patterns: readonly string[], known = configNames(home)): string[] {
  const chosen = patterns.flatMap((given) => {
    const pattern = given.replace(/(?:\.conf|\/)$/, '');
    const inTree = relative(home.configDir, resolve(pattern)).replaceAll(sep, '/');
    const exact = [pattern, inTree].find((name) => known.includes(name));
    const found = exact === undefined ? known.filter((name) => matches(name, pattern)) : [exact];
    if (found.length > 0) return found;
    const hint = existsSync(`${pattern}.conf`)
      ? '; "pitcher add" copies a file there'
      : suggestion(pattern, known);
    throw refusal(`${given}: no such config in ${home.configDir}${hint}`);
  });
  return patterns.length === 0 ? [...known] : known.filter((name) => chosen.includes(name));
}
