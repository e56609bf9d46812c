import { BadValue } from './config-error.ts';
import { splitOption, splitWords } from './lines.ts';
import { optionFinder } from './option-table.ts';
import { flowOptions } from './options.ts';

/** An option, by its main name, and the words of its value. */
export type Statement = readonly [option: string, ...words: string[]];

interface TextLine {
  readonly text: string;
  readonly statement: Statement | undefined;
  /** With the space before it. */
  readonly comment: string;
}

const findOption = optionFinder(flowOptions);

function parse(text: string): TextLine {
  try {
    const [spelling, rest] = splitOption(text.trim());
    const [option] = findOption(spelling);
    const words = option === 'subtopic' && rest.startsWith('#') ? rest.split(/\s/, 1) : splitWords(rest);
    // The comment starts at the first `#` that is not inside quotes.
    const isEnd = ({ index }: RegExpExecArray): boolean =>
      splitWords(rest.slice(0, index)).join('\n') === splitWords(rest).join('\n');
    const start = rest.matchAll(/\s+#/g).find(isEnd)?.index;
    return { text, statement: [option, ...words], comment: start === undefined ? '' : rest.slice(start) };
  } catch (error) {
    if (error instanceof BadValue) return { text, statement: undefined, comment: '' };
    throw error;
  }
}

function quoted(word: string): string {
  if (/[\r\n\0]/.test(word)) throw new BadValue('a config cannot hold a value with a line break in it');
  if (/^[^\s#"'“‘]\S*$/.test(word)) return word;
  const quote = ['"', "'"].find((each) => !word.includes(each));
  if (quote === undefined) throw new BadValue(`a config cannot hold both kinds of quote in a value: ${word}`);
  return quote + word + quote;
}

function written(statement: Statement, comment = ''): TextLine {
  return { text: statement.map(quoted).join(' ') + comment, statement, comment };
}

/** A config's text, to be changed without disturbing its comments, order or line endings. */
export class ConfigText {
  readonly #mark: string;
  readonly #ending: string;
  #lines: TextLine[];

  constructor(text: string) {
    this.#mark = text.startsWith('\uFEFF') ? '\uFEFF' : '';
    this.#ending = /\r\n|\r|\n/.exec(text)?.[0] ?? '\n';
    const lines = text.slice(this.#mark.length).split(/\r\n|\r|\n/);
    this.#lines = (lines.at(-1) === '' ? lines.slice(0, -1) : lines).map(parse);
  }

  /** Those of these options in their order, or all. Variables are left as written. */
  statements(...options: string[]): Statement[] {
    return this.#lines.flatMap(({ statement }) =>
      statement && (options.length === 0 || options.includes(statement[0])) ? [statement] : [],
    );
  }

  /**
   * Makes `wanted` the only lines of these options. A line that already says what is wanted is untouched,
   * and every comment stays. If there were none, they go before the first line of `ahead`, or last.
   */
  replace(options: readonly string[], wanted: readonly Statement[], ahead: readonly string[] = []): void {
    const isOf = (names: readonly string[], { statement }: TextLine): boolean =>
      names.includes(statement?.[0] ?? '');
    const says = ({ statement }: TextLine, other: Statement): boolean =>
      statement?.join('\n') === other.join('\n');
    const old = this.#lines.filter((line) => isOf(options, line));
    const left = [...wanted];
    if (old.length === 0) {
      let at = this.#lines.findIndex((line) => isOf(ahead, line));
      // A comment above a line belongs to it.
      while (at > 0 && this.#lines[at - 1]?.text.trim().startsWith('#')) at--;
      this.#lines.splice(at === -1 ? Infinity : at, 0, ...left.map((each) => written(each)));
      return;
    }
    this.#lines = this.#lines.flatMap((line) => {
      if (!isOf(options, line)) return line;
      old.shift();
      const [kept, next] = [left.findIndex((each) => says(line, each)), left[0]];
      let lines: TextLine[] = line.comment ? [parse(line.comment.trim())] : [];
      if (kept !== -1)
        lines = [
          ...left
            .splice(0, kept + 1)
            .slice(0, -1)
            .map((each) => written(each)),
          line,
        ];
      else if (next && !old.some((later) => says(later, next)))
        lines = left.splice(0, 1).map((each) => written(each, line.comment));
      return old.length > 0 ? lines : [...lines, ...left.map((each) => written(each))];
    });
  }

  toString(): string {
    return this.#mark + this.#lines.map(({ text }) => text + this.#ending).join('');
  }
}
