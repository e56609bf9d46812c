import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isTemporaryName } from '../../src/core/gather/temporary-names.ts';

test('the names that copies, downloads and editors use are temporary', () => {
  const names = [
    'a.tmp',
    'A.TMP',
    'a.nc.part',
    'a.filepart',
    'a.crdownload',
    '.a.nc.Xy12Ab',
    '.nfs000012ab34cd',
    'a~',
    '~$a.xlsx',
    '.~lock.a.ods#',
    '.a.swp',
    '#a#',
    '._a',
    '.DS_Store',
    '.pitcher-0123.part',
  ];
  assert.deepEqual(
    names.filter((name) => !isTemporaryName(name, undefined)),
    [],
  );
});

test('names that only resemble them are not', () => {
  const names = [
    'tmp',
    'part',
    'a.tmp.nc',
    'a.part1',
    'temp.csv',
    '.hidden',
    '.eslintrc.custom',
    'a.Xy12Ab',
    '#1',
    '~a',
  ];
  assert.deepEqual(
    names.filter((name) => isTemporaryName(name, undefined)),
    [],
  );
});

test('inflight adds a prefix, a suffix or a folder', () => {
  for (const [inflight, temporary, other] of [
    ['.', '.a', 'a.b'],
    ['.new', 'a.new', 'a.newer'],
    ['work/', 'work', 'homework'],
  ]) {
    assert.equal(isTemporaryName(temporary, inflight), true);
    assert.equal(isTemporaryName(other, inflight), false);
  }
});
