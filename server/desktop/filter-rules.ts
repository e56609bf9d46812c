import type { FilterRule } from '../../src/contract/requests.ts';

// A rule sees the whole URL, whose first folder on a pump is the sender.
const FRAMES = {
  name: ['(?i).*/', '$'],
  sender: ['(?i)[^/]*//[^/]*/', '/'],
} as const;
const [ANY, ONE] = ['[^/]*', '[^/]'];

/** The regex of an `accept` or `reject` line. */
export function regexOf({ kind, pattern }: FilterRule): string {
  if (kind === 'regex') return pattern;
  const [before, after] = FRAMES[kind];
  // People type `.nc` for every such file.
  const wildcards = pattern
    .trim()
    .replace(/^\.(?=\w+$)/, '*.')
    .replaceAll(/\*+/g, '*');
  const inner = wildcards
    .replaceAll(/[\\^$.|+()[\]{}"']/g, '\\$&')
    .replaceAll(/[*?]/g, (mark) => (mark === '*' ? ANY : ONE));
  return before + inner + after;
}

/** A regex that the form wrote comes back as it was typed. Any other stays a regex. */
export function ruleOf(accept: boolean, regex: string): FilterRule {
  const guesses = (['name', 'sender'] as const).map((kind) => {
    const [before, after] = FRAMES[kind];
    const inner = regex.slice(before.length, -after.length);
    return {
      accept,
      kind,
      pattern: inner.replaceAll(ANY, '*').replaceAll(ONE, '?').replaceAll(/\\(.)/g, '$1'),
    };
  });
  return guesses.find((guess) => regexOf(guess) === regex) ?? { accept, kind: 'regex', pattern: regex };
}
