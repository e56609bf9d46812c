import type { PartialFile } from '../disk/partial-file.ts';
import type { Transfer } from '../flow/transfers.ts';
import { type ByteRange, NoRanges, type RemoteFile, type Transport } from '../transport/transport.ts';
import { type Meter, Streams } from './streams.ts';

const SERVERS_KEPT = 1000;

export interface RangeFetch {
  readonly transport: Transport;
  readonly file: RemoteFile;
  readonly range: ByteRange;
  /** Called once bytes are coming. The range goes at `offset` in that file. */
  readonly into: () => Promise<{ readonly partial: PartialFile; readonly offset: number }>;
  readonly transfer: Transfer;
  readonly signal: AbortSignal;
  readonly came?: (() => void) | undefined;
  readonly wrote?: ((bytes: number) => void) | undefined;
}

/** Moves ranges into partial files, as many at once as each server's link is found to bear. */
export class RangeFetcher {
  readonly #servers = new Map<string, Streams>();

  /** Waits for its turn among the ranges from that server. */
  fetch(request: RangeFetch): Promise<void> {
    const { file, signal } = request;
    return this.#streamsOf(file.baseUrl).run(file.size ?? 0, signal, (meter) => fetchRange(request, meter));
  }

  #streamsOf(baseUrl: string): Streams {
    let streams = this.#servers.get(baseUrl);
    if (streams) return streams;
    if (this.#servers.size >= SERVERS_KEPT) this.#servers.clear();
    this.#servers.set(baseUrl, (streams = new Streams()));
    return streams;
  }
}

/** Fetches at once. If it fails, its bytes no longer count as progress. */
export async function fetchRange(request: RangeFetch, meter?: Meter): Promise<void> {
  const { transport, file, range, transfer, signal } = request;
  const asked = performance.now();
  let counted = 0;
  const came = (bytes: number): void => {
    counted += bytes;
    transfer.add(bytes);
    meter?.moved(bytes);
    request.came?.();
  };
  if (!transport.range) throw new NoRanges(file.baseUrl);
  try {
    await transport.range(file, range, signal, async (chunks) => {
      meter?.answered(performance.now() - asked);
      const { partial, offset } = await request.into();
      await partial.write({ offset, size: range.size }, chunks, { came, wrote: request.wrote });
    });
  } catch (error) {
    transfer.add(-counted);
    throw error;
  }
}

/** Gives a whole file's stream as if it were its one range. */
export function asOneRange(transport: Transport): Transport {
  return {
    read: (file) => transport.read(file),
    stream: (file, signal, reader) => transport.stream(file, signal, reader),
    range: (file, _, signal, reader) => transport.stream(file, signal, reader),
  };
}
