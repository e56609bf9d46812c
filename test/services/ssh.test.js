import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import ssh2 from 'ssh2';
import { startDaemon } from '../support/daemon.js';
import { Site, until, write } from '../support/pitcher.js';
import { startProxy } from '../support/proxy.js';
import { makeKey, startSshd } from '../support/sshd.js';
import { transportFor, withEnvironment } from '../support/transports.js';

async function setUp(t) {
  const site = new Site(t);
  write(site.path('files/a'), 'text');
  const sshd = await startSshd(site.path('ssh'), site.path('files'));
  t.after(() => sshd.stop());
  withEnvironment(t, { HOME: sshd.home, SSH_AUTH_SOCK: '' });
  const read = async (baseUrl = sshd.url(), logins = []) =>
    String(await transportFor(t, site, baseUrl, logins).read({ baseUrl, relPath: 'a', size: 4 }));
  const config = (text) => write(join(sshd.home, '.ssh/config'), text);
  return { site, sshd, read, config, name: `[127.0.0.1]:${sshd.port}` };
}

test('a host key that is unknown, changed or revoked stops the login', async (t) => {
  const { site, sshd, read, config, name } = await setUp(t);
  const other = makeKey(site.path('other'));
  for (const [known, cause] of [
    ['', /SHA256:\S+ is not in .*known_hosts/],
    [`127.0.0.1 ${sshd.hostKeys.ed25519}`, /is not in/],
    [`[127.*]:*,!${name} ${sshd.hostKeys.ed25519}`, /is not in/],
    [`# a note\n${name} ${other}`, /is not the one in .*known_hosts:2/],
    [`${name} ${sshd.hostKeys.ed25519}\n@revoked * ${sshd.hostKeys.ed25519}`, /is revoked/],
  ]) {
    write(sshd.knownHosts, known);
    await assert.rejects(read(), cause);
  }
  config('StrictHostKeyChecking no');
  write(sshd.knownHosts, `${name} ${other}`);
  await assert.rejects(read(), /is not the one/);
  assert.doesNotMatch(sshd.output(), /Accepted/);
});

test('a host is known by a hashed name, by any type of key, or by accept-new', async (t) => {
  const { sshd, read, config, name } = await setUp(t);
  write(sshd.knownHosts, `${name} ${sshd.hostKeys.ecdsa}\n`);
  execFileSync('ssh-keygen', ['-q', '-H', '-f', sshd.knownHosts], { stdio: 'ignore' });
  assert.equal(await read(), 'text');
  rmSync(sshd.knownHosts);
  config('StrictHostKeyChecking accept-new');
  assert.equal(await read(), 'text');
  assert.equal(readFileSync(sshd.knownHosts, 'utf8'), `${name} ${sshd.hostKeys.ed25519}\n`);
});

test('the ssh config gives an alias its host, port, user, key and jump host', async (t) => {
  const { site, sshd, read, config } = await setUp(t);
  renameSync(sshd.keyFile, join(sshd.home, 'my key'));
  await assert.rejects(read(), /was denied; tried nothing/);
  config(
    `Include hosts/*\nMatch exec "touch ${site.path('ran')}"\n  Port 1\nHost *\n  HostName 127.0.0.1\n  User ${sshd.user}\n  IdentityFile "~/my key"`,
  );
  write(
    join(sshd.home, '.ssh/hosts/a'),
    `Host near\n  Port ${sshd.port}\nHost far\n  Port ${sshd.plainPort}\n  ProxyJump near`,
  );
  assert.equal(await read('sftp://near'), 'text');
  assert.equal(await read('sftp://far'), 'text');
  await until('three logins', () => sshd.output().match(/Accepted publickey/g)?.length === 3);
  assert.ok(!existsSync(site.path('ran')));
});

test('a key comes from the agent, or from credentials.conf with its passphrase', async (t) => {
  const { site, sshd, read } = await setUp(t);
  const socket = site.path('agent');
  const agent = await startDaemon('openssh-client', ['/usr/bin/ssh-agent', '-D', '-a', socket]);
  t.after(() => agent.stop());
  await until('the agent', () => existsSync(socket));
  execFileSync('ssh-add', ['-q', sshd.keyFile], { env: { ...process.env, SSH_AUTH_SOCK: socket } });
  rmSync(sshd.keyFile);

  appendFileSync(
    sshd.authorizedKeys,
    `${makeKey(site.path('locked'), { type: 'rsa', passphrase: 'open-sesame' })}\n`,
  );
  const login = (secret) => [`${sshd.url().replace('@', `${secret}@`)} ssh_keyfile=${site.path('locked')}`];
  assert.equal(await read(sshd.url(), login(':open-sesame')), 'text');
  await assert.rejects(read(sshd.url(), login('')), /locked \(unusable: .*passphrase/);

  withEnvironment(t, { SSH_AUTH_SOCK: socket });
  assert.equal(await read(), 'text');
});

test('a password goes to its own host and port alone, and once for a whole backlog', async (t) => {
  const { site, sshd } = await setUp(t);
  const listen = async () => {
    const passwords = [];
    const server = new ssh2.Server({ hostKeys: [readFileSync(site.path('ssh/host_ed25519'))] }, (client) =>
      client
        .on('error', () => {})
        .on('authentication', (attempt) => {
          if (attempt.method === 'password') passwords.push(attempt.password);
          attempt.reject(['password']);
        }),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close());
    return { passwords, baseUrl: sshd.url(server.address().port) };
  };
  const [own, other] = [await listen(), await listen()];
  const transport = transportFor(t, site, own.baseUrl, [own.baseUrl.replace('@', ':p%40ss@')]);
  const reads = [own, other].flatMap(({ baseUrl }) =>
    Array.from({ length: 100 }, () => transport.read({ baseUrl, relPath: 'a', size: 4 })),
  );
  await Promise.all(reads.map((read) => assert.rejects(read, /was denied/)));
  assert.deepEqual([own.passwords, other.passwords], [['p@ss'], []]);
});

test('a connection that stalls or is cut fails its reads, and the next ones reconnect', async (t) => {
  const { site, sshd } = await setUp(t);
  const proxy = await startProxy(t, sshd.port);
  const baseUrl = sshd.url(proxy.port);
  const transport = transportFor(t, site, baseUrl, [], [['timeout', '3s']]);
  const read = () => transport.read({ baseUrl, relPath: 'a', size: 4 });
  for (const [fault, cause] of [
    ['stall', /stopped answering/],
    ['cut', /lost the connection/],
  ]) {
    await until('a read', () => read().catch(() => false));
    proxy[fault]();
    await assert.rejects(read(), cause);
    proxy.restore();
  }
  await until('a read', () => read().catch(() => false));
});
