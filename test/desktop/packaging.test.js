import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { listPackage } from '@electron/asar';
import { AppInfo } from 'app-builder-lib';
import { getEffectiveOptions } from 'app-builder-lib/out/options/CommonWindowsInstallerConfiguration.js';
import { getWindowsInstallationDirName } from 'app-builder-lib/out/targets/targetUtil.js';
import { getConfig, validateConfiguration } from 'app-builder-lib/out/util/config/config.js';
import { DebugLogger } from 'builder-util';
import extendMsi from '../../scripts/extend-msi.js';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';

const ROOT = join(import.meta.dirname, '../..');
const run = promisify(execFile);
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** Starts `pitcher ui` from a copy that has only its own files, and returns its address. */
async function uiFrom(site, root) {
  const child = spawn(process.execPath, [join(root, 'dist/bin/pitcher.js'), 'ui'], {
    env: { ...process.env, PITCHER_HOME: site.folder('home') },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  site.processes.push({ kill: () => (child.kill('SIGKILL'), exited) });
  const [line] = await Promise.race([once(child.stdout, 'data'), exited]);
  return /http\S+/.exec(line)[0];
}

async function ask(url, method, input) {
  const reply = await (
    await fetch(`${url}call/${method}`, { method: 'POST', body: JSON.stringify(input) })
  ).json();
  assert.equal(reply.detail, undefined);
  return reply.value;
}

test("the builder's config fits its schema, and keeps the promises made for the installers", async () => {
  const config = await getConfig(ROOT, null, null);
  await validateConfiguration(config, new DebugLogger(false));
  await assert.rejects(validateConfiguration({ ...config, nsis: { oneClik: true } }, new DebugLogger(false)));
  const targets = ['win', 'mac', 'linux'].flatMap((system) =>
    config[system].target.map((each) => each.target ?? each),
  );
  assert.deepEqual(targets, ['nsis', 'msi', 'dmg', 'AppImage', 'deb']);
  assert.deepEqual(config.protocols[0].schemes, ['pitcher']);
  assert.equal(config.electronFuses.runAsNode, false);
  assert.equal(config.nsis.deleteAppDataOnUninstall, false);
  assert.ok(
    textOf(join(ROOT, 'src/main/start.ts')).includes(`'${config.appId}'`),
    'Windows ties notifications to the app id',
  );
  for (const file of [config.nsis.include, config.msiProjectCreated])
    assert.ok(existsSync(join(ROOT, file)), file);
});

test('the MSI names its publisher, and installs where the workflow looks for it', async () => {
  const config = await getConfig(ROOT, null, null);
  const appInfo = new AppInfo({ config, metadata: { ...manifest, ...config.extraMetadata } });
  assert.equal(appInfo.companyName, 'The Pitcher authors');
  const { isAssisted, isPerMachine } = getEffectiveOptions(config.msi, { appInfo });
  const folder = getWindowsInstallationDirName(appInfo, isAssisted || isPerMachine);
  assert.ok(
    textOf(join(ROOT, '.github/workflows/build.yml')).includes(`ProgramFiles\\${folder}\\preset.ini`),
    folder,
  );
});

test("the MSI hook finds its place in the builder's own template", (t) => {
  const template = textOf(join(ROOT, 'node_modules/app-builder-lib/templates/msi/template.xml'));
  const project = write(new Site(t).path('project.wxs'), template);
  extendMsi(project);
  assert.match(textOf(project), /<Property Id="LINK".*\n<ComponentGroup.*\n\s*<Component Id="PresetLink"/);
});

test('the packed app holds what it runs and nothing else, and its engine works from there', async (t) => {
  const site = new Site(t);
  // An empty stand-in for Electron's own files, which has no fuses to set.
  write(site.path('electron/electron'), '');
  site.folder('electron/resources');
  const overrides = {
    electronDist: site.path('electron'),
    electronFuses: null,
    directories: { output: site.path('out') },
  };
  const config = await getConfig(ROOT, null, null);
  const file = write(site.path('builder.json'), JSON.stringify({ ...config, ...overrides }));
  await run(
    join(ROOT, 'node_modules/.bin/electron-builder'),
    ['--linux', '--dir', '--x64', '--config', file],
    { cwd: ROOT },
  );

  const archive = site.path('out/linux-unpacked/resources/app.asar');
  const packed = listPackage(archive, { isPack: false }).map((path) => path.slice(1));
  const own = packed.filter((path) => !path.startsWith('node_modules'));
  const icons = ['idle', 'busy', 'paused', 'offline', 'attention'].flatMap((state) =>
    ['', '@2x', 'Template', 'Template@2x'].map((kind) => `assets/tray/${state}${kind}.png`),
  );
  for (const path of [
    config.extraMetadata.main,
    'dist/main/preload.cjs',
    'dist/window/index.html',
    'assets/icon.png',
    ...icons,
  ])
    assert.ok(own.includes(path), path);
  assert.deepEqual(
    own.filter(
      (path) =>
        !/^(package\.json|dist|assets)$|^dist\/(main|window|bin)|^assets\/(icon\.png|tray)/.test(path),
    ),
    [],
  );
  for (const name of Object.keys(manifest.dependencies))
    assert.ok(packed.includes(`node_modules/${name}/package.json`), name);
  for (const name of ['electron', 'electron-builder', 'vite', 'typescript', 'playwright-core'])
    assert.ok(!packed.includes(`node_modules/${name}`), name);
  assert.deepEqual(
    packed.filter((path) => path.endsWith('.node')),
    [],
  );

  const unpacked = `${archive}.unpacked`;
  assert.ok(existsSync(join(unpacked, 'dist/bin/engine.js')));
  const url = await uiFrom(site, unpacked);
  await ask(url, 'tryAlone', { folder: site.path('Pitcher') });
  write(site.path('Pitcher/Outbox/a.txt'), 'packed');
  await until('the file', () => textOf(site.path('Pitcher/Inbox/me/a.txt')) === 'packed');
});

test("npm's package serves the window with none of the development libraries", async (t) => {
  const site = new Site(t);
  const { stdout } = await run(
    'npm',
    ['pack', '--ignore-scripts', '--silent', '--pack-destination', site.dir],
    { cwd: ROOT },
  );
  await run('tar', ['xf', stdout.trim().split('\n').at(-1)], { cwd: site.dir });
  assert.deepEqual(
    filesIn(site.path('package')).filter((path) => path.startsWith('dist/main/')),
    [],
  );
  for (const name of Object.keys(manifest.dependencies)) {
    site.folder('package/node_modules', name, '..');
    symlinkSync(join(ROOT, 'node_modules', name), site.path('package/node_modules', name));
  }
  const url = await uiFrom(site, site.path('package'));
  const [, script] = /src="(.*?)"/.exec(await (await fetch(url)).text());
  assert.match(await (await fetch(new URL(script, url))).text(), /Welcome to Pitcher/);
  assert.equal((await ask(url, 'snapshot', {})).version, manifest.version);
});
