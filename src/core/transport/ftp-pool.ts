import type { Client } from 'basic-ftp';
import { Dialer } from './dialer.ts';
import type { Account } from './servers.ts';
import type { TransportSettings } from './transport.ts';
import { trusting } from './trust.ts';

const IDLE_MS = 30_000;
const REGROW_MS = 300_000;
const IMPLICIT_PORT = 990;
const LISTING_BYTES_MAX = 256 * 2 ** 20;
export const FTP_CONNECTIONS = 4;

export interface FtpConnection {
  readonly client: Client;
  /** The login directory. */
  readonly home: string;
  idle?: NodeJS.Timeout;
}

/** Logged-in connections to one account, each lent for one command or transfer at a time. */
export class FtpPool {
  readonly #account: Account;
  readonly #settings: TransportSettings;
  readonly #dialer: Dialer<FtpConnection>;
  readonly #clients = new Set<Client>();
  readonly #free: FtpConnection[] = [];
  readonly #waiting: PromiseWithResolvers<FtpConnection>[] = [];
  #lent = 0;
  #isOpening = false;
  #growAfter = 0;
  #isClosed = false;

  constructor(account: Account, settings: TransportSettings) {
    this.#account = account;
    this.#settings = settings;
    this.#dialer = new Dialer(account.label, () => this.#logIn());
  }

  /** `work` may close the connection. */
  async use<Result>(work: (connection: FtpConnection) => Promise<Result>): Promise<Result> {
    const turn = Promise.withResolvers<FtpConnection>();
    this.#waiting.push(turn);
    this.#serve();
    const connection = await turn.promise;
    try {
      return await work(connection);
    } finally {
      this.#lent--;
      this.#takeBack(connection);
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const client of this.#clients) client.close();
  }

  #takeBack(connection: FtpConnection): void {
    connection.idle = setTimeout(() => connection.client.close(), IDLE_MS).unref();
    this.#free.push(connection);
    this.#serve();
  }

  #serve(): void {
    for (let connection; this.#waiting.length > 0 && (connection = this.#free.pop());) {
      clearTimeout(connection.idle);
      if (connection.client.closed) {
        this.#clients.delete(connection.client);
      } else {
        this.#lent++;
        this.#waiting.shift()?.resolve(connection);
      }
    }
    // A server that limits connections is left alone for a while.
    const mayGrow =
      this.#lent === 0 || (this.#lent < FTP_CONNECTIONS && performance.now() >= this.#growAfter);
    if (this.#waiting.length > 0 && !this.#isOpening && mayGrow) void this.#open();
  }

  async #open(): Promise<void> {
    this.#isOpening = true;
    try {
      const connection = await this.#dialer.dial().finally(() => (this.#isOpening = false));
      this.#takeBack(connection);
    } catch (error) {
      if (this.#lent > 0) this.#growAfter = performance.now() + REGROW_MS;
      else for (const { reject } of this.#waiting.splice(0)) reject(error);
    }
  }

  async #logIn(): Promise<FtpConnection> {
    const { scheme, host, port, user, password, details = new Map<string, string>() } = this.#account;
    const isOn = (name: string): boolean =>
      details.has(name) && !/^(?:false|no|off|0)$/i.test(details.get(name) ?? '');
    if (isOn('active'))
      throw new Error('credentials.conf asks for active FTP, and only passive is supported');
    if (isOn('ascii')) throw new Error('credentials.conf asks for ascii FTP, which would change the bytes');
    const explicit = isOn('tls') || isOn('prot_p') || isOn('ssl') || (scheme === 'ftps' && port === 21);
    const secure = isOn('implicit_ftps') || (scheme === 'ftps' && !explicit) ? 'implicit' : explicit;
    const { Client } = await import('basic-ftp');
    if (this.#isClosed) throw new Error('the flow stopped');
    const client = new Client(this.#settings.timeoutMs, { maxListingBytes: LISTING_BYTES_MAX });
    this.#clients.add(client);
    try {
      await client.access({
        host,
        port: port ?? (secure === 'implicit' ? IMPLICIT_PORT : undefined),
        user,
        password,
        secure,
        secureOptions: secure ? trusting(this.#settings, details.get('ca_file')) : undefined,
      });
      client.ftp.socket.setNoDelay();
      if (this.#settings.ftpEncoding === 'latin1') {
        await client.sendIgnoringError('OPTS UTF8 OFF');
        client.ftp.encoding = 'latin1';
      }
      return { client, home: await client.pwd() };
    } catch (error) {
      client.close();
      this.#clients.delete(client);
      throw error;
    }
  }
}
