import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, posix, sep, win32 } from 'node:path';
import { Fault } from '../../src/contract/contract.ts';
import type { Direction } from '../../src/contract/views.ts';
import { expandHome } from '../../src/core/config/lines.ts';
import { realLocation } from '../../src/core/disk/confinement.ts';
import { describe } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { checkWindowsName } from '../../src/core/placement/names.ts';

const SUGGESTIONS_MAX = 50;

/** A folder as the user typed or pasted it. Windows' "Copy as path" adds quotes. */
export function typedFolder(text: string, platform: NodeJS.Platform = process.platform): string {
  const folder = text.trim().replace(/^"(.*)"$/, '$1');
  const isWhole = platform === 'win32' ? /^([a-z]:[/\\]|[/\\]{2}[^/\\]+[/\\][^/\\])/i : /^\//;
  if (!isWhole.test(folder) && !/^(~($|[/\\])|\$\{)/.test(folder))
    throw new Fault('folder', `give the whole path of a folder, such as ${join(homedir(), 'Pitcher')}`);
  try {
    const parts = folder.slice(win32.parse(folder).root.length).split(/[/\\]/);
    if (platform === 'win32') parts.filter((part) => !part.includes('${')).forEach(checkWindowsName);
  } catch (error) {
    throw new Fault('folder', describe(error));
  }
  return folder;
}

/** Whether `path` is `folder` or below it. Windows ignores the case of letters. */
export function contains(
  folder: string,
  path: string,
  platform: NodeJS.Platform = process.platform,
): boolean {
  const paths = platform === 'win32' ? win32 : posix;
  const way = paths.relative(folder, path);
  return way.split(paths.sep)[0] !== '..' && !paths.isAbsolute(way);
}

function real(path: string): string {
  try {
    return realLocation(path);
  } catch {
    return path;
  }
}

export function overlaps(one: string, other: string): boolean {
  return contains(real(one), real(other)) || contains(real(other), real(one));
}

/** Sending such a folder would give away the logins, and receiving into it would let others write configs. */
export function refuseOwnFiles({ configDir, stateDir }: Home): (path: string) => void {
  const own = [configDir, stateDir].map(real);
  return (path) => {
    const place = real(path);
    if (own.some((folder) => contains(place, folder) || contains(folder, place)))
      throw new Fault('folder', `${path} holds Pitcher's own configs or logins; choose a folder of its own`);
  };
}

export function prepareFolder(folder: string, direction: Direction, mayCreate: boolean): void {
  try {
    if (mayCreate) mkdirSync(folder, { recursive: true });
    if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
    accessSync(folder, direction === 'send' ? constants.R_OK : constants.W_OK);
  } catch (error) {
    throw new Fault('folder', describe(error));
  }
}

/** `~/Pitcher`, or the first like it that no config uses. */
export function suggestedFolder(taken: readonly string[]): string {
  for (let number = 1; ; number++) {
    const folder = join(homedir(), number === 1 ? 'Pitcher' : `Pitcher ${number}`);
    if (!taken.some((each) => contains(folder, each))) return folder;
  }
}

/** The folders that what has been typed so far could become. */
export async function subfolders(typed: string): Promise<string[]> {
  const path = expandHome(typed || `~${sep}`);
  const [parent, start] = /[/\\]$/.test(path) ? [path, ''] : [dirname(path), basename(path)];
  const found = await readdir(parent, { withFileTypes: true }).catch(() => []);
  return found
    .filter(
      (each) => each.isDirectory() && each.name.startsWith(start) && (start || !each.name.startsWith('.')),
    )
    .slice(0, SUGGESTIONS_MAX)
    .map(({ name }) => join(parent, name));
}
