import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { BadValue } from '../../src/core/config/config-error.ts';
import { translateRegex } from '../../src/core/config/python-regex.ts';

// A pattern, text that Python's re.match takes, and text that it does not.
const MEANINGS = [
  ['b|c', 'cd', 'ac'],
  ['(?i)é\\.txt', 'É.TXT', 'e.txt'],
  ['a(?i:b)c', 'aBc', 'aBC'],
  ['(?s)a.b', 'a\nb', 'ab'],
  ['a.b', 'a\rb', 'a\nb'],
  ['(?m)a$', 'a\nb', 'a\rb'],
  ['(?x)a b#c', 'ab', 'a b'],
  ['a$', 'a\n', 'a\nb'],
  ['\\Aa\\Z', 'a', 'a\n'],
  ['(?P<n>[ab])(?#again)(?P=n)', 'aa', 'ab'],
  ['a{,2}b', 'aab', 'aaab'],
  ['a{x}', 'a{x}', 'a'],
  ['[]a]$', ']', 'b'],
  ['[a&&b-]', '&', 'c'],
  ['[^\\W\\d]', 'é', '٣'],
  ['(?a)\\w', 'e', 'é'],
  ['caf\\b', 'caf-', 'café'],
  ['\\s', '\x1c', '\ufeff'],
  ['.$', '😀', 'ab'],
  ['\\-\\_\\:\\101', '-_:A', '-_:a'],
];

for (const [pattern, taken, left] of MEANINGS) {
  test(`${pattern} means what it does in Python`, () => {
    const { regex, needle } = translateRegex(pattern, 'match');
    assert.deepEqual([regex.test(taken), taken.includes(needle), regex.test(left)], [true, true, false]);
  });
}

for (const [pattern, message] of [
  ['a*+', /possessive/],
  ['(?>a)', /atomic/],
  ['(a)?(?(1)b|c)', /conditional/],
  ['(a)?\\1', /back-reference/],
  ['a(?i)', /must come first/],
  ['.?*', /one repeat follows another/],
  ['(?<n>a)', /Python has no group/],
  ['\\p{L}', /Python has no escape \\p/],
  ['(a', /has no \)/],
  ['[z-a]', /not in order/],
]) {
  test(`${pattern} is refused by name`, () =>
    assert.throws(() => translateRegex(pattern, 'match'), { message }));
}

test('any pattern is translated or refused, and its needle is in every match', async () => {
  const token = fc.constantFrom(...'a b ab . * ? + {,2} ( ) (?i: (?! | [ ] ^ $ \\ \\b'.split(' '));
  const subject = fc.string({ unit: fc.constantFrom('a', 'b', 'A'), maxLength: 5 });
  const property = fc.property(fc.array(token, { maxLength: 7 }), subject, (tokens, text) => {
    try {
      const { regex, needle } = translateRegex(tokens.join(''), 'search');
      return !regex.test(text) || text.includes(needle);
    } catch (error) {
      return error instanceof BadValue;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 3000 });
});
