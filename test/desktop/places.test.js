// Windows' rules for paths and names, which are tested on every system.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { contains, typedFolder } from '../../server/desktop/places.ts';
import { stagedParts } from '../../server/desktop/staging.ts';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { ConfigText } from '../../src/core/config/config-text.ts';
import { presetFile } from '../../src/main/launch.ts';
import { lastName, plain } from '../../src/words/names.ts';
import { Site } from '../support/pitcher.js';

const { raw } = String;

test('a Windows folder must be whole, and have names that Windows keeps', () => {
  for (const good of [
    raw`C:\Users\Zoë\My data`,
    'd:/data',
    raw`\\server\share\in`,
    raw`~\Pitcher`,
    'C:\\data\\${%H:%M}',
  ])
    assert.equal(typedFolder(` "${good}" `, 'win32'), good);
  for (const partial of ['data', 'C:data', raw`\data`, '/data', raw`\\server`])
    assert.throws(() => typedFolder(partial, 'win32'), /whole path/, partial);
  for (const bad of [raw`C:\a\CON`, raw`C:\a?b`, raw`C:\a.\b`, raw`C:\a:stream`])
    assert.throws(() => typedFolder(bad, 'win32'), /Windows/, bad);
  assert.equal(typedFolder('/data/CON', 'linux'), '/data/CON');
  assert.throws(() => typedFolder(raw`C:\data`, 'linux'), /whole path/);
});

test('one folder holds another by whole names, and on Windows in any letter case', () => {
  const cases = [
    [raw`C:\Data`, raw`c:\data\in`, 'win32', true],
    ['C:\\', raw`C:\data`, 'win32', true],
    [raw`C:\data`, raw`D:\data\in`, 'win32', false],
    [raw`C:\data`, raw`C:\database`, 'win32', false],
    [raw`\\a\share`, raw`\\b\share\in`, 'win32', false],
    ['/data', '/Data/in', 'linux', false],
    ['/data', '/data/..in', 'linux', true],
  ];
  for (const [folder, path, platform, holds] of cases)
    assert.equal(contains(folder, path, platform), holds, path);
});

test('an uploaded name cannot lead elsewhere', () => {
  assert.deepEqual(stagedParts(raw`run/a\b:c.nc`, 'linux'), ['run', raw`a\b:c.nc`]);
  for (const name of [raw`..\up`, 'C:/x', 'run/NUL.txt', 'a.txt:stream', 'dot.'])
    assert.throws(() => stagedParts(name, 'win32'), /Windows/, name);
  for (const name of ['../up', '/root', 'a//b', '', 'a/.'])
    assert.throws(() => stagedParts(name, 'linux'), /the path/, name);
});

test('a Windows path comes back from a config as it went in', (t) => {
  const home = new Site(t).home('laptop');
  for (const folder of [raw`C:\Users\O'Neil\new  data #2`, raw`\\server\share$\in`, 'D:\\']) {
    const text = new ConfigText('broker pitcher://a:b@127.0.0.1:1/');
    text.replace(['directory'], [['directory', folder]]);
    assert.equal(
      loadFlowConfig(home.config('subscribe/a', text.toString()), { configDir: home.dir }).options.directory,
      folder,
    );
  }
});

test("names are shown by their own system's rules", () => {
  assert.deepEqual([raw`C:\a\b.nc`, raw`\\s\share\in\ `.trim(), raw`/data/a\b.nc`].map(lastName), [
    'b.nc',
    'in',
    raw`a\b.nc`,
  ]);
  assert.equal(plain('photo\u202Egpj.exe'), 'photo\uFFFDgpj.exe');
  assert.equal(
    presetFile('win32', raw`C:\Program Files\Pitcher\Pitcher.exe`),
    raw`C:\Program Files\Pitcher\preset.ini`,
  );
});
