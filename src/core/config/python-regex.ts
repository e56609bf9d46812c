import { BadValue } from './config-error.ts';

export interface Translation {
  readonly regex: RegExp;
  readonly groups: number;
  /** The longest text that every match holds. */
  readonly needle: string;
}

interface Piece {
  readonly source: string;
  /** The one character that it matches, if it is that plain. */
  readonly character?: string | undefined;
  readonly isAnchor?: boolean;
}

const DEPTH_MAX = 100;
const CONTROLS: Readonly<Record<string, string>> = { a: '\x07', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };
const ASCII_CLASSES: Readonly<Record<string, string>> = { d: '0-9', w: 'A-Za-z0-9_', s: '\\t-\\r ' };
const UNICODE_CLASSES: Readonly<Record<string, string>> = {
  d: '\\p{Nd}',
  w: '\\p{L}\\p{N}_',
  s: '\\p{White_Space}\\x1c-\\x1f',
};

/** A JavaScript regex with the meaning of a Python one, as `re.match` or `re.search` applies it. */
export function translateRegex(pattern: string, use: 'match' | 'search'): Translation {
  try {
    return new Translator(pattern).translate(use);
  } catch (error) {
    if (!(error instanceof BadValue || error instanceof SyntaxError)) throw error;
    throw new BadValue(`cannot use the regex "${pattern}": ${error.message}`);
  }
}

function escaped(character: string): string {
  return /\w/.test(character) ? character : `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** Reads Python's grammar by recursive descent, writing JavaScript's as it goes. */
class Translator {
  #rest: string;
  #flags = '';
  #depth = 0;
  #groups = 0;
  #needle = '';
  readonly #names = new Map<string, number>();
  /** Groups sure to have matched by now. A reference to any other fails in Python but not in JavaScript. */
  #matched: readonly number[] = [];

  constructor(pattern: string) {
    this.#rest = pattern;
  }

  translate(use: 'match' | 'search'): Translation {
    for (let flags; (flags = this.#take(/^\(\?([aimsux]+)\)/));) this.#setFlags(flags[1]);
    const body = this.#alternatives();
    if (this.#rest !== '') throw new BadValue('a ) has no (');
    const regex = new RegExp(use === 'match' ? `^(?:${body})` : body, this.#has('i') ? 'iv' : 'v');
    return { regex, groups: this.#groups, needle: this.#has('i') ? '' : this.#needle };
  }

  #take(token: RegExp): RegExpExecArray | null {
    const match = token.exec(this.#rest);
    if (match) this.#rest = this.#rest.slice(match[0].length);
    return match;
  }

  #has(flag: string): boolean {
    return this.#flags.includes(flag);
  }

  #setFlags(on = '', off = ''): void {
    const dropped = on.includes('u') ? `${off}a` : off;
    this.#flags = this.#flags.replace(/./g, (flag) => (dropped.includes(flag) ? '' : flag)) + on;
    if (this.#has('a') && this.#has('i')) throw new BadValue('(?a) together with (?i) is not supported');
  }

  #alternatives(): string {
    const before = this.#matched;
    const branches = [this.#sequence()];
    while (this.#take(/^\|/)) {
      this.#matched = before;
      branches.push(this.#sequence());
      this.#matched = before;
      if (this.#depth === 0) this.#needle = '';
    }
    return branches.join('|');
  }

  #sequence(): string {
    let source = '';
    let run = '';
    for (this.#skipComments(); /^[^|)]/.test(this.#rest); this.#skipComments()) {
      const before = this.#matched;
      const piece = this.#piece();
      const repeat = this.#repeat();
      if (repeat === undefined) {
        source += piece.source;
      } else {
        if (piece.isAnchor) throw new BadValue('an anchor cannot be repeated');
        if (this.#repeat()) throw new BadValue('one repeat follows another');
        if (repeat.least === 0) this.#matched = before;
        source += `(?:${piece.source})${repeat.source}`;
      }
      run = repeat === undefined && piece.character !== undefined ? run + piece.character : '';
      if (this.#depth === 0 && run.length > this.#needle.length) this.#needle = run;
    }
    return source;
  }

  #skipComments(): void {
    this.#take(this.#has('x') ? /^(?:\(\?#[^)]*\)|[\t-\r ]|#[^\n]*)+/ : /^(?:\(\?#[^)]*\))+/);
  }

  #repeat(): { source: string; least: number } | undefined {
    this.#skipComments();
    const match = this.#take(/^(?:([*+?])|\{(?!\})(\d*)(,\d*)?\})([?+]?)/);
    if (!match) return undefined;
    const [, sign, least, most = '', manner] = match;
    if (manner === '+') throw new BadValue('possessive repeats such as *+ are not supported');
    if (sign !== undefined) return { source: sign + manner, least: sign === '+' ? 1 : 0 };
    return { source: `{${least || 0}${most}}${manner}`, least: Number(least) };
  }

  #piece(): Piece {
    if (this.#repeat()) throw new BadValue('a repeat has nothing before it (any text is ".*", not "*")');
    const character = this.#character();
    switch (character) {
      case '(':
        return { source: this.#group() };
      case '[':
        return { source: this.#characterClass() };
      case '.':
        return { source: this.#has('s') ? '[\\s\\S]' : '[^\\n]' };
      case '^':
        return { source: this.#has('m') ? '(?<=^|\\n)' : '^', isAnchor: true };
      case '$':
        return { source: this.#has('m') ? '(?=\\n|$)' : '(?=\\n?$)', isAnchor: true };
      case '\\':
        return this.#anchor() ?? this.#numberedReference() ?? this.#escape();
      default:
        return { source: escaped(character), character };
    }
  }

  #character(): string {
    const match = this.#take(/^./su);
    if (!match) throw new BadValue('it ends inside a [ ] or after a \\');
    return match[0];
  }

  #group(): string {
    const reference = this.#take(/^\?P=([^)]*)\)/);
    if (reference) return this.#reference(this.#names.get(reference[1] ?? '') ?? 0);
    if (this.#take(/^\?>/)) throw new BadValue('atomic groups (?>…) are not supported');
    if (this.#take(/^\?\(/)) throw new BadValue('conditional groups (?(…)…) are not supported');
    if (this.#take(/^\?[aimsux]+\)/)) throw new BadValue('flags such as (?i) must come first');

    const look = this.#take(/^\?<?[=!]/)?.[0];
    if (look !== undefined) {
      const before = this.#matched;
      const body = this.#groupBody();
      this.#matched = before;
      return `(${look}${body})`;
    }

    const scoped = this.#take(/^\?([aimsux]*)(?:-([imsx]+))?:/);
    if (scoped) {
      const outer = this.#flags;
      this.#setFlags(scoped[1], scoped[2]);
      const change = this.#has('i') === outer.includes('i') ? '' : this.#has('i') ? 'i' : '-i';
      const body = this.#groupBody();
      this.#flags = outer;
      return `(?${change}:${body})`;
    }

    const number = ++this.#groups;
    const name = this.#take(/^\?P<([\p{ID_Start}_]\p{ID_Continue}*)>/u)?.[1];
    if (name !== undefined) {
      if (this.#names.has(name)) throw new BadValue(`two groups are named ${name}`);
      this.#names.set(name, number);
    } else if (this.#rest.startsWith('?')) {
      throw new BadValue(`Python has no group that starts (${this.#rest.slice(0, 2)}`);
    }
    const body = this.#groupBody();
    this.#matched = [...this.#matched, number];
    return `(${body})`;
  }

  #groupBody(): string {
    if (++this.#depth > DEPTH_MAX) throw new BadValue(`groups nest more than ${DEPTH_MAX} deep`);
    const body = this.#alternatives();
    if (!this.#take(/^\)/)) throw new BadValue('a ( has no )');
    this.#depth--;
    return body;
  }

  #numberedReference(): Piece | undefined {
    // Three octal digits are a character.
    const digits = this.#take(/^(?![0-7]{3})[1-9]\d?/)?.[0];
    return digits === undefined ? undefined : { source: this.#reference(Number(digits)) };
  }

  #reference(number: number): string {
    if (this.#matched.includes(number)) return `(?:\\${number})`;
    throw new BadValue('a back-reference to a group that may not have matched is not supported');
  }

  #anchor(): Piece | undefined {
    const letter = this.#take(/^[AZzbB]/)?.[0];
    if (letter === undefined) return undefined;
    const word = `[${this.#classes()['w']}]`;
    const edge = `(?<=${word})(?!${word})|(?<!${word})(?=${word})`;
    const sources: Record<string, string> = { A: '^', b: `(?:${edge})`, B: `(?!${edge})` };
    return { source: sources[letter] ?? '$', isAnchor: true };
  }

  #classes(): Readonly<Record<string, string>> {
    return this.#has('a') ? ASCII_CLASSES : UNICODE_CLASSES;
  }

  /** What follows a backslash, where it means the same inside and outside a class. */
  #escape(): Piece {
    const letter = this.#take(/^[dws]/i)?.[0];
    if (letter !== undefined) {
      const lower = letter.toLowerCase();
      return { source: `[${letter === lower ? '' : '^'}${this.#classes()[lower]}]` };
    }
    const character = this.#escapedCharacter();
    return { source: escaped(character), character };
  }

  #escapedCharacter(): string {
    const hex = this.#take(/^(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4})/)?.[0];
    if (hex !== undefined) return String.fromCodePoint(Number.parseInt(hex.slice(1), 16));
    const octal = this.#take(/^[0-7]{1,3}/)?.[0];
    if (octal !== undefined) return String.fromCodePoint(Number.parseInt(octal, 8));
    const character = this.#character();
    if (character === 'N') throw new BadValue('named characters \\N{…} are not supported');
    if (!/[A-Za-z\d]/.test(character)) return character;
    const control = CONTROLS[character];
    if (control === undefined) throw new BadValue(`Python has no escape \\${character}`);
    return control;
  }

  #characterClass(): string {
    let source = this.#take(/^\^/) ? '[^' : '[';
    // The first member is read before looking for the end, so it may be a `]`.
    do {
      const low = this.#member();
      source += low.source;
      if (this.#take(/^-(?!\])/)) {
        const high = this.#member();
        const [from, to] = [low, high].map((end) => end.character?.codePointAt(0));
        if (from === undefined || to === undefined || from > to)
          throw new BadValue('a range in [ ] is not in order');
        source += `-${high.source}`;
      }
    } while (!this.#take(/^\]/));
    return `${source}]`;
  }

  #member(): Piece {
    const character = this.#take(/^\\b/) ? '\b' : this.#character();
    return character === '\\' ? this.#escape() : { source: escaped(character), character };
  }
}
