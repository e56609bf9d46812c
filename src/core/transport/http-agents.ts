import type { ConnectionOptions } from 'node:tls';
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { describe, Failure, systemCode } from '../errors.ts';
import { type TransportSettings, Unreachable } from './transport.ts';
import { trusting } from './trust.ts';

const TRIES_ON_A_DROPPED_CONNECTION = 3;
const DROPPED = new Set(['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE']);
const NO_CONNECTION =
  /^(?:ECONNREFUSED|E(?:HOST|NET)UNREACH|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$|CERT|UNABLE_TO/;

export function mayBeProxied(origin: string): boolean {
  const names = origin.startsWith('https:') ? ['https_proxy', 'http_proxy'] : ['http_proxy'];
  return names.some((name) => process.env[name] ?? process.env[name.toUpperCase()]);
}

/** Sends again if the connection drops, since a server may close an idle one just as we reuse it. */
export async function patiently(
  dispatcher: Dispatcher,
  options: Dispatcher.RequestOptions,
): Promise<Dispatcher.ResponseData> {
  const canRepeat = !options.body || typeof options.body === 'string' || options.body instanceof Uint8Array;
  for (let tries = 1; ; tries++) {
    try {
      return await dispatcher.request(options);
    } catch (error) {
      const code = error instanceof Failure ? '' : (systemCode(error) ?? '');
      if (NO_CONNECTION.test(code))
        throw new Unreachable(`cannot reach ${String(options.origin)}: ${describe(error)}`);
      if (!canRepeat || !DROPPED.has(code) || tries === TRIES_ON_A_DROPPED_CONNECTION) throw error;
    }
  }
}

/** Connections to web servers, through the proxies that the environment names. They follow no redirects. */
export class HttpAgents {
  readonly #settings: TransportSettings;
  readonly #agents = new Map<string, Dispatcher>();
  readonly #trusts = new Map<string | undefined, ConnectionOptions>();

  constructor(settings: TransportSettings) {
    this.#settings = settings;
  }

  for(origin: string, caFile: string | undefined): Dispatcher {
    const key = `${origin.startsWith('https:')} ${caFile}`;
    let agent = this.#agents.get(key);
    if (agent) return agent;
    const { timeoutMs } = this.#settings;
    const trust = this.trustFor(origin, caFile) as object;
    const options = { headersTimeout: timeoutMs, bodyTimeout: timeoutMs, connect: trust };
    // An http: URL may redirect to an https: one.
    agent = mayBeProxied('https:')
      ? new EnvHttpProxyAgent({ ...options, requestTls: trust })
      : new Agent(options);
    this.#agents.set(key, agent);
    return agent;
  }

  /** Loading the authorities takes time and memory, which plain HTTP is spared. */
  trustFor(origin: string, caFile: string | undefined): ConnectionOptions {
    if (!origin.startsWith('https:') && caFile === undefined && !this.#settings.laxTls) return {};
    const trust = this.#trusts.get(caFile) ?? trusting(this.#settings, caFile);
    this.#trusts.set(caFile, trust);
    return trust;
  }

  async close(): Promise<void> {
    await Promise.all(this.#agents.values().map((agent) => agent.destroy()));
  }
}
