import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { arrives, contentsOf } from '../support/source.js';
import { startSshd } from '../support/sshd.js';
import { FTP_PASSWORD, startVsftpd } from '../support/vsftpd.js';

const QUICK = 'fileAgeMin 0.1';

async function setUp(t) {
  const site = new Site(t);
  const [outbox, login] = [site.folder('outbox'), site.folder('login')];
  const sshd = await startSshd(site.path('ssh'), login);
  t.after(() => sshd.stop());
  const home = site.home('sender');
  const start = (...lines) => {
    home.config('sender/out', ...lines);
    return home.spawn(['foreground', 'sender/out'], { env: { HOME: sshd.home, SSH_AUTH_SOCK: '' } }).ready();
  };
  const watching = (...lines) => start(`path ${outbox}`, `sendTo ${sshd.url()}/`, QUICK, ...lines);
  return { site, outbox, login, sshd, home, start, watching };
}

/** Every name that appears in a folder from now on. */
function namesSeen(t, folder) {
  const names = new Set();
  const watcher = watch(folder, (_, name) => names.add(name));
  t.after(() => watcher.close());
  return names;
}

async function postVia(site, pump, ...paths) {
  const source = site.home('source');
  if (!existsSync(join(source.dir, 'config')))
    source.config('post/p', `post_broker ${await pump.link('alice', 'source')}`);
  await source.ok('post', '-c', 'post/p', ...paths);
  return async (path) => JSON.parse(await source.ok('trace', path, '--json')).at(-1);
}

test('one config watches a folder and sends it by SFTP, with modes and times, and resumes', async (t) => {
  const { outbox, login, watching } = await setUp(t);
  const early = write(join(outbox, 'a b/météo #1'), 'early');
  utimesSync(early, 1e9, 1e9);
  const sender = await watching('directory incoming');
  const large = randomBytes(20 * 2 ** 20);
  writeFileSync(join(outbox, 'large'), large, { mode: 0o640 });
  await until('both files', () => filesIn(join(login, 'incoming')).join() === 'a b/météo #1,large');
  assert.ok(large.equals(readFileSync(join(login, 'incoming/large'))));
  assert.equal(statSync(join(login, 'incoming/large')).mode & 0o777, 0o640);
  assert.equal(statSync(join(login, 'incoming/a b/météo #1')).mtimeMs, 1e12);

  await sender.stop();
  const before = statSync(join(login, 'incoming/large')).ino;
  rmSync(early);
  write(join(outbox, 'late'), 'late');
  await watching('directory incoming');
  await arrives(join(login, 'incoming/late'), 'late');
  write(join(outbox, 'late'), 'again');
  await arrives(join(login, 'incoming/late'), 'again');
  assert.deepEqual(filesIn(join(login, 'incoming')), ['a b/météo #1', 'large', 'late']);
  assert.equal(statSync(join(login, 'incoming/large')).ino, before);
});

for (const [inflight, pattern] of [
  ['.tmp', /^\.pitcher-\w+\.tmp$/],
  ['work/', /^work$/],
  ['none', undefined],
  ['umask', undefined],
]) {
  test(`inflight ${inflight}`, async (t) => {
    const { outbox, login, watching } = await setUp(t);
    const seen = namesSeen(t, login);
    writeFileSync(join(outbox, 'file'), 'text', { mode: 0o644 });
    await (await watching(`inflight ${inflight}`)).logged(/delivered/);
    await until('its event', () => seen.has('file'));
    const others = [...seen].filter((name) => name !== 'file');
    assert.deepEqual(
      others.map((name) => pattern.test(name)),
      pattern ? [true] : [],
    );
    assert.deepEqual(
      [filesIn(login), textOf(join(login, 'file')), statSync(join(login, 'file')).mode & 0o777],
      [['file'], 'text', 0o644],
    );
  });
}

test('removals, folders and links follow when asked for, but no link that leads up', async (t) => {
  const { outbox, login, watching } = await setUp(t);
  write(join(outbox, 'sub/old'), 'text');
  const sender = await watching('fileEvents all');
  await arrives(join(login, 'sub/old'), 'text');
  mkdirSync(join(outbox, 'empty'));
  symlinkSync('sub/new', join(outbox, 'latest'));
  symlinkSync('../empty', join(outbox, 'sub/up'));
  renameSync(join(outbox, 'sub/old'), join(outbox, 'sub/new'));
  await sender.logged(/no link that leads up/);
  await until(
    'the changes',
    () => filesIn(login).join() === 'latest,sub/new' && existsSync(join(login, 'empty')),
  );
  assert.equal(readlinkSync(join(login, 'latest')), 'sub/new');
  rmSync(join(outbox, 'sub'), { recursive: true });
  await until('the removal', () => !existsSync(join(login, 'sub')));
});

test('overwrite off keeps what is there, and delete_source removes only what was sent', async (t) => {
  const { outbox, login, watching } = await setUp(t);
  write(join(login, 'kept'), 'theirs');
  for (const name of ['kept', 'sent']) write(join(outbox, name), 'ours');
  await (await watching('overwrite off', 'delete_source on', 'logReject on')).logged(/skipped kept/);
  await until('the outbox to clear', () => filesIn(outbox).join() === 'kept');
  assert.deepEqual(
    ['kept', 'sent'].map((name) => textOf(join(login, name))),
    ['theirs', 'ours'],
  );
});

test('status says why the server is away, and a kill in mid-upload leaves one whole file', async (t) => {
  const { outbox, login, sshd, home, start } = await setUp(t);
  const proxy = await startProxy(t, sshd.port);
  const lines = [`path ${outbox}`, `sendTo ${sshd.url(proxy.port)}`, QUICK];
  const large = randomBytes(3 * 2 ** 20);
  write(join(outbox, 'large'), large);
  proxy.cut();
  const sender = await start(...lines, 'byteRateMax 100k');
  await sender.logged(/offline: sending to sftp/);
  assert.match((await home.status('sender/out')).reason, /cannot connect to sftp:/);
  proxy.restore();
  await until('a partial file', () => filesIn(login).length > 0);
  await sender.kill();
  assert.match(filesIn(login).join(), /^\.pitcher-\w+\.part$/);
  await start(...lines);
  await until('the file alone', () => filesIn(login).join() === 'large');
  assert.ok(large.equals(readFileSync(join(login, 'large'))));
});

test('an upload that is denied is reported as a failure, and a retry later delivers it', async (t) => {
  const { site, outbox, login, sshd, home, start } = await setUp(t);
  const pump = await site.pump();
  const lines = [`broker ${await pump.link('bob', 'subscriber')}`, 'retry_ttl 1s'];
  const denied = await start(...lines, `sendTo ${sshd.url(sshd.readOnlyPort)}`);
  const file = write(join(outbox, 'file'), 'text');
  const trace = await postVia(site, pump, file);
  const { events } = await until('a failure', async () => {
    const journey = await trace(file);
    return journey.state === 'failed' && journey;
  });
  assert.deepEqual(
    events.filter(({ user }) => user === 'bob').map(({ code }) => code),
    [499],
  );
  assert.match(events.at(-1).message, /Permission denied/);
  assert.deepEqual(filesIn(login), []);

  await denied.stop();
  await start(...lines, `sendTo ${sshd.url()}`);
  await home.ok('retry', 'sender/out');
  await arrives(join(login, 'alice/file'), 'text');
});

test('a sender with a baseDir reads there, and sends no bytes but the announced ones', async (t) => {
  const { site, outbox, login, sshd, start } = await setUp(t);
  const pump = await site.pump();
  const large = randomBytes(300_000);
  const contents = { small: Buffer.from('text'), large };
  for (const [name, bytes] of Object.entries(contents)) {
    write(join(outbox, name), bytes);
    write(site.path('base/alice', name), Buffer.alloc(bytes.length));
  }
  const sender = await start(
    `broker ${await pump.link('bob', 'subscriber')}`,
    `baseDir ${site.path('base')}`,
    `sendTo ${sshd.url()}${login}`,
    'inflight none',
    'strip 1',
  );
  await postVia(site, pump, join(outbox, 'small'), join(outbox, 'large'));
  await sender.logged(/small: wrong checksum/);
  await sender.logged(/large: wrong checksum/);
  await until('nothing there', () => filesIn(login).length === 0);
  for (const [name, bytes] of Object.entries(contents)) write(site.path('base/alice', name), bytes);
  await sender.logged(/delivered .*large/);
  await arrives(join(login, 'small'), 'text');
  assert.ok(large.equals(readFileSync(join(login, 'large'))));
});

test('a sender takes a password in its URL, keeps it out of the log, and writes latin1 names by FTP', async (t) => {
  const site = new Site(t);
  const login = site.folder('login');
  const server = await startVsftpd(t, site.path('ftp'), login);
  const home = site.home('sender');
  write(site.path('outbox/sub/été'), 'text');
  home.config(
    'sender/out',
    `path ${site.path('outbox')}`,
    `sendTo ${server.url.replace('@', `:${FTP_PASSWORD}@`)}/`,
    'ftpFilenameEncoding latin-1',
    QUICK,
    'debug',
  );
  const sender = await home.start('foreground', 'sender/out');
  await arrives(Buffer.from(join(login, 'sub/été'), 'latin1'), 'text');
  assert.ok(!(sender.stderr + (await home.ok('show', 'sender/out'))).includes(FTP_PASSWORD));
});

test('cuts in the middle of many uploads lose nothing and leave no debris', async (t) => {
  const { outbox, login, sshd, start } = await setUp(t);
  const proxy = await startProxy(t, sshd.port);
  for (let index = 0; index < 600; index++)
    write(join(outbox, `d${index % 7}/${index}`), randomBytes(index % 50 === 0 ? 300_000 : 100));
  write(join(outbox, 'large'), randomBytes(40 * 2 ** 20));
  const sender = await start(`path ${outbox}`, `sendTo ${sshd.url(proxy.port)}`, QUICK);
  for (const count of [1, 200, 400]) {
    await until(`${count} files`, () => filesIn(login).length >= count);
    proxy.cut();
    proxy.restore();
  }
  await until(
    () => `every file:\n${sender.stderr}`,
    () => filesIn(login).join() === filesIn(outbox).join(),
  );
  assert.deepEqual(contentsOf(login), contentsOf(outbox));
  assert.match(sender.stderr, /will retry/);
});

test('a segmented file that crosses two pumps is sent on as one identical file', async (t) => {
  const { site, outbox, login, sshd, start } = await setUp(t);
  const near = await site.pump('near');
  const far = await site.pump('far', `upstream ${await near.link('far', 'feeder')}`);
  await start(`broker ${await far.link('bob', 'subscriber')}`, `sendTo ${sshd.url()}`);
  const seen = namesSeen(t, site.folder('login/alice'));
  const source = site.home('source');
  source.config('post/p', `post_broker ${await near.link('alice', 'source')}`, 'segmentSize 1MiB');
  const file = write(join(outbox, 'large'), randomBytes(9 * 2 ** 20 + 1));
  await source.ok('post', '-c', 'post/p', '--wait', file);
  assert.deepEqual(contentsOf(join(login, 'alice')), contentsOf(outbox));
  await until('its event', () => seen.has('large'));
  assert.equal(seen.size, 2, 'one temporary name, and the final one');
});
