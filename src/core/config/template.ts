import { BadValue } from './config-error.ts';
import type { Options } from './options.ts';
import { suggestion } from './suggestion.ts';
import { parseDuration } from './value-types.ts';

/** A piece of a value whose variables are filled in each time that it is used. */
export type Part =
  | { readonly kind: 'text'; readonly text: string }
  | { readonly kind: 'clock'; readonly format: string; readonly offsetMs: number; readonly utc: boolean }
  | { readonly kind: 'group'; readonly name: string; readonly index: number }
  | { readonly kind: 'message'; readonly name: MessageVariable };

const MESSAGE_VARIABLES = [
  'SOURCE',
  'BUP',
  'BUPL',
  'T1',
  'T2',
  'A1',
  'A2',
  'ii',
  'CCCC',
  'YY',
  'GG',
  'Gg',
  'BBB',
  'RYYYY',
  'RMM',
  'RDD',
  'RHH',
  'RMN',
  'RSS',
] as const;
export type MessageVariable = (typeof MESSAGE_VARIABLES)[number];

const LONG_NAMES = new Map([
  ['baseUrlPath', 'BUP'],
  ['baseUrlPathLast', 'BUPL'],
]);
const DATE_FORMATS = new Map([
  ['YYYYMMDD', '%Y%m%d'],
  ['YYYY', '%Y'],
  ['MM', '%m'],
  ['DD', '%d'],
  ['JJJ', '%j'],
  ['HH', '%H'],
]);
const FOLDERS = new Map<string, 'baseDir' | 'post_baseDir' | 'documentRoot'>([
  ['BD', 'baseDir'],
  ['PBD', 'post_baseDir'],
  ['PDR', 'post_baseDir'],
  ['DR', 'documentRoot'],
]);
const STRFTIME = /^(?:[^%]|%[-_0]?[aAbBcCdDeFfHIjklmMpRsSTuUwWyYzZ%])*$/;

/** Splits a value at its variables. Throws `BadValue` for one that is not known. */
export function parseTemplate(text: string, options: Options, within: readonly string[] = []): Part[] {
  return text.split(/\$\{([^}]*)\}/).flatMap((piece, index): Part[] => {
    if (index % 2 === 1) return parseVariable(piece, options, within);
    if (piece.includes('${')) throw new BadValue('has a "${" with no "}"');
    return piece === '' ? [] : [{ kind: 'text', text: piece }];
  });
}

function parseVariable(name: string, options: Options, within: readonly string[]): Part[] {
  const folder = FOLDERS.get(name);
  if (folder !== undefined) {
    const value = options[folder];
    if (value === undefined) throw new BadValue(`uses \${${name}}, but ${folder} is not set`);
    if (within.includes(folder)) throw new BadValue(`uses \${${name}}, which is defined by itself`);
    return parseTemplate(value, options, [...within, folder]);
  }
  if (/^\d+$/.test(name)) {
    return [
      {
        kind: 'group',
        name,
        index: Number(name) + (options.sundew_compat_regex_first_match_is_zero ? 1 : 0),
      },
    ];
  }
  const variable = MESSAGE_VARIABLES.find((known) => known === (LONG_NAMES.get(name) ?? name));
  return [variable === undefined ? parseClock(name, options) : { kind: 'message', name: variable }];
}

function parseClock(name: string, options: Options): Part {
  const [, date = '', back] = /^([A-Z]+)(-\d+[smhdw])?$/i.exec(name) ?? [];
  const named = DATE_FORMATS.get(date);
  if (named !== undefined) {
    const offsetMs = back === undefined ? options.varTimeOffset : parseDuration(back);
    return { kind: 'clock', format: named, offsetMs, utc: back !== undefined };
  }
  if (!name.startsWith('%')) {
    const known = [
      ...DATE_FORMATS.keys(),
      ...FOLDERS.keys(),
      ...MESSAGE_VARIABLES,
      'HOME',
      'HOSTNAME',
      'BROKER_USER',
    ];
    throw new BadValue(`uses \${${name}}, which is not set${suggestion(name, known)}`);
  }
  const [, offset, format = name] = /^%(?:o|(?=[+-]))([+-]?\d[^%]*)(%.*)$/.exec(name) ?? [];
  if (!STRFTIME.test(format)) throw new BadValue(`uses \${${name}}, which is not a strftime format`);
  return {
    kind: 'clock',
    format,
    offsetMs: offset === undefined ? options.varTimeOffset : parseDuration(offset),
    utc: false,
  };
}
