import { Batcher } from '../async/batcher.ts';
import { Failure } from '../errors.ts';
import type { PumpClient } from '../link/client.ts';
import { unpack } from '../link/parcels.ts';
import { CODE, ENDPOINT, MAX_BATCH_BYTES, MAX_BATCH_FILES, type Receipt } from '../link/protocol.ts';
import { Gate } from './gate.ts';
import type { ChunkReader, RemoteFile, Transport } from './transport.ts';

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

  async stream({ relPath }: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    await this.#streams.run(async () => {
      const path = `${ENDPOINT.file}?path=${encodeURIComponent(relPath)}`;
      const body = await this.#client.request({ method: 'GET', path, signal });
      try {
        await reader(this.#streams.watch(body.on('error', () => {})));
      } finally {
        body.destroy();
      }
    }, signal);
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
