import { posix } from 'node:path';
import { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { Gate } from './gate.ts';
import { patiently } from './http-agents.ts';
import { listedFrom, statusFailure } from './http-response.ts';
import type { Content, Store, WriteAttributes } from './store.ts';
import { encodePath, type Listed } from './transport.ts';

const REQUESTS = 32;
const DONE = [200, 201, 204];

/** A web server that takes PUT. It follows no redirect, since the 200 of a login page would look like success. */
export class HttpStore implements Store {
  readonly #agent: Dispatcher;
  readonly #origin: string;
  readonly #headers: Record<string, string>;
  readonly #gate: Gate;

  constructor(agent: Dispatcher, origin: string, headers: Record<string, string>) {
    this.#agent = agent;
    this.#origin = origin;
    this.#headers = headers;
    this.#gate = new Gate(origin, REQUESTS);
  }

  async write(path: string, content: Content, _: WriteAttributes, signal: AbortSignal): Promise<void> {
    if (content instanceof Uint8Array)
      return this.#expect(DONE, await this.#send('PUT', path, { body: content, signal }));
    const body = Readable.from(this.#gate.watch(content.chunks), { objectMode: false });
    const length = content.size === undefined ? {} : { 'content-length': String(content.size) };
    this.#expect(
      DONE,
      await this.#send('PUT', path, { body, signal, headers: { ...this.#headers, ...length } }),
    );
    if (!body.readableEnded) throw new Error(`${this.#origin} answered before it had the whole file`);
  }

  async stat(path: string): Promise<Listed | undefined> {
    return listedFrom(this.#origin, posix.basename(path), await this.#send('HEAD', path));
  }

  async remove(path: string): Promise<void> {
    this.#expect([...DONE, 404, 410], await this.#send('DELETE', path));
  }

  /** 405 means that it exists, or that the server makes folders by itself. */
  readonly makeFolder = async (path: string): Promise<void> => {
    this.#expect([...DONE, 405, 501], await this.#send('MKCOL', `${path}/`));
  };

  #expect(codes: readonly number[], { statusCode, headers }: Dispatcher.ResponseData): void {
    if (!codes.includes(statusCode)) throw statusFailure(this.#origin, statusCode, headers);
  }

  #send(
    method: string,
    path: string,
    more: Partial<Dispatcher.RequestOptions> & { signal?: AbortSignal } = {},
  ): Promise<Dispatcher.ResponseData> {
    const request = {
      origin: this.#origin,
      path: `/${encodePath(path)}${path.endsWith('/') ? '/' : ''}`,
      headers: this.#headers,
    };
    return this.#gate.run(async () => {
      const answer = await patiently(this.#agent, { method, ...request, ...more });
      await answer.body.dump();
      return answer;
    }, more.signal);
  }
}
