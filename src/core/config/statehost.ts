import { join } from 'node:path';
import { readLines, splitOption, splitWords } from './lines.ts';
import { parseFlag } from './value-types.ts';

/** Whether the shared configs say `statehost`. It is needed before any flow's config is read. */
export function keepsStateByHost(configDir: string): boolean {
  try {
    const lines = ['admin.conf', 'default.conf'].flatMap((name) => readLines(join(configDir, name)) ?? []);
    const last = lines.map(({ text }) => splitOption(text)).findLast(([name]) => /^statehost$/i.test(name));
    return last !== undefined && parseFlag(splitWords(last[1]).join(' '));
  } catch {
    // Each flow reports a bad file or line, with its place.
    return false;
  }
}
