import { addAbortListener, setMaxListeners } from 'node:events';
import { Pace } from '../async/pace.ts';
import { Failure } from '../errors.ts';
import type { ChunkReader, Proof, RemoteFile, Transport } from './transport.ts';

/** More would not be faster, and would each go so slowly that their servers might hang up. */
const STREAMS_A_SERVER = 4;

/** Holds the downloads of any transports, together, to one rate. */
export class Throttle {
  readonly pace: Pace;
  readonly #closed = new AbortController();
  readonly #slowed = new WeakMap<Transport, Transport>();
  /** The latest read of each file. An earlier one that still waits was superseded. */
  readonly #latest = new Map<string, symbol>();
  readonly #servers = new Map<string, { streams: number; waiting: (() => void)[] }>();

  constructor(bytesPerSecond: number, within?: Pace) {
    setMaxListeners(0, this.#closed.signal);
    this.pace = new Pace(bytesPerSecond, this.#closed.signal, within);
  }

  slow(transport: Transport): Transport {
    let slowed = this.#slowed.get(transport);
    if (slowed) return slowed;
    const { range, remove, list, stat, storeAt } = transport;
    const paced =
      (reader: ChunkReader): ChunkReader =>
      (chunks) =>
        reader(this.pace.stream(chunks));
    slowed = {
      read: (file, proof) => this.#read(transport, file, proof),
      stream: (file, signal, reader) =>
        this.#inTurn(file, signal, () => transport.stream(file, signal, paced(reader))),
      range:
        range &&
        ((file, part, signal, reader) =>
          this.#inTurn(file, signal, () => range(file, part, signal, paced(reader)))),
      remove,
      list,
      stat,
      storeAt,
    };
    this.#slowed.set(transport, slowed);
    return slowed;
  }

  /** For bytes that their sender is pushing already. Left waiting for a turn, they would only waste its own rate. */
  slowPush(transport: Transport): Transport {
    const stream: Transport['stream'] = (file, signal, reader) =>
      transport.stream(file, signal, (chunks) => reader(this.pace.stream(chunks)));
    return { read: (file, proof) => this.#read(transport, file, proof), stream };
  }

  close(): void {
    this.#closed.abort();
  }

  async #read(transport: Transport, file: RemoteFile, proof: Proof | undefined): Promise<Uint8Array> {
    const [key, own] = [`${file.baseUrl} ${file.relPath}`, Symbol()];
    const isLatest = (): boolean => this.#latest.get(key) === own;
    this.#latest.set(key, own);
    await this.pace.admit(file.size ?? 0, isLatest);
    if (!isLatest()) throw new Failure('retry', 'a later announcement of the file went first');
    this.#latest.delete(key);
    return transport.read(file, proof);
  }

  async #inTurn({ baseUrl }: RemoteFile, signal: AbortSignal, transfer: () => Promise<void>): Promise<void> {
    const server = this.#servers.get(baseUrl) ?? { streams: 0, waiting: [] };
    this.#servers.set(baseUrl, server);
    while (server.streams >= STREAMS_A_SERVER) {
      const { promise, resolve } = Promise.withResolvers<void>();
      using _ = addAbortListener(signal, () => resolve());
      server.waiting.push(resolve);
      await promise;
      signal.throwIfAborted();
    }
    server.streams++;
    try {
      await transfer();
    } finally {
      if (--server.streams + server.waiting.length === 0) this.#servers.delete(baseUrl);
      for (const wake of server.waiting.splice(0)) wake();
    }
  }
}
