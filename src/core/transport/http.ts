import { Agent, type Dispatcher, interceptors } from 'undici';
import type { Login } from '../config/flow-config.ts';
import { SMALL_FILE_BYTES } from '../disk/entry.ts';
import { refusal, systemCode } from '../errors.ts';
import { Gate } from './gate.ts';
import { HttpPipeline, PIPELINING_SERVERS } from './http-pipeline.ts';
import { carriesFile, checkRange, fileBytes, rangeHeader, statusFailure } from './http-response.ts';
import {
  type ByteRange,
  type ChunkReader,
  encodePath,
  type Proof,
  type RemoteFile,
  tooLong,
  type Transport,
} from './transport.ts';

const SMALL_REQUESTS = 32;
const STREAMS = 16;
const MAX_REDIRECTS = 10;
const TRIES_ON_A_DROPPED_CONNECTION = 3;
const REMEMBERED = 1000;

export interface HttpSettings {
  readonly timeoutMs: number;
  readonly loginFor: (url: URL) => Login | undefined;
  /** If given, every request must pass it, redirects included. */
  readonly mayFetch?: ((url: URL) => boolean) | undefined;
}

interface Server {
  readonly origin: string;
  readonly small: Gate;
  readonly streams: Gate;
  pipeline: HttpPipeline | undefined;
}

/** One `baseUrl`, parsed. */
interface Base {
  readonly server: Server;
  readonly prefix: string;
  readonly headers: Record<string, string>;
}

function authorization(url: URL, login: Login | undefined): string | undefined {
  if (login?.bearerToken) return `Bearer ${login.bearerToken}`;
  const [user, password] = url.password
    ? [url.username, url.password].map(decodeURIComponent)
    : [login?.user, login?.password];
  return password === undefined
    ? undefined
    : `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

export class HttpTransport implements Transport {
  readonly #settings: HttpSettings;
  readonly #agent: Agent;
  readonly #dispatcher: Dispatcher;
  readonly #servers = new Map<string, Server>();
  readonly #bases = new Map<string, Base>();

  constructor(settings: HttpSettings) {
    this.#settings = settings;
    this.#agent = new Agent({ headersTimeout: settings.timeoutMs, bodyTimeout: settings.timeoutMs });
    const guard: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (options, handler) => {
      this.#checkAllowed(String(options.origin), options.path);
      return dispatch(options, handler);
    };
    // The redirect interceptor drops the login when a redirect leaves its origin.
    this.#dispatcher = this.#agent.compose(guard, interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));
  }

  async read(file: RemoteFile, proof?: Proof): Promise<Uint8Array> {
    const base = this.#baseOf(file.baseUrl);
    const { pipeline } = base.server;
    // Nothing but their order ties pipelined answers to requests, so they count only with a proof.
    if (!pipeline || !proof) return this.#readAlone(base, file);
    const quick = await pipeline.read(this.#pathOf(base, file), base.headers, file.size ?? 0);
    if (quick && proof.accepts(quick)) return quick;
    const bytes = await this.#readAlone(base, file);
    if (quick && proof.accepts(bytes)) pipeline.close();
    return bytes;
  }

  stream(file: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.range(file, undefined, signal, reader);
  }

  readonly range = async (
    file: RemoteFile,
    range: ByteRange | undefined,
    signal: AbortSignal,
    reader: ChunkReader,
  ): Promise<void> => {
    const base = this.#baseOf(file.baseUrl);
    const { streams } = base.server;
    await streams.run(
      () => this.#get(base, file, signal, (chunks) => reader(streams.watch(chunks)), range),
      signal,
    );
  };

  async close(): Promise<void> {
    for (const server of this.#servers.values()) server.pipeline?.close();
    await this.#agent.destroy();
  }

  async #readAlone(base: Base, file: RemoteFile): Promise<Uint8Array> {
    const { small } = base.server;
    const parts: Uint8Array[] = [];
    let length = 0;
    await small.run(() =>
      this.#get(base, file, undefined, async (chunks) => {
        for await (const chunk of chunks) {
          if ((length += chunk.length) > SMALL_FILE_BYTES) throw tooLong(file.size);
          small.progress();
          parts.push(chunk);
        }
      }),
    );
    return Buffer.concat(parts);
  }

  async #get(
    base: Base,
    file: RemoteFile,
    signal: AbortSignal | undefined,
    reader: ChunkReader,
    range?: ByteRange,
  ): Promise<void> {
    const { server } = base;
    const asked = range ? { ...base.headers, range: rangeHeader(range) } : base.headers;
    const request = { origin: server.origin, path: this.#pathOf(base, file), headers: asked, signal };
    const { statusCode, headers, body, context } = await this.#request({ method: 'GET', ...request });
    body.on('error', () => {});
    if (!carriesFile(statusCode, file) && !(range && statusCode === 206)) {
      void body.dump().catch(() => {});
      throw statusFailure(server.origin, statusCode, headers);
    }
    const redirected = ((context as { history?: unknown[] } | undefined)?.history?.length ?? 0) > 1;
    if (!redirected && PIPELINING_SERVERS.test(String(headers['server']))) {
      server.pipeline ??= new HttpPipeline(server.origin);
    }
    try {
      if (range) checkRange(server.origin, statusCode, headers, range);
      await reader(range ? body : fileBytes(body, headers, file));
    } finally {
      body.destroy();
    }
  }

  async #request(options: Dispatcher.RequestOptions): Promise<Dispatcher.ResponseData> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#dispatcher.request(options);
      } catch (error) {
        // A server may close an idle connection just as we reuse it.
        const dropped = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'].includes(systemCode(error) ?? '');
        if (!dropped || tries === TRIES_ON_A_DROPPED_CONNECTION) throw error;
      }
    }
  }

  #pathOf({ server, prefix }: Base, { relPath, retrievePath }: RemoteFile): string {
    let path = prefix + encodePath(relPath);
    if (retrievePath !== undefined) {
      // It is encoded already, and may have a query.
      const url = new URL(server.origin + prefix + retrievePath.replace(/^\/+/, ''));
      path = url.pathname + url.search;
    }
    this.#checkAllowed(server.origin, path);
    return path;
  }

  #checkAllowed(origin: string, path: string): void {
    const { mayFetch } = this.#settings;
    if (mayFetch && !mayFetch(new URL(origin + path)))
      throw refusal(`pulling from ${origin}${path} is not allowed`);
  }

  #baseOf(baseUrl: string): Base {
    let base = this.#bases.get(baseUrl);
    if (base) return base;
    const url = URL.parse(baseUrl);
    if (!url) throw refusal(`baseUrl is not a valid URL: ${baseUrl}`);
    const login = authorization(url, this.#settings.loginFor(url));
    base = {
      server: this.#serverAt(url.origin),
      prefix: `${url.pathname}/`.replaceAll(/\/+/g, '/'),
      headers: {
        'user-agent': 'pitcher',
        'accept-encoding': 'identity',
        ...(login && { authorization: login }),
      },
    };
    if (this.#bases.size >= REMEMBERED) this.#bases.clear();
    this.#bases.set(baseUrl, base);
    return base;
  }

  #serverAt(origin: string): Server {
    let server = this.#servers.get(origin);
    if (server) return server;
    server = {
      origin,
      small: new Gate(origin, SMALL_REQUESTS),
      streams: new Gate(origin, STREAMS),
      pipeline: undefined,
    };
    if (this.#servers.size >= REMEMBERED) this.#servers.clear();
    this.#servers.set(origin, server);
    return server;
  }
}
