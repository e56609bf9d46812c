import { connect as connectPlain, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import rhea, { type ConnectionOptions, type EventContext, type Session } from 'rhea';
import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { asFailure, Failure, refusal } from '../errors.ts';
import { tlsOptionsOf } from './tls.ts';

/** The broker is asked to speak at least this often. */
const HEARTBEAT_MS = 8000;
const SILENCE_MS = 15_000;
const CLOSE_MS = 1000;
/** RabbitMQ 3 passes on its AMQP 0-9-1 refusals as text, under other conditions. */
const DENIED = /unauthorized-access|not-allowed|access_refused|not_allowed/i;

/** `what` says what the broker did, and `error` is the one that it sent, if any. */
export function amq1Failure(what: string, error: unknown): Failure {
  const { condition, description } = (error ?? {}) as { condition?: string; description?: string };
  const cause = [condition, description].filter(Boolean).join(': ').replaceAll(/\s+/g, ' ');
  const message = `the broker ${what}${cause && ` (${cause})`}`;
  return DENIED.test(cause) ? refusal(message) : new Failure('retry', message);
}

/** One AMQP 1.0 connection, which ends as a whole when any of its links does. */
export class Amq1Connection {
  readonly session: Session;
  readonly closed: Promise<Failure>;
  readonly #socket: Socket;
  readonly #closing = Promise.withResolvers<Failure>();
  readonly #waiting = new Set<(failure: Failure) => void>();
  readonly #silence = setTimeout(() => this.#end('the broker does not answer'), SILENCE_MS);
  #ended: Failure | undefined;

  /** A broker knows a durable subscription by `name` and the link's own name. */
  constructor(broker: Broker, name: string) {
    const { host, port, tls, user, secret, vhost } = broker;
    const socket = tls ? connectTls({ host, port, ...tlsOptionsOf(broker) }) : connectPlain({ host, port });
    this.#socket = socket.setNoDelay();
    this.closed = this.#closing.promise;
    socket
      .on('data', () => this.#silence.refresh())
      .on('error', (error) => this.#end(error))
      .on('close', () => this.#end('the broker closed the connection'));

    const container = rhea.create_container({ id: name });
    container.on('error', (error) => this.#end(error));
    container.on('protocol_error', (error: Error) =>
      this.#end(`the answer is not AMQP 1.0 (${error.message})`),
    );
    container.on('disconnected', ({ error }: EventContext) =>
      this.#end(error ?? 'the broker closed the connection'),
    );
    container.on('connection_close', ({ connection, error }: EventContext) => {
      const what = connection.is_remote_open() ? 'closed the connection' : `ended the login of ${user}`;
      this.#end(amq1Failure(what, error));
    });
    container.on('session_close', ({ session }: EventContext) =>
      this.#end(amq1Failure('ended the session', session?.error)),
    );
    for (const role of ['sender', 'receiver'] as const)
      container.on(`${role}_close`, ({ [role]: link }: EventContext) =>
        this.#end(amq1Failure(`closed the link to ${link?.name}`, link?.error)),
      );
    const connect = (_port: number, _host: string, _options: unknown, ready: () => void): Socket =>
      socket.once(tls ? 'secureConnect' : 'connect', ready);
    const peer = container.connect({
      host,
      port,
      connection_details: () => ({ host, port, connect }),
      hostname: vhost === '/' ? host : `vhost:${vhost}`,
      username: user,
      password: secret,
      reconnect: false,
      idle_time_out: HEARTBEAT_MS,
    } as ConnectionOptions);
    this.session = peer.create_session();
    this.session.begin();
  }

  get isOpen(): boolean {
    return this.#ended === undefined;
  }

  /** Waits for the broker, and fails with the cause if the connection ends first. */
  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#ended) throw this.#ended;
    const { promise, reject } = Promise.withResolvers<never>();
    this.#waiting.add(reject);
    try {
      return await Promise.race([work(), promise]);
    } finally {
      this.#waiting.delete(reject);
    }
  }

  /** Sends the settlements made so far, then ends the connection. Never fails. */
  async close(): Promise<void> {
    if (this.isOpen && this.session.is_open()) {
      // The broker's answer shows that it has read all that came before.
      this.session.close();
      await waitAtMost(CLOSE_MS, this.closed).catch(() => {});
    }
    this.#end('the connection closed');
  }

  #end(cause: unknown): void {
    if (this.#ended) return;
    const failure = asFailure(cause);
    this.#ended = failure;
    clearTimeout(this.#silence);
    this.#closing.resolve(failure);
    for (const reject of this.#waiting) reject(failure);
    // Only an error makes rhea stop its own timers.
    this.#socket.destroy(failure);
  }
}
