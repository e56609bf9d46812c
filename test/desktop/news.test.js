import assert from 'node:assert/strict';
import { test } from 'node:test';
import { News } from '../../src/main/news.ts';
import { fr } from '../../src/words/fr.ts';
import { en } from '../../src/words/en.ts';

/** The notifications of so many seconds, each as `second: title`. */
function told(seconds, stateAt, words = en) {
  const news = new News();
  const usual = {
    arrivals: 0,
    recent: [],
    problems: [],
    settings: { notifyArrivals: true, notifyProblems: true },
  };
  return Array.from({ length: seconds }, (_, second) =>
    news
      .since({ ...usual, ...stateAt(second) }, words, second * 1000)
      .map(({ title }) => `${second}: ${title}`),
  ).flat();
}

test('a burst of files gets one notification, and the history none', () => {
  assert.deepEqual(
    told(200, (second) => ({ arrivals: 500 + 1000 * Math.min(second, 5) })),
    ['7: 5,000 files arrived'],
  );
});

test('a steady stream gets one a minute', () => {
  assert.deepEqual(
    told(130, (second) => ({ arrivals: second }), fr),
    ['61: 61 fichiers sont arrivés', '122: 61 fichiers sont arrivés'],
  );
});

test('a problem that comes and goes is told once, and one that passes by itself never', () => {
  const [login, offline] = ['login', 'offline'].map((kind) => ({ id: kind, kind, subject: 'hub' }));
  assert.deepEqual(
    told(100, (second) => ({ problems: second % 2 ? [login, offline] : [] })),
    ['1: Pitcher cannot log in to hub'],
  );
  assert.deepEqual(
    told(100, (second) => ({ arrivals: second, problems: [login], settings: {} })),
    [],
  );
});
