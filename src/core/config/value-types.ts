import { BadValue } from './config-error.ts';
import { suggestion } from './suggestion.ts';

/** How the words after an option's name become its value. */
export interface ValueType<T> {
  /** For the reference page. */
  readonly name: string;
  /** `before` is the value so far, for the types that add to it. Throws `BadValue`. */
  parse(text: string, before: T): T;
}

const TRUE = /^(?:true|yes|on|1)$/i;
const FALSE = /^(?:false|no|off|none|0)$/i;

export function required(text: string): string {
  if (text === '') throw new BadValue('needs a value');
  return text;
}

export function parseFlag(text: string): boolean {
  if (text === '' || TRUE.test(text)) return true;
  if (FALSE.test(text)) return false;
  throw new BadValue(`takes on or off, not "${text}"`);
}

const TIME_UNITS: ReadonlyArray<readonly [RegExp, number]> = [
  [/^(?:ms|msecs?|milliseconds?)$/, 1],
  [/^(?:|s|secs?|seconds?)$/, 1000],
  [/^(?:m|mins?|minutes?)$/, 60_000],
  [/^(?:h|hrs?|hours?)$/, 3_600_000],
  [/^(?:d|days?)$/, 86_400_000],
  [/^(?:w|weeks?)$/, 604_800_000],
];

/** In milliseconds, with its sign. */
export function parseDuration(text: string): number {
  if (FALSE.test(required(text))) return 0;
  const bad = new BadValue(`takes a duration such as 30s, 5m, 1h30m or 2d, not "${text}"`);
  const unsigned = text.toLowerCase().replace(/^[+-]/, '');
  const terms = [...unsigned.matchAll(/(\d+(?:\.\d*)?|\.\d+) ?([a-z]*) ?/gy)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== unsigned) throw bad;
  let total = 0;
  for (const [, amount, unit = ''] of terms) {
    const scale = TIME_UNITS.find(([names]) => names.test(unit))?.[1];
    // In `1h30` or `1 000` the bare number could mean several things.
    if (scale === undefined || (unit === '' && terms.length > 1)) throw bad;
    total += Number(amount) * scale;
  }
  if (total > Number.MAX_SAFE_INTEGER) throw bad;
  return Math.round(text.startsWith('-') ? 0 - total : total);
}

function parseSpan(text: string): number {
  const value = parseDuration(text);
  if (value < 0) throw new BadValue(`cannot be negative, as "${text}" is`);
  return value;
}

function parseQuantity(text: string, wanted: string): number {
  if (FALSE.test(required(text))) return 0;
  const [, amount, prefix = '', binary] =
    /^(\d+(?:\.\d*)?|\.\d+) ?([kmgt]?)(i?b?)$/.exec(text.toLowerCase()) ?? [];
  const value = Number(amount) * (binary ? 1024 : 1000) ** ['', 'k', 'm', 'g', 't'].indexOf(prefix);
  if (!(value <= Number.MAX_SAFE_INTEGER)) throw new BadValue(`takes ${wanted}, not "${text}"`);
  // Undoes binary rounding, as in 1.1 * 1000.
  return Number(value.toPrecision(15));
}

export const flag: ValueType<boolean> = { name: 'flag', parse: parseFlag };
export const duration: ValueType<number> = { name: 'duration', parse: parseSpan };
export const signedDuration: ValueType<number> = { name: 'duration', parse: parseDuration };
export const rate: ValueType<number> = { name: 'number', parse: (text) => parseQuantity(text, 'a number') };

/** A limit that is never absent: 0 and `none` leave it as it was. */
export const timeLimit: ValueType<number> = {
  name: 'duration',
  parse: (text, before) => parseSpan(text) || before,
};

export const memorySpan: ValueType<number> = {
  name: 'duration or flag',
  parse: (text) => (TRUE.test(text) ? 300_000 : parseSpan(text)),
};

export const size: ValueType<number> = {
  name: 'size',
  parse: (text) => Math.ceil(parseQuantity(text, 'a size such as 4096, 500k or 10MiB')),
};

export function sizeBetween(least: number, most: number): ValueType<number> {
  return {
    name: size.name,
    parse(text) {
      const value = size.parse(text, 0);
      if (value < least || value > most) throw new BadValue(`takes ${least} to ${most} bytes, not "${text}"`);
      return value;
    },
  };
}

export const count: ValueType<number> = {
  name: 'count',
  parse(text) {
    const value = parseQuantity(text, 'a whole number');
    if (!Number.isInteger(value)) throw new BadValue(`takes a whole number, not "${text}"`);
    return value;
  },
};

export const octal: ValueType<number> = {
  name: 'octal',
  parse(text) {
    const digits = /^(?:0o?)?([0-7]{1,4})$/.exec(required(text))?.[1];
    if (digits === undefined) throw new BadValue(`takes an octal mode such as 644, not "${text}"`);
    return Number.parseInt(digits, 8);
  },
};

export const anything: ValueType<string> = { name: 'text', parse: (text) => text };

export const string: ValueType<string | undefined> = {
  name: 'text',
  parse: (text) => (required(text) === 'None' ? undefined : text),
};

export const word: ValueType<string | undefined> = {
  name: 'word',
  parse(text) {
    if (/\s/.test(text)) throw new BadValue(`takes one word, not "${text}"`);
    return string.parse(text, undefined);
  },
};

/** The reader expands `~` in values of this type and of `paths`. */
export const path: ValueType<string | undefined> = { ...string, name: 'path' };

export const list: ValueType<readonly string[]> = {
  name: 'list',
  parse: (text, before) => (required(text) === 'None' ? [] : [...before, text]),
};

export const paths: ValueType<readonly string[]> = { ...list, name: 'list of paths' };

export const url: ValueType<string | undefined> = {
  name: 'URL',
  parse(text) {
    // A variable that is still there is reported later, by its name.
    if (text !== 'None' && !/^(?:\$\{|file:|[a-z][a-z\d+.-]+:\/\/[^/\s])/i.test(required(text))) {
      throw new BadValue('takes a URL such as https://host/ or file:/folder');
    }
    return string.parse(text, undefined);
  },
};

export function choice<const T extends string>(
  values: readonly T[],
  aliases: Readonly<Record<string, NoInfer<T>>> = {},
): ValueType<T> {
  const known = new Map([...values.map((value) => [value, value] as const), ...Object.entries(aliases)]);
  return {
    name: values.join(', '),
    parse(text) {
      const value = known.get(required(text).toLowerCase());
      if (value !== undefined) return value;
      throw new BadValue(`takes one of ${values.join(', ')}, not "${text}"${suggestion(text, values)}`);
    },
  };
}

export function setOf(members: readonly string[]): ValueType<ReadonlySet<string>> {
  const member = choice(members);
  return {
    name: `set of ${members.join(', ')}`,
    parse(text, before) {
      const items = required(text.replace(/^[+-]/, ''))
        .toLowerCase()
        .split(/[\s,|]+/)
        .filter((item) => item !== '' && item !== 'none');
      const named = new Set(items.flatMap((item) => (item === 'all' ? members : member.parse(item, item))));
      if (text.startsWith('+')) return before.union(named);
      return text.startsWith('-') ? before.difference(named) : named;
    },
  };
}

export function parsePair(text: string): [name: string, value: string] {
  const [, name, value] = /^([^\s=]+) ?= ?(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new BadValue('takes NAME=VALUE');
  return [name, value];
}

export const pairs: ValueType<Readonly<Record<string, string>>> = {
  name: 'NAME=VALUE',
  parse: (text, before) => Object.fromEntries([...Object.entries(before), parsePair(text)]),
};

export interface IdentityChoice {
  readonly method: 'sha512' | 'sha256' | 'md5' | 'random' | 'arbitrary' | 'cod' | 'none';
  /** The algorithm for `cod`, the text for `arbitrary`. */
  readonly value?: string;
}

const algorithm = choice(['sha512', 'sha256', 'md5'], { s: 'sha512', d: 'md5' });
const identityMethod = choice(['sha512', 'sha256', 'md5', 'random', 'arbitrary', 'cod', 'none'], {
  s: 'sha512',
  d: 'md5',
  r: 'random',
  0: 'random',
  a: 'arbitrary',
  z: 'cod',
  n: 'none',
  md5name: 'none',
});

export const identity: ValueType<IdentityChoice> = {
  name: 'method',
  parse(text) {
    const [, name = '', value] = /^([^,]*?)(?: ?, ?(.+))?$/s.exec(text) ?? [];
    const method = identityMethod.parse(name || text, 'none');
    if (method === 'cod') return { method, value: algorithm.parse(value ?? 'sha512', 'sha512') };
    if (value === undefined) return { method };
    if (method === 'arbitrary') return { method, value };
    throw new BadValue(`${method} takes nothing after it`);
  },
};

/** The forms that name a temporary file, `none` and `umask`. The reader takes a duration as `fileAgeMin`. */
export const temporaryName: ValueType<string | undefined> = {
  name: 'name or duration',
  parse(text) {
    if (FALSE.test(required(text))) return 'none';
    if (text === 'umask' || text.endsWith('/') || /^\.[^/\\]*$/.test(text)) return text;
    throw new BadValue(
      `takes ".", a suffix such as .tmp, a folder such as tmp/ or a duration, not "${text}"`,
    );
  },
};
