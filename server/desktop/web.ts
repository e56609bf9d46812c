import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { PAGE_HEADERS, type Reply } from '../../src/contract/contract.ts';
import { pageFile } from '../../src/contract/page-files.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import type { Engine } from './engine.ts';
import { PACKAGE_ROOT } from './package-root.ts';

const CALL_BYTES_MAX = 32 * 2 ** 20;

async function replyTo(
  engine: Engine,
  request: IncomingMessage,
  { pathname, searchParams }: URL,
): Promise<Reply> {
  try {
    if (pathname === '/drop')
      return {
        value: await engine.staging.take(
          searchParams.get('batch') ?? '',
          searchParams.get('path') ?? '',
          request,
        ),
      };
    if (!(Number(request.headers['content-length']) <= CALL_BYTES_MAX))
      throw new Error(`a request must give its length, of at most ${CALL_BYTES_MAX} bytes`);
    return await engine.answer(/^\/call\/(\w+)$/.exec(pathname)?.[1], await json(request));
  } catch (error) {
    return { fault: 'other', detail: describe(error) };
  }
}

/**
 * Serves the window on loopback. The token is the first part of every path: a cookie would go to every
 * other port of this host too.
 */
export async function serveWeb(engine: Engine, port: number): Promise<{ url: string; server: Server }> {
  const token = randomBytes(24).toString('base64url');
  const serve = async (request: IncomingMessage, response: ServerResponse): Promise<unknown> => {
    const [, shown = '', rest = '/'] = /^\/([^/]*)(\/.*)$/.exec(request.url ?? '') ?? [];
    const url = URL.parse(`http://window${rest}`);
    response.setHeaders(new Map(Object.entries({ ...PAGE_HEADERS, 'cache-control': 'no-store' })));
    if (!url || hash('sha256', shown) !== hash('sha256', token))
      return response
        .writeHead(403, { 'content-type': 'text/plain' })
        .end('Open the address that "pitcher ui" printed.\n');
    if (request.method === 'POST') {
      const reply = JSON.stringify(await replyTo(engine, request, url));
      return response.writeHead(200, { 'content-type': 'application/json' }).end(reply);
    }
    const file = await pageFile(PACKAGE_ROOT, url.pathname);
    return response.writeHead(file ? 200 : 404, file?.headers).end(file?.body);
  };
  // A dropped file may take long to copy.
  const server = createServer({ requestTimeout: 0 }, (request, response) => void serve(request, response));
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error) => {
    throw refusal(`cannot listen on 127.0.0.1:${port}: ${describe(error)}`);
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/${token}/`, server };
}
