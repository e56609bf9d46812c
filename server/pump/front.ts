import { type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { asFailure, refusal } from '../../src/core/errors.ts';
import { ENDPOINT, MAILBOX_HEADER, MAX_BODY_BYTES } from '../../src/core/link/protocol.ts';
import type { Log } from '../../src/core/log.ts';
import { Admission } from './admission.ts';
import { BusSession } from './bus-session.ts';
import type { Hub } from './hub.ts';
import type { Sender } from './intake.ts';
import { reply } from './replies.ts';
import type { Tree } from './tree.ts';
import { takeBatch, type TakeOffer, takeStream } from './uploads.ts';
import { recipientOf } from './users.ts';

export interface FrontParts {
  readonly log: Log;
  readonly hub: Hub;
  readonly tree: Tree;
  readonly offersOf: (sender: Sender) => TakeOffer;
}

/** Routes the pump's one port: the public tree to anyone, and everything else behind a login. */
export class Front {
  readonly #parts: FrontParts;
  readonly #webSockets = new WebSocketServer({ noServer: true, maxPayload: MAX_BODY_BYTES });
  readonly #admission: Admission;
  readonly #sessions = new Set<BusSession>();

  constructor(server: Server, parts: FrontParts) {
    this.#parts = parts;
    this.#admission = new Admission(server, parts.hub.config, parts.log);
    if (parts.hub.peers) parts.hub.peers.onNewUrl = () => this.#sessions.forEach((each) => each.greet());
    server.on('upgrade', (request, socket, head) => this.#upgrade(request, socket, head));
    server.on('request', (request, response) => {
      this.#route(request, response).catch((error) => {
        const { policy, code, message } = asFailure(error);
        if (code === 401) response.setHeader('www-authenticate', 'Basic realm="pitcher"');
        if (code === 429) response.setHeader('retry-after', '60');
        if (code === 413 || code === 401 || code === 429) response.setHeader('connection', 'close');
        if (policy === 'refuse') return reply(response, code ?? 403, message);
        if (!request.socket.destroyed)
          parts.log.warn(`cannot answer ${request.method} ${request.url}: ${message}`);
        reply(response, 500, 'the pump could not answer');
      });
    });
  }

  dropLinks(): void {
    for (const webSocket of this.#webSockets.clients) webSocket.terminate();
  }

  async #route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { tree, hub, offersOf } = this.#parts;
    const [, pathname = '', query = ''] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '') ?? [];
    const reads = request.method === 'GET' || request.method === 'HEAD';
    // Such a body could be trickled for ever.
    if (reads && (request.headers['transfer-encoding'] || Number(request.headers['content-length'])))
      throw refusal('a GET takes no body', 413);
    const { authorization } = request.headers;
    const user = authorization === undefined ? undefined : hub.users.authenticate(authorization);
    const recipient = user && recipientOf(user);
    if (user)
      response.once(
        'close',
        hub.logins.watch(user, authorization, (changed) => changed ?? request.socket.destroy()),
      );
    if (reads && !pathname.startsWith('/.pitcher/')) {
      if (authorization !== undefined && !user) this.#admission.loginFailed(request);
      return tree.servePlain(request, response, pathname, recipient);
    }

    if (!user)
      throw refusal(
        'this needs a login, and the link given is not valid',
        this.#admission.loginFailed(request),
      );
    this.#admission.loggedIn(request);
    const sending = (): TakeOffer => {
      if (user.role === 'subscriber') throw refusal(`${user.name} is a subscriber, and may not send files`);
      return offersOf({ user, mailbox: request.headers[MAILBOX_HEADER]?.toString() });
    };
    switch (`${request.method} ${pathname}`) {
      case `POST ${ENDPOINT.fetch}`:
        return tree.serveBatch(request, response, recipient);
      case `GET ${ENDPOINT.file}`:
        return tree.serveFile(response, new URLSearchParams(query).get('path') ?? '', recipient);
      case `GET ${ENDPOINT.segment}`:
        return hub.intake.store.serve(response, new URLSearchParams(query), recipientOf(user));
      case `POST ${ENDPOINT.offer}`:
        return takeBatch(request, response, sending());
      case `PUT ${ENDPOINT.upload}`:
        return takeStream(request, response, sending());
      default:
        throw refusal('the pump takes no such request', reads ? 404 : 405);
    }
  }

  #upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    const { hub } = this.#parts;
    const { authorization } = request.headers;
    const user = hub.users.authenticate(authorization);
    if (!user) {
      const status = this.#admission.loginFailed(request);
      socket
        .on('error', () => {})
        .end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nconnection: close\r\n\r\n`, () =>
          socket.destroy(),
        );
      return;
    }
    this.#admission.loggedIn(request);
    this.#webSockets.handleUpgrade(request, socket, head, (webSocket) => {
      const session = new BusSession(webSocket, socket, hub, { user, authorization });
      this.#sessions.add(session);
      webSocket.once('close', () => this.#sessions.delete(session));
    });
  }
}
