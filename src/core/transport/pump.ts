import { Batcher } from '../async/batcher.ts';
import { Failure } from '../errors.ts';
import type { PumpClient } from '../link/client.ts';
import { unpack } from '../link/parcels.ts';
import { CODE, ENDPOINT, MAX_BATCH_BYTES, MAX_BATCH_FILES, type Receipt } from '../link/protocol.ts';
import { Gate } from './gate.ts';
import { rangeHeader } from './http-response.ts';
import type { ByteRange, ChunkReader, RemoteFile, Transport } from './transport.ts';

const BATCHES = 4;
const STREAMS = 8;

/** Fetches from the pump of a link, small files in batches. */
export class PumpTransport implements Transport {
  readonly #client: PumpClient;
  readonly #streams = new Gate('the pump', STREAMS);
  readonly #small = new Batcher<RemoteFile, Uint8Array>(
    {
      concurrency: BATCHES,
      items: MAX_BATCH_FILES,
      bytes: { max: MAX_BATCH_BYTES, of: ({ size }) => size ?? 0 },
    },
    (files) => this.#fetch(files),
  );

  constructor(client: PumpClient) {
    this.#client = client;
  }

  read(file: RemoteFile): Promise<Uint8Array> {
    return this.#small.add(file);
  }

  stream(file: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.#streams.run(
      () => this.#get(file, {}, signal, (chunks) => reader(this.#streams.watch(chunks))),
      signal,
    );
  }

  /** Its callers bound their own requests, which so take no turn from whole files. */
  readonly range = (
    file: RemoteFile,
    range: ByteRange,
    signal: AbortSignal,
    reader: ChunkReader,
  ): Promise<void> => this.#get(file, { range: rangeHeader(range) }, signal, reader);

  async #get(
    { relPath, retrievePath }: RemoteFile,
    headers: Record<string, string>,
    signal: AbortSignal,
    reader: ChunkReader,
  ): Promise<void> {
    const path =
      retrievePath === undefined
        ? `${ENDPOINT.file}?path=${encodeURIComponent(relPath)}`
        : `/${retrievePath}`;
    const body = await this.#client.request({ method: 'GET', path, headers, signal });
    try {
      await reader(body.on('error', () => {}));
    } finally {
      body.destroy();
    }
  }

  async #fetch(files: RemoteFile[]): Promise<(Uint8Array | Error)[]> {
    const paths = JSON.stringify(files.map(({ relPath }) => relPath));
    const body = await this.#client.request({ method: 'POST', path: ENDPOINT.fetch, body: paths });
    return unpack(Buffer.from(await body.arrayBuffer())).map(({ label, bytes }) => {
      const { code, message } = label as Receipt;
      return code === CODE.found ? bytes : new Failure('retry', `the pump answered ${code}: ${message}`);
    });
  }
}
