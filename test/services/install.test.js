import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, globSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { Site, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { arrives } from '../support/source.js';

const PROJECT = join(import.meta.dirname, '../..');
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund'];
// Node's test runner would take a nested run for a part of this one.
const OWN_RUN = { ...process.env, NODE_TEST_CONTEXT: undefined };

async function run(cwd, program, ...args) {
  return (await promisify(execFile)(program, args, { cwd, env: OWN_RUN })).stdout.trim();
}

/** A repository of the project's files as they are now, committed or not, with nothing built or installed. */
async function checkout(site) {
  const folder = site.folder('checkout');
  const files = await run(PROJECT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\0').filter((each) => each && existsSync(join(PROJECT, each))))
    cpSync(join(PROJECT, file), join(folder, file));
  await run(folder, 'git', 'init');
  await run(folder, 'git', 'add', '.');
  await run(
    folder,
    'git',
    '-c',
    'user.name=Test',
    '-c',
    'user.email=test@example.invalid',
    'commit',
    '-qm',
    'All',
  );
  return folder;
}

/** Runs a command that ends in `pitcher quickstart`, with its folders in `cwd`, until a file has moved. */
async function movesAFile(t, site, cwd, program, ...args) {
  const home = site.home('home');
  home.config('pump', `listen 127.0.0.1:${await freePort()}`);
  const env = { ...process.env, PITCHER_HOME: home.dir };
  // A group of its own, so that the signal reaches npm's children as Ctrl-C would.
  const child = spawn(program, args, { cwd, env, detached: true });
  const group = -Number(child.pid);
  const closed = once(child, 'close');
  let output = '';
  let running = true;
  void closed.then(() => (running = false));
  t.after(() => running && process.kill(group, 'SIGKILL'));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  await until(
    () => `a ready line in:\n${output}`,
    () => !running || /^ready/m.test(output),
    240_000,
  );
  assert.ok(running, output);
  write(join(cwd, 'outbox/file'), 'installed');
  await arrives(join(cwd, 'inbox/local/file'), 'installed');
  process.kill(group, 'SIGINT');
  return closed;
}

async function installAndMoveAFile(t, site, spec) {
  const app = site.folder('app');
  write(join(app, 'package.json'), '{}');
  await run(app, 'npm', ...INSTALL, spec);
  for (const name of ['electron', 'typescript']) assert.ok(!existsSync(join(app, 'node_modules', name)));
  const pitcher = join(app, 'node_modules/.bin/pitcher');
  assert.deepEqual(await movesAFile(t, site, site.dir, pitcher, 'quickstart'), [0, null]);
  assert.match(await run(app, pitcher, 'list', 'examples'), /subscribe\/wis2-synop/);
  await run(app, process.execPath, '--input-type=module', '--eval', "import 'pitcher-pump'");
}

test('on a fresh clone, npm start alone moves a file, and leaves nothing for git to see', async (t) => {
  const site = new Site(t);
  const folder = await checkout(site);
  await movesAFile(t, site, folder, 'npm', 'start');
  assert.equal(await run(folder, 'git', 'ls-files', '--others', '--exclude-standard'), '');
});

test('on a fresh clone, npm test alone installs, builds and runs the tests', async (t) => {
  const folder = await checkout(new Site(t));
  // One file that needs the built command stands for the suite.
  for (const file of globSync('test/{unit,flows}/**/*.test.js', { cwd: folder }))
    if (basename(file) !== 'quickstart.test.js') rmSync(join(folder, file));
  assert.match(await run(folder, 'npm', 'test'), /pass [1-9]/);
});

test('installed from npm pack, it runs quickstart', async (t) => {
  const site = new Site(t);
  const folder = await checkout(site);
  await run(folder, 'npm', ...INSTALL, '--include=dev', '--ignore-scripts');
  const packed = (await run(folder, 'npm', 'pack', '--silent')).split('\n').at(-1);
  await installAndMoveAFile(t, site, join(folder, packed));
});

test('installed from a git URL, it runs quickstart', async (t) => {
  const site = new Site(t);
  await installAndMoveAFile(t, site, `git+${pathToFileURL(await checkout(site)).href}`);
});
