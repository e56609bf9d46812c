import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { topicMatcher } from '../../src/core/message/topic.ts';

function byDefinition([word, ...words], levels) {
  if (word === undefined) return levels.length === 0;
  if (word === '#' && byDefinition(words, levels)) return true;
  if (levels.length === 0) return false;
  if (word === '#') return byDefinition([word, ...words], levels.slice(1));
  return (word === '*' || word === levels[0]) && byDefinition(words, levels.slice(1));
}

test('wildcards stand for whole levels', () => {
  for (const [pattern, topic, expected] of [
    ['v03.#', 'v03', true],
    ['v03.#', 'v030.a', false],
    ['v03.*', 'v03', false],
    ['v03.*.b', 'v03..b', true],
    ['v03.a*', 'v03.ab', false],
    ['#', '', true],
    ['*', '', false],
  ]) {
    assert.equal(topicMatcher(pattern)(topic), expected, `${pattern} on ${topic}`);
  }
});

test('any pattern matches as the definition says', async () => {
  const list = (...words) => fc.array(fc.constantFrom(...words), { maxLength: 7 });
  const property = fc.property(list('a', 'b', '*', '#'), list('a', 'b'), (words, levels) => {
    assert.equal(topicMatcher(words.join('.'))(levels.join('.')), byDefinition(words, levels));
  });
  await fc.assert(property, { seed: 2, numRuns: 5000 });
});

test('many # do not make matching exponential', () => {
  assert.equal(topicMatcher(`${'#.a.'.repeat(60)}b`)(`${'a.'.repeat(126)}a`), false);
});
