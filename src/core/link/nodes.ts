import { brokerAt, isLoopback, parseBrokerAddress } from '../config/broker-url.ts';
import type { Broker } from '../config/flow-config.ts';
import { PumpTransport } from '../transport/pump.ts';
import { PumpClient } from './client.ts';
import type { Hello } from './protocol.ts';

/** A user's link to another node of its pump. A distant pump cannot lead it to this computer's own ports. */
export function linkToNode(own: Broker, nodeLink: string): Broker | undefined {
  const node = brokerAt({ ...parseBrokerAddress(nodeLink), user: own.user, secret: own.secret });
  return node.kind === 'link' && (isLoopback(own.host) || !isLoopback(node.host)) ? node : undefined;
}

/** The way to the files under each of a pump's URLs. A file is fetched from the node that holds it. */
export class PumpNodes {
  readonly transports = new Map<string, PumpTransport>();
  readonly #broker: Broker;
  readonly #timeoutMs: number;
  readonly #connections = new Map<string, { client: PumpClient; transport: PumpTransport }>();

  constructor(broker: Broker, timeoutMs: number) {
    this.#broker = broker;
    this.#timeoutMs = timeoutMs;
  }

  learn({ urls, nodes }: Hello): void {
    // A lone node is reached through the link, whatever address it goes by. With several, the link may lead to any.
    for (const url of urls) this.transports.set(url, this.#transportTo('', this.#broker));
    for (const { urls: its, link = '' } of nodes) {
      const node = link === '' ? undefined : linkToNode(this.#broker, link);
      if (node) for (const url of its) this.transports.set(url, this.#transportTo(link, node));
    }
  }

  /** Fails the requests under way. */
  reset(cause: Error): void {
    for (const { client } of this.#connections.values()) client.reset(cause);
  }

  #transportTo(key: string, broker: Broker): PumpTransport {
    let connection = this.#connections.get(key);
    if (!connection) {
      const client = new PumpClient(broker, this.#timeoutMs);
      this.#connections.set(key, (connection = { client, transport: new PumpTransport(client) }));
    }
    return connection.transport;
  }
}
