import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { posix, resolve, win32 } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { Failure } from '../../src/core/errors.ts';
import { expandSetting, fixedRoots, Placer } from '../../src/core/placement/place.ts';
import { BROKER, loadLines, POST_BROKER } from './config-tree.js';

const { cases } = JSON.parse(readFileSync(new URL('../fixtures/path-cases.json', import.meta.url), 'utf8'));
const LINUX = { platform: 'linux', cwd: '/cwd' };
const WINDOWS = { platform: 'win32', cwd: 'C:\\cwd' };

/** Where Pitcher differs from sr3 on purpose, with its result. */
const OVERRULED = {
  'relative directory stays relative': { localPath: '/cwd/in/box/20240102/obs/land/CYUL/report_001.txt' },
  'no directory, mirror off': { localPath: '/cwd/report_001.txt' },
  'no directory, mirror on': { localPath: '/cwd/20240102/obs/land/CYUL/report_001.txt' },
  'unknown variable loses its dollar': { error: /x\.conf:2: directory uses \$\{NO_SUCH_VARIABLE\}/ },
  'post_baseDir is a plain string prefix': { postRelPath: 'data/inbox/report_001.txt' },
};

function announcementOf({ fileOp, sundew_extension, ...rest }) {
  const op = fileOp?.link
    ? { kind: 'link', target: fileOp.link }
    : { kind: 'rename', from: fileOp?.rename, directory: false };
  return { ...rest, fileOp: fileOp && op, extra: { sundew_extension } };
}

for (const { name, component, config: lines, message, expected: sr3 } of cases) {
  test(`path case: ${name}`, () => {
    const expected = { ...sr3, ...OVERRULED[name] };
    const load = () => loadLines(component, lines);
    if (expected.error) return assert.throws(load, { message: expected.error });
    const config = load();
    const placement = new Placer(config, LINUX).place(
      announcementOf(message),
      config.input.bindings[0].exchange,
    );
    assert.equal(placement !== undefined, expected.accepted);
    if (expected.localPath) assert.equal(placement.path, expected.localPath);
    if (expected.postRelPath)
      assert.deepEqual(
        [placement.postBaseUrl, placement.postRelPath],
        [expected.postBaseUrl, expected.postRelPath],
      );
    for (const path of Object.values(expected.localFileOp ?? {})) {
      assert.equal(
        placement.fileOp.target ?? placement.fileOp.from,
        posix.resolve(placement.path, '..', path),
      );
    }
  });
}

function placer(lines, surroundings = LINUX, component = 'sarra') {
  const instance = new Placer(loadLines(component, [BROKER, ...lines]), surroundings);
  return (relPath, more = {}) =>
    instance.place({ pubTime: '20240102T030405', baseUrl: 'http://h/', relPath, ...more }, 'xpublic');
}
const refuses = (place, message) => assert.throws(place, { policy: 'refuse', message });

test('the root ends before the first segment that a message has a say in', () => {
  const now = () => Date.UTC(2024, 5, 15, 12);
  const place = placer(
    ['mirror off', 'directory /d/${YYYY}/${YYYYMMDD-1d}/${%o-40d%m}/by_${1}/x', 'accept .*/(\\w+)/'],
    { ...LINUX, now },
  );
  assert.partialDeepStrictEqual(place('a/f'), {
    root: '/d/2024/20240614/05',
    path: '/d/2024/20240614/05/by_a/x/f',
  });
  assert.equal(placer(['directory /d${BUP}'])('f').root, '/d');
});

test('paths that climb or name no file are refused', () => {
  const place = placer(['sourceFromMessage', 'directory /d/${SOURCE}']);
  refuses(() => place('a/../../f'), /"\.\." segment/);
  refuses(() => place('f', { rename: '../f' }), /"\.\." segment/);
  refuses(() => place('f', { source: '..' }), /"\.\." segment/);
  refuses(() => place('a\0/f'), /NUL/);
  refuses(() => place('a/'), /empty file name/);
  refuses(() => placer(['strip x'])('.x./f'), /"\.\." segment/);
  refuses(() => placer(['filename NONE'])('f', { extra: { sundew_extension: 'a/b' } }), /holds a "\/"/);
  refuses(() => placer(['directory /d/${1}', 'accept .*(x)?'])('f'), /\$\{1\} has no value/);
});

test('message text is never expanded', () => {
  assert.equal(placer(['directory /d'])('//${HOME}/./$&/${YYYY}$').path, '/d/${HOME}/$&/${YYYY}$');
});

test('Windows refuses the names that it cannot keep', () => {
  const place = placer(['directory D:\\in\\${SOURCE}', 'post_baseDir D:\\in'], WINDOWS);
  assert.partialDeepStrictEqual(place('a/f'), {
    root: 'D:\\in',
    path: 'D:\\in\\anonymous\\a\\f',
    postRelPath: 'anonymous/a/f',
  });
  for (const name of ['..\\f', 'C:/f', 'f:stream', 'a?', 'a\tb', 'CON', 'nul.txt', 'com1/f', 'f.', 'a /f'])
    refuses(() => place(name), /^Windows/);
});

test('links stay inside the root', () => {
  const link = (target) =>
    placer(['directory /d'])('a/l', { fileOp: { kind: 'link', target } }).fileOp.target;
  assert.deepEqual(['f', '../b/f', '/d/f'].map(link), ['/d/a/f', '/d/b/f', '/d/f']);
  for (const target of ['../../f', '/etc/f', '/d/../f', '/dd/f', ''])
    refuses(() => link(target), /not inside \/d/);
});

/** @type {Array<[from: string, expected: string | undefined, certain: boolean, lines?: string[], baseUrl?: string]>} */
const RENAMES = [
  ['old', '/d/top/a/old', true],
  ['../old', '/d/top/old', true],
  ['other/old', '/d/other/old', true],
  ['old', '/d/old', true, ['strip 1']],
  ['/srv/x/old', '/d/x/old', true, ['baseDir /srv']],
  ['/srv/x/old', '/d/x/old', true, [], 'file:/srv'],
  ['/srv/src/top/old', '/d/top/old', false],
  ['/top/src/top/old', undefined, false],
  ['/srv/old', undefined, false],
  ['../../../old', undefined, false],
  ['old.tmp', undefined, false, ['reject .*\\.tmp']],
  ['old', undefined, false, ['directory /elsewhere', 'accept .*old']],
];

for (const [from, expected, certain, lines = [], baseUrl = 'http://h/'] of RENAMES) {
  test(`a rename from ${from} at ${baseUrl} with [${lines.join(', ')}] starts at ${expected}`, () => {
    const { fileOp } = placer([...lines, 'directory /d'])('top/a/new', {
      baseUrl,
      fileOp: { kind: 'rename', from, directory: false },
    });
    assert.deepEqual(fileOp, { kind: 'rename', directory: false, from: expected, certain });
  });
}

test('announcements owe nothing to the working directory or to Windows', () => {
  assert.equal(placer([POST_BROKER], WINDOWS, 'shovel')('/a//CON:x').postRelPath, '/a//CON:x');
  assert.equal(placer([POST_BROKER, 'directory in'], WINDOWS, 'shovel')('a/CON').postRelPath, 'in/a/CON');
  assert.equal(placer([POST_BROKER])('a/f').postRelPath, 'a/f');
  assert.equal(placer([POST_BROKER, 'post_baseUrl file:/data'])('data/f').postRelPath, 'data/f');
});

test('fixed roots and settings need no message', () => {
  const config = loadLines('sarra', [
    BROKER,
    'post_baseDir /www',
    'directory ${PBD}/a/x${YYYY}',
    'accept .*a',
    'directory b/${1}',
    'accept (.*)',
  ]);
  assert.deepEqual(fixedRoots(config), [resolve('/www/a'), resolve('b')]);
  assert.equal(expandSetting(config, '${PBD}/${YYYY}/${SOURCE}', Date.UTC(2024, 5)), '/www/2024/anonymous');
});

test('whatever a message holds, it is placed inside the root or refused', async () => {
  const unit = fc.constantFrom(
    '/',
    '/',
    '.',
    '..',
    'a',
    'x',
    'd',
    '\\',
    ':',
    '_',
    '\0',
    ' ',
    '${HOME}',
    'SENDER=',
  );
  const text = fc.string({ unit, maxLength: 6 });
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
  const more = fc.record({
    baseUrl: text.map((path) => `http://h/${path}`),
    rename: maybe(text),
    source: maybe(text),
    extra: fc.record({ sundew_extension: maybe(text) }),
    fileOp: maybe(fc.record({ kind: fc.constantFrom('link', 'rename', 'mkdir'), target: text, from: text })),
  });
  const configs = [
    [],
    ['strip x'],
    ['strip 1', 'baseDir /a'],
    ['flatten .'],
    ['filename SENDER'],
    ['baseUrl_relPath'],
    ['sourceFromMessage', 'directory /d/.${SOURCE}'],
    ['directory /d${BUP}/${T1}${T2}'],
    ['directory /d/${1}', 'accept http://h/(.*)'],
  ];
  for (const [surroundings, paths] of [
    [LINUX, posix],
    [WINDOWS, win32],
  ]) {
    for (const lines of configs) {
      const place = placer(['directory /d', ...lines], surroundings);
      const root = paths.resolve(surroundings.cwd, '/d');
      const isInside = (path) =>
        path === paths.resolve(path) && path.startsWith(root + paths.sep) && !path.includes('\0');
      const property = fc.property(text, more, (relPath, members) => {
        try {
          const placed = place(relPath, members);
          return (
            placed.root === root &&
            isInside(placed.path) &&
            isInside(placed.fileOp?.target ?? placed.fileOp?.from ?? placed.path)
          );
        } catch (error) {
          return error instanceof Failure && error.policy === 'refuse';
        }
      });
      await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 500) });
    }
  }
});

test('among hundreds of rules, the first that matches wins', () => {
  const rules = Array.from({ length: 200 }, (_, index) => [
    `directory /d/${index}`,
    `accept .*/site\\.${index}`,
  ]);
  const place = placer([...rules.flat(), 'reject (?i).*\\.TMP', 'directory /rest']);
  assert.deepEqual(
    ['site.7', 'site.199', 'site_7', 'a.tmp'].map((name) => place(name)?.root),
    ['/d/7', '/d/1', '/rest', undefined],
  );
});
