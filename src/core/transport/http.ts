import { posix } from 'node:path';
import { type Dispatcher, interceptors } from 'undici';
import type { Login } from '../config/flow-config.ts';
import { refusal } from '../errors.ts';
import { Gate } from './gate.ts';
import { HttpAgents, mayBeProxied, patiently } from './http-agents.ts';
import { readIndexPage } from './http-listing.ts';
import { HttpPipeline, PIPELINING_SERVERS } from './http-pipeline.ts';
import {
  carriesFile,
  checkRange,
  fileBytes,
  listedFrom,
  rangeHeader,
  statusFailure,
} from './http-response.ts';
import { HttpStore } from './http-store.ts';
import type { Store } from './store.ts';
import {
  type ByteRange,
  type ChunkReader,
  collectSmall,
  encodePath,
  type Listed,
  type Proof,
  type RemoteFile,
  type Transport,
  type TransportSettings,
} from './transport.ts';

const SMALL_REQUESTS = 32;
const STREAMS = 16;
const MAX_REDIRECTS = 10;
const REMEMBERED = 1000;

export interface HttpSettings extends TransportSettings {
  /** If given, every request must pass it, redirects included. */
  readonly mayFetch?: ((url: URL) => boolean) | undefined;
}

interface Server {
  readonly origin: string;
  readonly caFile: string | undefined;
  /** Follows redirects. */
  readonly dispatcher: Dispatcher;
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

/** Every URL that a request went to, its own first. */
function redirectsOf(context: unknown): readonly URL[] {
  return (context as { history?: URL[] } | undefined)?.history ?? [];
}

export class HttpTransport implements Transport {
  readonly #settings: HttpSettings;
  readonly #agents: HttpAgents;
  readonly #servers = new Map<string, Server>();
  readonly #bases = new Map<string, Base>();

  constructor(settings: HttpSettings) {
    this.#settings = settings;
    this.#agents = new HttpAgents(settings);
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

  readonly list = (folder: RemoteFile): Promise<Listed[]> => {
    const base = this.#baseOf(folder.baseUrl);
    const { origin, streams } = base.server;
    const path = this.#pathOf(base, folder).replace(/\/?$/, '/');
    return streams.run(async () => {
      const { statusCode, headers, body, context } = await this.#request(base, { method: 'GET', path });
      if (statusCode !== 200) {
        await body.dump();
        throw statusFailure(origin, statusCode, headers);
      }
      const page = redirectsOf(context).at(-1) ?? new URL(origin + path);
      const chunks = streams.watch(fileBytes(body, headers, { ...folder, relPath: '' }));
      return readIndexPage(page, String(headers['content-type']), chunks, this.#settings.timeZone);
    });
  };

  readonly stat = (file: RemoteFile): Promise<Listed | undefined> => {
    const base = this.#baseOf(file.baseUrl);
    return base.server.small.run(async () => {
      const answer = await this.#request(base, { method: 'HEAD', path: this.#pathOf(base, file) });
      await answer.body.dump();
      return listedFrom(base.server.origin, posix.basename(file.relPath), answer);
    });
  };

  readonly storeAt = (url: string): Store => {
    const { server, headers } = this.#baseOf(url);
    return new HttpStore(this.#agents.for(server.origin, server.caFile), server.origin, headers);
  };

  async close(): Promise<void> {
    for (const server of this.#servers.values()) server.pipeline?.close();
    await this.#agents.close();
  }

  async #readAlone(base: Base, file: RemoteFile): Promise<Uint8Array> {
    const { small } = base.server;
    let bytes: Uint8Array = new Uint8Array();
    await small.run(() =>
      this.#get(base, file, undefined, async (chunks) => {
        bytes = await collectSmall(small.watch(chunks), file.size);
      }),
    );
    return bytes;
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
    const request = { path: this.#pathOf(base, file), headers: asked, signal };
    const { statusCode, headers, body, context } = await this.#request(base, { method: 'GET', ...request });
    body.on('error', () => {});
    if (!carriesFile(statusCode, file) && !(range && statusCode === 206)) {
      void body.dump().catch(() => {});
      throw statusFailure(server.origin, statusCode, headers);
    }
    const { origin, caFile, pipeline } = server;
    const isDirect = !pipeline && redirectsOf(context).length <= 1 && !mayBeProxied(origin);
    if (isDirect && PIPELINING_SERVERS.test(String(headers['server']))) {
      server.pipeline = new HttpPipeline(origin, this.#agents.trustFor(origin, caFile));
    }
    try {
      if (range) checkRange(server.origin, statusCode, headers, range);
      await reader(range ? body : fileBytes(body, headers, file));
    } finally {
      body.destroy();
    }
  }

  #request({ server, headers }: Base, options: Dispatcher.RequestOptions): Promise<Dispatcher.ResponseData> {
    return patiently(server.dispatcher, { origin: server.origin, headers, ...options });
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
    const entry = this.#settings.loginFor(url);
    const login = authorization(url, entry);
    base = {
      server: this.#serverAt(url.origin, entry?.details?.get('ca_file')),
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

  #serverAt(origin: string, caFile: string | undefined): Server {
    let server = this.#servers.get(origin);
    if (server) return server;
    const guard: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (options, handler) => {
      this.#checkAllowed(String(options.origin), options.path);
      return dispatch(options, handler);
    };
    // The redirect interceptor drops the login when a redirect leaves its origin.
    const redirect = interceptors.redirect({ maxRedirections: MAX_REDIRECTS });
    server = {
      origin,
      caFile,
      dispatcher: this.#agents.for(origin, caFile).compose(guard, redirect),
      small: new Gate(origin, SMALL_REQUESTS),
      streams: new Gate(origin, STREAMS),
      pipeline: undefined,
    };
    if (this.#servers.size >= REMEMBERED) this.#servers.clear();
    this.#servers.set(origin, server);
    return server;
  }
}
