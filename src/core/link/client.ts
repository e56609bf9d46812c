import { Readable } from 'node:stream';
import { type Dispatcher, Pool } from 'undici';
import type { Pace } from '../async/pace.ts';
import type { Broker } from '../config/flow-config.ts';
import { Failure } from '../errors.ts';
import { authorizationOf, connectToPump, originOf } from './socket.ts';

export interface PumpRequest {
  readonly method: 'GET' | 'POST' | 'PUT';
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: Buffer | Readable | string;
  readonly signal?: AbortSignal;
}

/** Logged-in HTTP requests to a link's pump, and to nowhere else: it follows no redirect. */
export class PumpClient {
  readonly #broker: Broker;
  readonly #timeoutMs: number;
  readonly #pace: Pace | undefined;
  #pool: Pool | undefined;

  /** `pace` is for the files that are streamed to the pump. */
  constructor(broker: Broker, timeoutMs: number, pace?: Pace) {
    this.#pace = pace;
    this.#broker = broker;
    this.#timeoutMs = timeoutMs;
  }

  /** Fails unless the answer is 200, or 206 to a range. */
  async request(request: PumpRequest): Promise<Dispatcher.ResponseData['body']> {
    const headers = { ...request.headers, authorization: authorizationOf(this.#broker) };
    const { statusCode, body } = await (this.#pool ??= this.#open()).request({
      ...request,
      headers,
      body: this.#bodyOf(request),
    });
    if (statusCode === 200 || statusCode === 206) return body;
    const reason = (await body.text()).trim().slice(0, 200);
    throw new Failure('retry', `the pump answered ${statusCode}: ${reason}`, { code: statusCode });
  }

  /** Fails the requests under way. Later ones get new connections. */
  reset(cause: Error): void {
    this.#pool?.destroy(cause, () => {});
    this.#pool = undefined;
  }

  #bodyOf({ method, body }: PumpRequest): PumpRequest['body'] {
    if (method !== 'PUT' || !this.#pace?.rate || body === undefined) return body;
    return Readable.from(this.#pace.stream(body instanceof Readable ? body : [Buffer.from(body)]), {
      objectMode: false,
    });
  }

  #open(): Pool {
    return new Pool(originOf(this.#broker), {
      allowH2: false,
      headersTimeout: this.#timeoutMs,
      bodyTimeout: this.#timeoutMs,
      connect: (_, done) => {
        connectToPump(this.#broker).then(
          (socket) => done(null, socket),
          (error: Error) => done(error, null),
        );
      },
    });
  }
}
