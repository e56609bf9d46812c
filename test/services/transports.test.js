import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { pathToFileURL } from 'node:url';
import { test } from 'node:test';
import { startApache } from '../support/apache.js';
import { startNginx } from '../support/nginx.js';
import { Site, write } from '../support/pitcher.js';
import { startSshd } from '../support/sshd.js';
import { transportConformance } from '../support/transport-conformance.js';
import { transportFor, withEnvironment } from '../support/transports.js';
import { FTP_PASSWORD, startVsftpd } from '../support/vsftpd.js';
import { startDaemon } from '../support/daemon.js';
import { freePort } from '../support/ports.js';

for (const [name, port, isRelative] of [
  ['sftp', 'port', false],
  ['sftp without extensions, from the login directory,', 'plainPort', true],
]) {
  transportConformance(name, async (t) => {
    const site = new Site(t);
    const folder = site.folder('files');
    const sshd = await startSshd(site.path('ssh'), folder);
    t.after(() => sshd.stop());
    withEnvironment(t, { HOME: sshd.home, SSH_AUTH_SOCK: '' });
    const path = isRelative ? '' : pathToFileURL(folder).pathname;
    const baseUrl = sshd.url(sshd[port]) + path;
    return {
      transport: transportFor(t, site, baseUrl),
      baseUrl,
      folder,
      readOnlyUrl: sshd.url(sshd.readOnlyPort) + path,
    };
  });
}

const ftpLogin = ({ port, caFile }, detail = '') =>
  `ftp://ftp:${FTP_PASSWORD}@127.0.0.1:${port} ${detail}${caFile ? `,ca_file=${caFile}` : ''}`;

for (const [name, tls, detail] of [
  ['ftp'],
  ['explicit ftps', 'explicit', 'tls'],
  ['implicit ftps', 'implicit', 'implicit_ftps'],
]) {
  transportConformance(name, async (t) => {
    const site = new Site(t);
    const folder = site.folder('files');
    const server = await startVsftpd(t, site.path('ftp'), folder, { tls });
    const readOnly = await startVsftpd(t, site.path('read-only'), folder, { tls, writable: false });
    const transport = transportFor(t, site, server.url, [
      ftpLogin(server, detail),
      ftpLogin(readOnly, detail),
    ]);
    return { transport, baseUrl: server.url, folder, readOnlyUrl: readOnly.url };
  });
}

transportConformance('nginx with https, a private authority and PUT', async (t) => {
  const site = new Site(t);
  const folder = site.folder('files');
  const users = write(site.path('users'), `sender:{SHA}${hash('sha1', 'secret', 'base64')}\n`);
  const lines = `dav_methods PUT DELETE MKCOL; client_max_body_size 0;
    location / { limit_except GET { auth_basic test; auth_basic_user_file "${users}"; } }`;
  const nginx = await startNginx(folder, { tls: true, lines });
  t.after(() => nginx.stop());
  const login = `${nginx.tlsUrl.replace('//', '//sender:secret@')} ca_file=${nginx.caFile}`;
  return {
    transport: transportFor(t, site, nginx.tlsUrl, [login]),
    baseUrl: nginx.tlsUrl,
    folder,
    readOnlyUrl: nginx.url,
  };
});

for (const indexOptions of ['FancyIndexing', 'FancyIndexing HTMLTable IconsAreLinks']) {
  transportConformance(`Apache with a login and ${indexOptions}`, async (t) => {
    const site = new Site(t);
    const folder = site.folder('files');
    withEnvironment(t, { TZ: 'UTC' });
    const { url } = await startApache(t, site.dir, folder, indexOptions);
    return {
      transport: transportFor(t, site, url, [url.replace('//', '//reader:secret@')]),
      baseUrl: url,
      folder,
    };
  });
}

test('FTP sends no password to a server whose certificate is unknown, and names a wrong one', async (t) => {
  const site = new Site(t);
  write(site.path('files/a'), 'text');
  const server = await startVsftpd(t, site.path('ftp'), site.path('files'), { tls: 'explicit' });
  const read = (login) =>
    transportFor(t, site, server.url, [login]).read({ baseUrl: server.url, relPath: 'a', size: 4 });
  await assert.rejects(read(ftpLogin({ port: server.port }, 'tls')), /cannot connect to ftp:.*certificate/);
  await assert.rejects(read(ftpLogin(server, 'tls').replace(FTP_PASSWORD, 'wrong')), /530 Login incorrect/);
  await assert.rejects(read(ftpLogin(server, 'active')), /only passive/);
});

test('FTP makes do with the one connection that a server allows, and refuses a line break', async (t) => {
  const site = new Site(t);
  write(site.path('files/a'), 'text');
  const server = await startVsftpd(t, site.path('ftp'), site.path('files'), { lines: ['max_clients=2'] });
  const transport = transportFor(t, site, server.url, [ftpLogin(server)]);
  const read = async (relPath) => String(await transport.read({ baseUrl: server.url, relPath, size: 4 }));
  assert.deepEqual(await Promise.all(Array(60).fill('a').map(read)), Array(60).fill('text'));
  await assert.rejects(read('a\r\nb'), { policy: 'refuse' });
});

test('http and https go through the proxy of the environment, except for no_proxy', async (t) => {
  const site = new Site(t);
  write(site.path('files/a'), 'text');
  const nginx = await startNginx(site.path('files'), { tls: true });
  t.after(() => nginx.stop());
  const port = await freePort();
  const config = write(
    site.path('proxy.conf'),
    `Listen 127.0.0.1\nPort ${port}\nBasicAuth user secret\nLogLevel Connect\n`,
  );
  const proxy = await startDaemon('tinyproxy-bin', ['/usr/bin/tinyproxy', '-d', '-c', config], port);
  t.after(() => proxy.stop());
  const read = async (baseUrl) => {
    const transport = transportFor(t, site, baseUrl, [`${nginx.tlsUrl} ca_file=${nginx.caFile}`]);
    const file = { baseUrl, relPath: 'a', size: 4 };
    return `${String(await transport.read(file))} ${String(await transport.read(file, { accepts: () => true }))}`;
  };
  const through = (login, no_proxy = '') =>
    withEnvironment(t, {
      http_proxy: `http://${login}@127.0.0.1:${port}`,
      https_proxy: `http://${login}@127.0.0.1:${port}`,
      no_proxy,
    });
  for (const url of [nginx.url, nginx.tlsUrl]) {
    through('user:secret');
    assert.equal(await read(url), 'text text');
    through('user:wrong');
    await assert.rejects(read(url), /40[17]/);
    through('user:wrong', '127.0.0.1');
    assert.equal(await read(url), 'text text');
  }
});

test('a certificate from an unknown authority is refused, unless tlsRigour is lax', async (t) => {
  const site = new Site(t);
  write(site.path('files/a'), 'text');
  const nginx = await startNginx(site.path('files'), { tls: true });
  t.after(() => nginx.stop());
  const file = { baseUrl: nginx.tlsUrl, relPath: 'a', size: 4 };
  await assert.rejects(transportFor(t, site, nginx.tlsUrl).read(file), /certificate/);
  await assert.rejects(
    transportFor(t, site, nginx.tlsUrl, [`${nginx.tlsUrl} ca_file=${site.path('files/a')}`]).read(file),
    /holds no certificate/,
  );
  assert.equal(
    String(await transportFor(t, site, nginx.tlsUrl, [], [['tlsRigour', 'lax']]).read(file)),
    'text',
  );
});
