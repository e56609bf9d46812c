import { hash } from 'node:crypto';
import local, { basename } from 'node:path';

const PREFIX = '.pitcher-';

export function isPartialName(name: string): boolean {
  return name.startsWith(PREFIX);
}

export function isPartialPath(path: string): boolean {
  return path.includes(PREFIX) && isPartialName(basename(path));
}

/**
 * Where a file is written before it takes its name. The name is the same at every try, so that a retry
 * after a crash replaces the leftover, and it is hashed, so that it is never too long or another file's.
 */
export function partialPath(
  path: string,
  owner: string,
  inflight: string | undefined,
  paths = local,
): string {
  const name = PREFIX + hash('sha256', owner + path, 'hex').slice(0, 24);
  if (inflight?.endsWith('/')) return paths.resolve(paths.dirname(path), inflight, `${name}.part`);
  const suffix = inflight?.startsWith('.') && inflight.length > 1 ? inflight : '.part';
  return path.slice(0, path.lastIndexOf(paths.sep) + 1) + name + suffix;
}
