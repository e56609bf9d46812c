import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { regexOf, ruleOf } from '../../server/desktop/filter-rules.ts';
import { ConfigText } from '../../src/core/config/config-text.ts';
import { translateRegex } from '../../src/core/config/python-regex.ts';

const RULES = ['accept', 'reject'];

function edited(source, ...change) {
  const text = new ConfigText(source);
  text.replace(...change);
  return text.toString();
}

test('an edit changes only its own value, and keeps the mark, endings and comments', () => {
  const source =
    '\uFEFF# Radar\r\nDirectory = "/a #1"  # the old disk\r\n\r\nsubtopic # # all\r\nunknown x\r\n';
  assert.equal(edited(source, ['directory'], [['directory', '/a #1']]), source);
  assert.equal(
    edited(source, ['directory'], [['directory', '/b']]),
    source.replace('Directory = "/a #1"', 'directory /b'),
  );
  assert.equal(edited(source, ['subtopic'], []), source.replace('subtopic # ', ''));
  assert.equal(
    edited('# Why\naccept a', ['mirror'], [['mirror', 'on']], RULES),
    'mirror on\n# Why\naccept a\n',
  );
});

test('removing a rule leaves the others beside their comments', () => {
  const source = '# one\naccept a\n# two\nreject b # not b\n# three\naccept c\n';
  const kept = [
    ['reject', 'b'],
    ['accept', 'c'],
  ];
  assert.equal(edited(source, RULES, kept), source.replace('accept a\n', ''));
});

test('a value cannot add a line', () => {
  assert.throws(() => edited('', ['path'], [['path', '/a\njob local rm']]), /line break/);
});

test('any list of rules can become any other, and no comment is lost', async () => {
  const rules = fc.array(
    fc.tuple(fc.constantFrom(...RULES), fc.constantFrom('a', 'b', 'c d', '#e', "it's #1")),
    { maxLength: 6 },
  );
  const property = fc.property(rules, rules, (before, after) => {
    const source = before.map(([option, word], index) => `${option} "${word}" # note${index}\n`).join('');
    const result = edited(source, RULES, after);
    assert.deepEqual(new ConfigText(result).statements(), after);
    assert.deepEqual(result.match(/# note\d/g), source.match(/# note\d/g));
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test("a name in the window's filter matches that name alone, and reads back as typed", async () => {
  const names = fc
    .string({ unit: fc.constantFrom(...Array.from("ab.+()[]{}^$|\\'#é- ")), minLength: 1 })
    .map((name) => `x${name}x`);
  const property = fc.property(names, (pattern) => {
    const rule = { accept: true, kind: 'name', pattern };
    const { regex } = translateRegex(regexOf(rule), 'match');
    assert.deepEqual(
      [pattern, `y${pattern}`, `${pattern}.md5`].map((name) => regex.test(`https://h/s/${name}`)),
      [true, false, false],
    );
    assert.deepEqual(ruleOf(true, regexOf(rule)), rule);
    assert.deepEqual(new ConfigText(edited('', RULES, [['accept', regexOf(rule)]])).statements(), [
      ['accept', regexOf(rule)],
    ]);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});
