import type { ConnectionOptions } from 'node:tls';
import { buildConnector, type Dispatcher, Pool } from 'undici';
import { coalesceWrites } from '../async/coalesce.ts';
import { systemCode } from '../errors.ts';
import { Gate } from './gate.ts';
import { statusFailure } from './http-response.ts';

const CONNECTIONS = 4;
const DEPTH = 64;
// One slow answer holds up all behind it, so patience here is short; the ordinary way has the full timeout.
const PATIENCE_MS = 1500;
const REST_MS = 60_000;

/** Servers known to answer pipelined requests correctly. */
export const PIPELINING_SERVERS = /^(nginx|openresty|apache)\b/i;

function coalescingConnector(trust: ConnectionOptions): buildConnector.connector {
  const connect = buildConnector({ ...trust, allowH2: false } as buildConnector.BuildOptions);
  return (options, done) =>
    connect(options, (...result) => {
      if (result[1]) coalesceWrites(result[1]);
      done(...result);
    });
}

/** The quick way to small files: many requests on one connection, with no streams. */
export class HttpPipeline {
  readonly #origin: string;
  readonly #trust: ConnectionOptions;
  readonly #gate: Gate;
  #pool: Pool | undefined;
  #restUntil = 0;

  constructor(origin: string, trust: ConnectionOptions) {
    this.#trust = trust;
    this.#origin = origin;
    this.#gate = new Gate(origin, CONNECTIONS * DEPTH);
  }

  /** Resolves with nothing if the answer is in any way unusual; the ordinary way must then fetch it. */
  read(path: string, headers: Record<string, string>, size: number): Promise<Uint8Array | undefined> {
    return this.#gate.run(() => this.#dispatch(path, headers, size));
  }

  close(): void {
    this.#restUntil = performance.now() + REST_MS;
    this.#pool?.destroy(null, () => {});
    this.#pool = undefined;
  }

  #dispatch(path: string, headers: Record<string, string>, size: number): Promise<Uint8Array | undefined> {
    if (!this.#pool && performance.now() < this.#restUntil) return Promise.resolve(undefined);
    this.#pool ??= new Pool(this.#origin, {
      connect: coalescingConnector(this.#trust),
      connections: CONNECTIONS,
      pipelining: DEPTH,
      headersTimeout: PATIENCE_MS,
      bodyTimeout: PATIENCE_MS,
    });
    const { promise, resolve, reject } = Promise.withResolvers<Uint8Array | undefined>();
    const chunks: Buffer[] = [];
    let wanted = false;
    const handler: Dispatcher.DispatchHandler = {
      // A request is sent again if its connection closes first.
      onRequestStart: () => void (chunks.length = 0),
      onResponseStart: (controller, status, response) => {
        const length = Number(response['content-length']);
        wanted = status === 200 && length === size && response['content-encoding'] === undefined;
        if (status >= 400) reject(statusFailure(this.#origin, status, response));
        if (status >= 200 && !wanted && !(length < 2 ** 20))
          controller.abort(new Error('too long to wait for'));
      },
      onResponseData: (_, chunk) => {
        if (wanted) chunks.push(chunk);
      },
      onResponseEnd: () =>
        resolve(!wanted ? undefined : chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)),
      onResponseError: (_, error) => {
        // undici throws, where nothing can catch it, if its pool is destroyed from within this call.
        if (systemCode(error)?.endsWith('_TIMEOUT')) queueMicrotask(() => this.close());
        resolve(undefined);
      },
    };
    this.#pool.dispatch({ method: 'GET', path, headers, blocking: false }, handler);
    return promise;
  }
}
