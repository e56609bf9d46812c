import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { test } from 'node:test';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { pathToFileURL } from 'node:url';
import send from 'send';
import { flowConfigFromSettings } from '../../src/core/config/load.ts';
import { Disk } from '../../src/core/disk/disk.ts';
import { PumpClient } from '../../src/core/link/client.ts';
import { FileTransport } from '../../src/core/transport/file.ts';
import { Gate } from '../../src/core/transport/gate.ts';
import { HttpTransport } from '../../src/core/transport/http.ts';
import { PumpTransport } from '../../src/core/transport/pump.ts';
import { Throttle } from '../../src/core/transport/throttle.ts';
import { NoRanges } from '../../src/core/transport/transport.ts';
import { makeCertificate } from '../support/certificates.js';
import { DataServer } from '../support/data-server.js';
import { Site } from '../support/pitcher.js';
import { transportConformance } from '../support/transport-conformance.js';

function httpTransport(t, settings) {
  const transport = new HttpTransport({ timeoutMs: 60_000, loginFor: () => undefined, ...settings });
  t.after(() => transport.close());
  return transport;
}

async function trustedCertificate(t, dir) {
  const { keyFile, certFile, caFile } = await makeCertificate(dir);
  const usual = getCACertificates();
  setDefaultCACertificates([await readFile(caFile, 'utf8')]);
  t.after(() => setDefaultCACertificates(usual));
  return { key: await readFile(keyFile), cert: await readFile(certFile) };
}

for (const [name, scheme, software] of [
  ['http', 'http', 'plain'],
  ['pipelined http', 'http', 'nginx'],
  ['pipelined https', 'https', 'nginx'],
]) {
  transportConformance(name, async (t) => {
    const site = new Site(t);
    const serve = (request, response) => {
      response.setHeader('server', software);
      send(request, request.url, { root: site.dir }).pipe(response);
    };
    const server =
      scheme === 'http'
        ? createServer(serve)
        : createTlsServer(await trustedCertificate(t, site.path('tls')), serve);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.after(() => server.close().closeAllConnections());
    const baseUrl = `${scheme}://127.0.0.1:${server.address().port}/web%20root`;
    return { transport: httpTransport(t), baseUrl, folder: site.folder('web root'), lists: false };
  });
}

transportConformance('file', (t) => {
  const folder = new Site(t).folder('the files');
  const disk = new Disk();
  t.after(() => disk.close());
  return { transport: new FileTransport(disk, [folder]), baseUrl: pathToFileURL(folder).href, folder };
});

transportConformance('pump', async (t) => {
  const site = new Site(t);
  const pump = await site.pump();
  const settings = [['broker', await pump.link('reader', 'subscriber')]];
  const { input } = flowConfigFromSettings('subscribe', 'test', settings, { configDir: site.dir });
  const client = new PumpClient(input.broker, 60_000);
  t.after(() => client.reset(new Error('the test ended')));
  return { transport: new PumpTransport(client), baseUrl: pump.url, folder: pump.tree };
});

test('neither a redirect nor retrievePath leads past mayFetch', async (t) => {
  const web = await DataServer.start(t);
  const transport = httpTransport(t, { mayFetch: ({ pathname }) => pathname.startsWith('/open/') });
  web.files.set('closed', 'text');
  web.files.set('open/moved', (response) => response.writeHead(302, { location: '/closed' }).end());
  for (const file of [{ relPath: 'moved' }, { relPath: 'a', retrievePath: '../closed' }]) {
    await assert.rejects(transport.read({ baseUrl: `${web.url}open/`, size: 4, ...file }), {
      policy: 'refuse',
    });
  }
  assert.equal(web.hits('closed'), 0);
});

test('a server that ignores a range, or sends another, is told from one that failed', async (t) => {
  const web = await DataServer.start(t);
  const other = (response) => response.writeHead(206, { 'content-range': 'bytes 0-1/4' }).end('te');
  for (const file of [web.offer('whole', 'text'), web.offerBy('other', 'text', other)]) {
    const asking = httpTransport(t).range(file, { offset: 2, size: 2 }, t.signal, assert.fail);
    await assert.rejects(asking, NoRanges);
  }
});

test('a gate admits in order, and an abort gives up a place in the line', async () => {
  const gate = new Gate('the server', 1);
  const first = Promise.withResolvers();
  const abort = new AbortController();
  const ran = [];
  const enter = (name, signal) => gate.run(async () => ran.push(name), signal);
  const all = [gate.run(() => first.promise), enter('second')];
  const withdrawn = enter('withdrawn', abort.signal);
  all.push(enter('third'));
  abort.abort(new Error('superseded'));
  await assert.rejects(withdrawn, /superseded/);
  assert.deepEqual(ran, []);
  first.resolve();
  await Promise.all(all);
  assert.deepEqual(ran, ['second', 'third']);
});

test('a throttle lets no more bytes through than its rate allows', async (t) => {
  const web = await DataServer.start(t);
  const throttle = new Throttle(1_000_000);
  const transport = throttle.slow(httpTransport(t));
  const [small, large] = [
    web.offer('small', Buffer.alloc(100_000)),
    web.offer('large', Buffer.alloc(300_000)),
  ];
  const start = performance.now();
  await Promise.all([
    transport.read(small),
    transport.read(web.offer('other', Buffer.alloc(100_000))),
    transport.stream(large, t.signal, Array.fromAsync.bind(Array)),
  ]);
  assert.ok(performance.now() - start >= 390);
});
