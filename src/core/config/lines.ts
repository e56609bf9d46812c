import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { describe, systemCode } from '../errors.ts';
import { BadValue } from './config-error.ts';

/** A line that is neither blank nor a comment. */
export interface Line {
  /** `file:line`. */
  readonly where: string;
  readonly text: string;
}

/** The lines of a file, or nothing if there is no such file. Throws `BadValue` if it cannot be read. */
export function readLines(file: string): Line[] | undefined {
  let content: string;
  try {
    content = readFileSync(file, 'utf8');
  } catch (error) {
    if (systemCode(error) === 'ENOENT' || systemCode(error) === 'ENOTDIR') return undefined;
    throw new BadValue(`cannot be read (${describe(error)})`);
  }
  return linesOf(content, file);
}

export function linesOf(content: string, file: string): Line[] {
  if (content.includes('\0')) throw new BadValue('is not UTF-8 text; save it as UTF-8');
  // `trim` also removes a byte-order mark.
  return content
    .split(/\r\n|\r|\n/)
    .map((text, index) => ({ where: `${file}:${index + 1}`, text: text.trim() }))
    .filter(({ text }) => text !== '' && !text.startsWith('#'));
}

/** Separates an option's name from the rest, reading `name=value` and `name: value` as `name value`. */
export function splitOption(text: string): [name: string, rest: string] {
  const [, name = text, rest = ''] = /^([^\s=:]+)(?:[=:]|\s+[=:]\s+(?=[^\s#]))?\s*(.*)$/s.exec(text) ?? [];
  return [name, rest];
}

const WORD = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|“([^”]*)”(?!\S)|‘([^’]*)’(?!\S)|\S+/g;

/** The words before any comment. Quotes make one word of what they enclose. */
export function splitWords(text: string, isPath = false): string[] {
  const words: string[] = [];
  for (const [whole, ...quoted] of text.matchAll(WORD)) {
    if (isPath && /^#\d/.test(whole)) {
      throw new BadValue(`has "${whole}", which could be part of the path or a comment; quote the path`);
    }
    if (whole.startsWith('#')) break;
    if (whole.includes('\uFFFD')) throw new BadValue('is not UTF-8 text; save the file as UTF-8');
    const inner = quoted.find((group) => group !== undefined);
    if (isPath && words.length === 0 && inner === undefined && /^["'“‘]/.test(whole)) {
      throw new BadValue('has a quote that does not enclose the whole path');
    }
    words.push(inner ?? whole);
  }
  return words;
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, () => homedir());
}

/** For the value in `name="value"`, where the quotes do not enclose a whole word. */
export function unquoted(text: string): string {
  return text.replace(/^(["'])(.*)\1$/, '$2');
}
