import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { describe, test } from 'node:test';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { makeCertificate } from '../support/certificates.js';
import { DataServer, LARGE } from '../support/data-server.js';
import { write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

const inPieces = (response, bytes) => {
  response.write(bytes.subarray(0, 10));
  response.end(bytes.subarray(10));
};
const encoded = (response, name) => response.setHeader('content-encoding', name);

/** Ways to serve the right bytes. */
const HABITS = {
  chunked: inPieces,
  'no keep-alive': (response, bytes) => response.setHeader('connection', 'close').end(bytes),
  'ended by closing': (response, bytes) =>
    response.socket.end(Buffer.concat([Buffer.from('HTTP/1.0 200 OK\r\n\r\n'), bytes])),
  'closed when idle': (response, bytes, { socket }) => response.end(bytes, () => socket.end()),
  'early hints': (response, bytes) => {
    response.writeEarlyHints({ link: '</a>; rel=preload' });
    response.end(bytes);
  },
  'gzip by a proxy': (response, bytes) => encoded(response, 'gzip').end(gzipSync(bytes)),
  'chunked gzip by a proxy': (response, bytes) => inPieces(encoded(response, 'gzip'), gzipSync(bytes)),
  'brotli by a proxy': (response, bytes) => encoded(response, 'br').end(brotliCompressSync(bytes)),
  redirected: (response, bytes, { url }) =>
    url.endsWith('?moved') ? response.end(bytes) : response.writeHead(302, { location: '?moved' }).end(),
};

/** Calls itself nginx, and answers the requests that came together as `mishandle` arranges them. */
async function falseNginx(t, mishandle) {
  const sockets = new Set();
  const seen = { pipelined: false };
  const server = createServer((socket) => {
    sockets.add(socket.on('error', () => {}));
    socket.setEncoding('ascii').on('data', (text) => {
      const names = [...text.matchAll(/^GET \/(\S+)/gm)].map(([, name]) => name);
      seen.pipelined ||= names.length > 1;
      const answers = names.map(
        (name) => `HTTP/1.1 200 OK\r\nserver: nginx\r\ncontent-length: ${name.length}\r\n\r\n${name}`,
      );
      if (names.length > 1) mishandle(socket, answers);
      else socket.write(answers.join(''));
    });
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { baseUrl: `http://127.0.0.1:${server.address().port}/`, seen };
}

const MISHANDLINGS = {
  'answers in reverse': (socket, answers) => socket.write(answers.reverse().join('')),
  'answers only the first': (socket, [first]) => socket.write(first),
  'closes after the first': (socket, [first]) => socket.end(first),
  'sends nonsense': (socket) => socket.write('what?\r\n\r\n'),
};

describe('a web server', { concurrency: true }, () => {
  for (const name of ['plain', 'nginx']) {
    test(`may do less than HTTP allows, or more (${name})`, async (t) => {
      const flow = await Receiving.start(t);
      const small = randomBytes(100);
      const large = Buffer.alloc(LARGE, small);
      const kinds = [[small], [large], [small, { size: undefined }]];
      for (const [habit, answer] of Object.entries(HABITS)) {
        const web = await DataServer.start(t);
        web.headers = { server: name };
        for (const round of ['first', 'second']) {
          const path = (index) => `${habit}/${round}/${index}`;
          await flow.send(
            ...kinds.map(([bytes, members], index) =>
              web.offerBy(
                path(index),
                bytes,
                (response, request) => answer(response, bytes, request),
                members,
              ),
            ),
          );
          await flow.settled();
          kinds.forEach(([bytes], index) => assert.ok(flow.bytes(path(index)).equals(bytes), path(index)));
        }
      }
    });
  }

  test('that labels a .gz file as compressed does not get it unpacked', async (t) => {
    const flow = await Receiving.start(t);
    const bytes = gzipSync('text');
    const whole = (response) => encoded(response, 'gzip').end(bytes);
    await flow.send(
      flow.web.offerBy('a.gz', bytes, whole),
      flow.web.offerBy('b.gz', bytes, (response) => inPieces(encoded(response, 'gzip'), bytes)),
      flow.web.offerBy('c.gz', bytes, whole, { size: undefined, identity: undefined }),
      flow.web.offerBy('d.dat', bytes, whole),
      flow.web.offerBy('twice.gz', bytes, (response) => encoded(response, 'gzip').end(gzipSync(bytes))),
    );
    assert.deepEqual(
      flow.files.map((name) => flow.bytes(name)),
      Array(5).fill(bytes),
    );
  });

  test('that drops a reused connection costs no retry', async (t) => {
    const flow = await Receiving.start(t);
    const used = new WeakSet();
    const firstUseOnly = (response, { socket }) => {
      if (used.has(socket)) socket.destroy();
      else response.end('text');
      used.add(socket);
    };
    for (const name of ['a', 'b', 'c']) await flow.send(flow.web.offerBy(name, 'text', firstUseOnly));
    assert.ok(flow.web.requests.length > 3);
    assert.equal(flow.flow.status().lastError, undefined);
    assert.deepEqual(flow.files, ['a', 'b', 'c']);
  });

  test('that answers 429 is left alone for as long as it asks', async (t) => {
    const flow = await Receiving.start(t);
    const sent = Date.now();
    const afters = { seconds: '600', date: new Date(sent + 601_000).toUTCString() };
    for (const [name, after] of Object.entries(afters)) {
      await flow.send(
        flow.web.offerBy(name, 'text', (response) => response.writeHead(429, { 'retry-after': after }).end()),
      );
      flow.web.files.set(name, 'text');
    }
    const dues = flow.services.ledger.all('SELECT due FROM duties');
    assert.deepEqual(
      dues.map(({ due }) => due >= sent + 600_000),
      [true, true],
    );
    await flow.restart();
    await flow.settled();
    assert.deepEqual(flow.files, ['date', 'seconds']);
  });

  test('that redirects for ever gives no file', async (t) => {
    const flow = await Receiving.start(t, ['retry_ttl 0.1s']);
    let count = 0;
    const bare = { size: undefined, identity: undefined };
    await flow.send(
      flow.web.offerBy(
        'loop',
        '',
        (response) => response.writeHead(302, { location: '/loop' }).end('moved'),
        bare,
      ),
      flow.web.offerBy(
        'chain',
        '',
        (response) => response.writeHead(302, { location: `?${count++}` }).end('moved'),
        bare,
      ),
    );
    await flow.settled();
    assert.deepEqual([flow.files, flow.givenUp.length], [[], 2]);
  });

  for (const [fault, mishandle] of Object.entries(MISHANDLINGS)) {
    test(`that calls itself nginx but ${fault} still gives each file its own bytes`, async (t) => {
      const flow = await Receiving.start(t);
      const { baseUrl, seen } = await falseNginx(t, mishandle);
      const names = Array.from({ length: 60 }, (_, index) => `file-${100 + index}`);
      const [first, ...rest] = names.map((name, index) =>
        flow.web.offer(name, name, { baseUrl, ...(index % 2 === 1 && { identity: undefined }) }),
      );
      await flow.send(first);
      await flow.send(...rest);
      await flow.settled();
      assert.ok(seen.pipelined);
      assert.deepEqual(
        names.map((name) => flow.text(name)),
        names,
      );
    });
  }

  test('with an untrusted certificate is asked for nothing', async (t) => {
    const flow = await Receiving.start(t, ['retry_ttl 0.1s']);
    const { keyFile, certFile } = await makeCertificate(flow.path('tls'));
    const web = await DataServer.start(t, { key: readFileSync(keyFile), cert: readFileSync(certFile) });
    await flow.send(web.offer('small', 'text'), web.offer('large', randomBytes(LARGE)));
    await flow.settled();
    assert.deepEqual([web.requests, flow.files], [[], []]);
    assert.equal(flow.givenUp.filter((cause) => cause.includes('certificate')).length, 2);
  });

  for (const [kind, line, header] of /** @type {[string, Function, string][]} */ ([
    ['basic', (host) => `http://ann:p%40ss@${host}/`, `Basic ${btoa('ann:p@ss')}`],
    ['bearer', (host) => `http://${host}/ bearer_token=t0ken`, 'Bearer t0ken'],
  ])) {
    test(`gets its own ${kind} login, and no other server does`, async (t) => {
      const prepare = (it) => write(it.path('config', 'credentials.conf'), line(it.web.host));
      const flow = await Receiving.start(t, [], { prepare });
      const { web } = flow;
      const other = await DataServer.start(t);
      const redirect = (location) => (response) => response.writeHead(307, { location }).end();
      web.headers = { server: 'nginx' };
      await flow.send(web.offer('own', 'text'), other.offer('other', 'text'));
      await flow.send(
        web.offerBy('near', 'text', redirect('/own')),
        web.offerBy('far', 'text', redirect(`${other.url}other`)),
        web.offerBy('far streamed', 'text', redirect(`${other.url}other`), { size: undefined }),
        other.offer('named', 'text', { baseUrl: `http://ann@${other.host}/` }),
      );
      assert.equal(flow.files.length, 6);
      const logins = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))];
      assert.deepEqual([logins(web), logins(other)], [[header], [undefined]]);
    });
  }
});
