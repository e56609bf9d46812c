import type { FlowConfig } from '../config/flow-config.ts';
import type { Disk } from '../disk/disk.ts';
import { refusal } from '../errors.ts';
import { expandSetting } from '../placement/place.ts';
import { FileTransport } from './file.ts';
import { HttpTransport } from './http.ts';
import type { RemoteFile, Transport } from './transport.ts';

/** Chooses the transport for each URL that a flow is told of. */
export class Transports {
  readonly #http: HttpTransport;
  readonly #file: FileTransport;
  readonly #special = new Map<string, Transport>();

  constructor(config: FlowConfig, disk: Disk) {
    const { baseDir, path, timeout } = config.options;
    const readable = [...(baseDir === undefined ? [] : [baseDir]), ...path];
    this.#http = new HttpTransport({ timeoutMs: timeout, loginFor: config.loginFor });
    this.#file = new FileTransport(
      disk,
      readable.map((folder) => expandSetting(config, folder)),
    );
  }

  route(baseUrl: string, transport: Transport): void {
    this.#special.set(baseUrl, transport);
  }

  for({ baseUrl, retrievePath }: RemoteFile): Transport {
    const special = retrievePath === undefined ? this.#special.get(baseUrl) : undefined;
    if (special) return special;
    if (/^https?:/i.test(baseUrl)) return this.#http;
    if (/^file:/i.test(baseUrl)) return this.#file;
    throw refusal(`cannot fetch from ${baseUrl}: only http, https and file URLs are supported`);
  }

  close(): Promise<void> {
    return this.#http.close();
  }
}
