import { fileURLToPath } from 'node:url';
import { refusal } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import { expandSetting } from '../placement/place.ts';
import { FileTransport } from './file.ts';
import { FtpServer } from './ftp.ts';
import { HttpTransport } from './http.ts';
import { S3Server } from './s3.ts';
import { ServerTransport } from './servers.ts';
import { SftpServer } from './sftp.ts';
import { Throttle } from './throttle.ts';
import type { RemoteFile, Transport } from './transport.ts';

/** Chooses the transport for each URL that a flow is told of. */
export class Transports {
  readonly #http: HttpTransport;
  readonly #file: FileTransport;
  readonly #servers: ServerTransport;
  readonly #throttle: Throttle | undefined;
  readonly #special = new Map<string, Transport>();

  constructor({ config, disk, totalPace }: Pick<FlowContext, 'config' | 'disk' | 'totalPace'>) {
    const { baseDir, path, pollUrl = '', byteRateMax, ...options } = config.options;
    const polled = /^file:/i.test(pollUrl) ? [fileURLToPath(expandSetting(config, pollUrl))] : [];
    const readable = [
      ...(baseDir === undefined ? [] : [baseDir]),
      ...(config.component === 'poll' ? polled : path),
    ];
    const settings = {
      timeoutMs: options.timeout,
      loginFor: config.loginFor,
      laxTls: options.tlsRigour === 'lax',
      timeZone: options.timezone,
      ftpEncoding: options.ftpFilenameEncoding,
    };
    const direction = config.component === 'sender' ? 'send' : 'receive';
    this.#throttle = byteRateMax > 0 ? new Throttle(byteRateMax, totalPace?.(direction)) : undefined;
    this.#http = new HttpTransport(settings);
    this.#servers = new ServerTransport(settings, (account) => {
      const Server = account.scheme === 'sftp' ? SftpServer : account.scheme === 's3' ? S3Server : FtpServer;
      return new Server(account, settings);
    });
    this.#file = new FileTransport(
      disk,
      readable.map((folder) => expandSetting(config, folder)),
    );
  }

  route(baseUrl: string, transport: Transport): void {
    this.#special.set(baseUrl, transport);
  }

  for(file: RemoteFile): Transport {
    return this.throttled(this.#choose(file));
  }

  /** Holds a transport to the flow's `byteRateMax`. */
  throttled(transport: Transport): Transport {
    return this.#throttle?.slow(transport) ?? transport;
  }

  #choose({ baseUrl, retrievePath }: RemoteFile): Transport {
    const special = retrievePath === undefined ? this.#special.get(baseUrl) : undefined;
    if (special) return special;
    if (/^https?:/i.test(baseUrl)) return this.#http;
    if (/^file:/i.test(baseUrl)) return this.#file;
    if (/^(?:sftp|ftps?|s3):/i.test(baseUrl)) return this.#servers;
    throw refusal(
      `cannot fetch from ${baseUrl}: only http, https, sftp, ftp, ftps, s3 and file URLs are supported`,
    );
  }

  close(): Promise<void> {
    this.#throttle?.close();
    this.#servers.close();
    return this.#http.close();
  }
}
