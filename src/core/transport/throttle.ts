import { setTimeout as sleep } from 'node:timers/promises';
import type { ChunkReader, Transport } from './transport.ts';

// Timers are late, and the time that they lose is made up.
const CREDIT_MS = 100;
const STEPS_A_SECOND = 50;

/** Holds all transfers of one flow to a number of bytes a second. */
export class Throttle {
  readonly #rate: number;
  readonly #closed = new AbortController();
  readonly #slowed = new WeakMap<Transport, Transport>();
  #freeAt = 0;

  constructor(bytesPerSecond: number) {
    this.#rate = bytesPerSecond;
  }

  slow(transport: Transport): Transport {
    let slowed = this.#slowed.get(transport);
    if (slowed) return slowed;
    const { range, remove, list, stat, storeAt } = transport;
    const paced =
      (reader: ChunkReader): ChunkReader =>
      (chunks) =>
        reader(this.#paced(chunks));
    slowed = {
      read: async (file, proof) => {
        await this.#spend(file.size ?? 0);
        return transport.read(file, proof);
      },
      stream: (file, signal, reader) => transport.stream(file, signal, paced(reader)),
      range: range && ((file, part, signal, reader) => range(file, part, signal, paced(reader))),
      remove,
      list,
      stat,
      storeAt,
    };
    this.#slowed.set(transport, slowed);
    return slowed;
  }

  close(): void {
    this.#closed.abort();
  }

  async *#paced(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    const step = Math.ceil(this.#rate / STEPS_A_SECOND);
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += step) {
        const piece = chunk.subarray(at, at + step);
        await this.#spend(piece.length);
        yield piece;
      }
    }
  }

  async #spend(bytes: number): Promise<void> {
    const now = performance.now();
    this.#freeAt = Math.max(this.#freeAt, now - CREDIT_MS) + (1000 * bytes) / this.#rate;
    if (this.#freeAt > now)
      await sleep(this.#freeAt - now, undefined, { signal: AbortSignal.any([this.#closed.signal]) });
  }
}
