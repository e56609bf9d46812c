import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { formatTime } from '../../src/core/message/time.ts';

export const LARGE = 300_000;

let clock = 0;

/** A `pubTime` later than any given before. */
export function nextTime() {
  return formatTime((clock = Math.max(clock + 1, Date.now() * 1000)));
}

export function timeAgo(ms) {
  return formatTime((Date.now() - ms) * 1000);
}

/** The members that describe these bytes. */
export function describing(bytes) {
  return {
    size: Buffer.byteLength(bytes),
    identity: { method: 'sha512', value: hash('sha512', bytes, 'base64') },
  };
}

/** A web server on loopback whose every answer a test can replace. */
export class DataServer {
  /** By decoded path: the content, or a function that answers. */
  files = new Map();
  /** `{ path, headers }` of each request so far. */
  requests = [];
  /** Sent with every answer. */
  headers = {};

  static async start(t, tls) {
    const data = new DataServer();
    const answer = (request, response) => data.#answer(request, response);
    data.server = (tls ? createTlsServer(tls, answer) : createServer(answer)).listen(0, '127.0.0.1');
    await once(data.server, 'listening');
    data.host = `127.0.0.1:${data.server.address().port}`;
    data.url = `${tls ? 'https' : 'http'}://${data.host}/`;
    t.after(() => data.server.close().closeAllConnections());
    return data;
  }

  /** A v03 message that points here. */
  message(relPath, members) {
    return { pubTime: nextTime(), baseUrl: this.url, relPath, ...members };
  }

  /** Serves `bytes`, and returns their announcement. */
  offer(relPath, bytes, members) {
    this.files.set(relPath, bytes);
    return this.message(relPath, { ...describing(bytes), ...members });
  }

  /** Announces `bytes`, and leaves the answer to `answer(response, request)`. */
  offerBy(relPath, bytes, answer, members) {
    this.files.set(relPath, answer);
    return this.message(relPath, { ...describing(bytes), ...members });
  }

  hits(relPath) {
    return this.requests.filter(({ path }) => path === relPath).length;
  }

  #answer(request, response) {
    const path = decodeURIComponent(request.url.split('?')[0].slice(1));
    const file = this.files.get(path);
    this.requests.push({ path, url: request.url, headers: request.headers });
    response.setHeaders(new Map(Object.entries(this.headers)));
    if (typeof file === 'function') return file(response, request);
    if (file === undefined) response.statusCode = 404;
    response.end(file ?? 'not found');
  }
}
