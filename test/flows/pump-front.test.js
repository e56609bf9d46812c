import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { makeCertificate } from '../support/certificates.js';
import { loginOf, Network, outcomes } from '../support/network.js';
import { textOf, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';

async function openSocket(t, port) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  t.after(() => socket.destroy());
  const state = { socket, text: '', closed: false };
  socket.on('data', (chunk) => (state.text += chunk)).on('close', () => (state.closed = true));
  await once(socket, 'connect');
  return state;
}

/** Sends a request as written, which `fetch` would tidy or refuse. */
async function rawStatus(t, port, head) {
  const client = await openSocket(t, port);
  client.socket.write(`${head}\r\nhost: pump\r\n\r\n`);
  await until('an answer', () => client.text.includes('\r\n'));
  return Number(client.text.split(' ')[1]);
}

describe("the pump's port", { concurrency: 3 }, () => {
  test('serves files, ranges and index pages, and reports complete downloads', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const alice = await net.source(pump, 'alice');
    const name = '<b onload="x">a&#?.html';
    await alice.post(alice.file(name, '<script>1</script>'), alice.file('part', '0123456789'));
    const get = (path, init) => fetch(new URL(path, pump.url), init);

    const index = await (await get('alice/')).text();
    assert.ok(!index.includes('<b') && index.includes('&lt;b onload=&quot;x&quot;&gt;a&amp;#?.html'));
    const page = await get(`alice/${/href="(%3C[^"]+)"/.exec(index)[1]}`);
    assert.equal(await page.text(), '<script>1</script>');
    assert.deepEqual(
      [page.headers.get('content-security-policy'), page.headers.get('x-content-type-options')],
      ['sandbox', 'nosniff'],
    );
    assert.equal((await get('alice/part', { method: 'HEAD' })).headers.get('content-length'), '10');
    assert.equal(await (await get('alice/part', { headers: { range: 'bytes=2-4' } })).text(), '234');

    const pulled = await alice.traced(`alice/${name}`, ({ events }) => events.length === 2);
    assert.deepEqual(outcomes(pulled), ['200 anonymous hub', '202 hub hub']);
    assert.deepEqual(outcomes((await alice.traces('alice/part'))[0]), ['202 hub hub']);
  });

  test('never serves what is hidden, partial or outside its tree', async (t) => {
    const pump = await new Network(t).pump();
    write(join(pump.tree, 'alice/.partial'), 'half');
    write(join(pump.tree, 'alice/.git/config'), 'hidden');
    symlinkSync(join(pump.home.dir, 'config'), join(pump.tree, 'out'));
    symlinkSync('.partial', join(pump.tree, 'alice/alias'));
    for (const path of [
      '/alice/.partial',
      '/alice/%2epartial',
      '/alice/alias',
      '/alice/.git/config',
      '/out/pump.conf',
      '/../config/pump.conf',
      '/%2e%2e%2fconfig/pump.conf',
      '/a%00',
    ]) {
      assert.equal(await rawStatus(t, pump.port, `GET ${path} HTTP/1.1`), 404, path);
    }
    assert.doesNotMatch(await (await fetch(`${pump.url}alice/`)).text(), /partial|git/);
    for (const path of ['metrics', 'healthz']) assert.equal((await fetch(pump.url + path)).status, 404);
  });

  test('refuses oversized heads and bodies, and keeps answering', async (t) => {
    const pump = await new Network(t).pump();
    const authorization = loginOf(await pump.link('alice', 'source'));
    assert.equal(await rawStatus(t, pump.port, `GET / HTTP/1.1\r\nx: ${'x'.repeat(70_000)}`), 431);
    assert.equal(await rawStatus(t, pump.port, 'GET / HTTP/1.1\r\ncontent-length: 99999'), 413);
    const offer = `POST /.pitcher/v1/offer HTTP/1.1\r\ncontent-length: ${2 ** 40}`;
    assert.equal(await rawStatus(t, pump.port, offer), 401);
    assert.equal(await rawStatus(t, pump.port, `${offer}\r\nauthorization: ${authorization}`), 413);
    const garbled = await fetch(`${pump.url}.pitcher/v1/offer`, {
      method: 'POST',
      headers: { authorization },
      body: 'x',
    });
    assert.deepEqual(
      [garbled.status, await garbled.text()],
      [400, 'the batch does not start with a line of JSON\n'],
    );
  });

  test('closes slow and idle clients', async (t) => {
    const pump = await new Network(t).pump('hub', 'clientTimeout 3s');
    const [silent, slow, idle] = await Promise.all([1, 2, 3].map(() => openSocket(t, pump.port)));
    slow.socket.write('GET / HTTP/1.1\r\nx: ');
    const trickle = setInterval(() => slow.socket.write('x'), 50);
    t.after(() => clearInterval(trickle));
    idle.socket.write('GET / HTTP/1.1\r\nhost: pump\r\n\r\n');
    await until('all three to be closed', () => silent.closed && slow.closed && idle.closed);
    assert.match(slow.text, /^HTTP\/1.1 408/);
  });

  test('bounds connections, and strangers give way to users', async (t) => {
    const net = new Network(t);
    const [crowded, watchful] = await Promise.all([
      net.pump('crowded', 'connectionsMax 8'),
      net.pump('watchful', 'connectionsPerAddress 3'),
    ]);
    for (const [pump, kept] of [
      [crowded, 8],
      [watchful, 3],
    ]) {
      const clients = [];
      for (let count = 0; count < 12; count++) clients.push(await openSocket(t, pump.port));
      await until('the rest to be closed', () => clients.filter(({ closed }) => !closed).length === kept);
    }
    const [alice, bob] = await Promise.all([net.source(crowded, 'alice'), net.subscriber(crowded, 'bob')]);
    await alice.post('--wait', alice.file('a'));
    assert.deepEqual(bob.files(), ['alice/a']);
    await watchful.process.logged(/connectionsPerAddress/);
  });

  test('turns away repeated wrong logins, but never a right one', async (t) => {
    const net = new Network(t);
    const pump = await net.pump();
    const alice = await net.source(pump, 'alice');
    const headers = { authorization: `Basic ${btoa('alice:guess')}` };
    const statuses = [];
    for (let count = 0; count < 22; count++)
      statuses.push((await fetch(`${pump.url}.pitcher/v1/file?path=a`, { headers })).status);
    assert.deepEqual(statuses.slice(19), [401, 429, 429]);
    await alice.post(alice.file('a'));
    assert.equal(pump.process.stderr.match(/keeps failing to log in/g).length, 1);
  });

  test('with TLS, a link trusts only the certificate that it names', async (t) => {
    const net = new Network(t);
    const { certFile, keyFile, caFile } = await makeCertificate(net.path('tls'));
    const given = await net.pump('given', `tlsCertificate ${certFile}`, `tlsKey ${keyFile}`);
    const alice = await net.source(given, 'alice', 'timeout 1s');
    const post = ['post', '-c', 'post/out', alice.file('a')];
    const untrusted = await alice.home.run(...post);
    assert.deepEqual([untrusted.code, textOf(join(given.tree, 'alice/a'))], [1, undefined]);
    assert.match(untrusted.stderr, /certificate/);
    assert.equal((await alice.home.spawn(post, { env: { NODE_EXTRA_CA_CERTS: caFile } }).exited).code, 0);
    assert.equal(textOf(join(given.tree, 'alice/a')), 'a');
  });

  test('off loopback it makes its own certificate, and links carry the fingerprint', async (t) => {
    const net = new Network(t);
    const home = net.home('hub');
    // Only the link is made: no test listens beyond loopback.
    home.config('pump', `listen 0.0.0.0:${await freePort()}`, 'url https://pump.example:8480/');
    const [one, two] = [
      await home.ok('user', 'add', 'a', '--role', 'source'),
      await home.ok('user', 'add', 'b', '--role', 'source'),
    ];
    assert.match(one, /^pitcher:\/\/a:\w+@pump\.example:8480\/.*[\da-f]{64}$/);
    assert.equal(one.slice(-64), two.slice(-64));

    const { certFile, keyFile } = await makeCertificate(net.path('tls'));
    const pump = await net.pump('tls', `tlsCertificate ${certFile}`, `tlsKey ${keyFile}`);
    const alice = await net.source(pump, 'alice');
    const pinned = (fingerprint) =>
      alice.link
        .replace(/(:\d+)\/.*$/, `$1${new URL(one).pathname}${new URL(one).search}`)
        .replace(/[\da-f]{64}$/, fingerprint);
    alice.configure(pinned(one.slice(-64)));
    assert.match(
      (await alice.tryPost(alice.file('a'))).stderr,
      /not the one whose fingerprint the link carries/,
    );
    alice.configure(
      pinned(new X509Certificate(textOf(certFile)).fingerprint256.replaceAll(':', '').toLowerCase()),
    );
    await alice.post('--wait', alice.file('a'));
    assert.equal(textOf(join(pump.tree, 'alice/a')), 'a');
  });
});
