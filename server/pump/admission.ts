import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { Log } from '../../src/core/log.ts';

const FAILED_LOGINS = 20;
const FAILURES_KEPT_MS = 60_000;

/** With TLS, a request's socket is another object than the connection's. */
function keyOf({ remoteAddress, remotePort }: Socket): string {
  return `${remotePort} ${remoteAddress}`;
}

/** Limits what those with no login can take up, so that they can never keep users out. */
export class Admission {
  readonly #log: Log;
  readonly #config: PumpConfig;
  /** Connections that have not logged in, oldest first, and how many each address has. */
  readonly #strangers = new Map<string, { socket: Socket; address: string }>();
  readonly #counts = new Map<string, number>();
  readonly #failures = new Map<string, number>();
  readonly #warned = new Set<string>();
  readonly #open = new Set<Socket>();

  constructor(server: Server, config: PumpConfig, log: Log) {
    this.#log = log;
    this.#config = config;
    const forgetting = setInterval(() => {
      this.#failures.clear();
      this.#warned.clear();
    }, FAILURES_KEPT_MS).unref();
    server.on('connection', (socket) => this.#admit(socket)).once('close', () => clearInterval(forgetting));
  }

  loggedIn({ socket }: IncomingMessage): void {
    this.#forget(keyOf(socket));
  }

  /** The status to answer a wrong login with. A right one always works, since many may share an address. */
  loginFailed({ socket: { remoteAddress = '' }, headers }: IncomingMessage): 401 | 429 {
    const count = (this.#failures.get(remoteAddress) ?? 0) + Number(headers.authorization !== undefined);
    if (count > 0) this.#failures.set(remoteAddress, count);
    if (count <= FAILED_LOGINS) return 401;
    this.#warn(`${remoteAddress} keeps failing to log in`);
    return 429;
  }

  #admit(socket: Socket): void {
    const { connectionsMax, connectionsPerAddress } = this.#config;
    const [key, address = ''] = [keyOf(socket), socket.remoteAddress];
    const count = this.#counts.get(address) ?? 0;
    if (count >= connectionsPerAddress) {
      this.#warn(`${address} has more connections with no login than connectionsPerAddress`);
      socket.destroy();
      return;
    }
    this.#strangers.set(key, { socket, address });
    this.#counts.set(address, count + 1);
    this.#open.add(socket);
    socket.once('close', () => {
      this.#open.delete(socket);
      if (this.#strangers.get(key)?.socket === socket) this.#forget(key);
    });
    if (this.#open.size <= connectionsMax) return;
    this.#warn('there are more connections than connectionsMax');
    const [[oldest, { socket: closing }] = [key, { socket }]] = this.#strangers;
    // Its close event comes too late for the next connection's count.
    this.#open.delete(closing.destroy());
    this.#forget(oldest);
  }

  #forget(key: string): void {
    const address = this.#strangers.get(key)?.address;
    if (address === undefined) return;
    this.#strangers.delete(key);
    const count = (this.#counts.get(address) ?? 1) - 1;
    if (count > 0) this.#counts.set(address, count);
    else this.#counts.delete(address);
  }

  #warn(text: string): void {
    if (!this.#warned.has(text)) this.#log.warn(text);
    this.#warned.add(text);
  }
}
