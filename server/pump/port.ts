import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerOptions } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe, refusal, systemCode } from '../../src/core/errors.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { ENDPOINT } from '../../src/core/link/protocol.ts';
import { chosenPort, credentialsOf, servesTls } from './address.ts';

function serverOptions({ clientTimeout }: PumpConfig): ServerOptions {
  return {
    // An upload may take hours; a socket that goes idle is ended instead.
    requestTimeout: 0,
    headersTimeout: Math.ceil(clientTimeout / 10),
    connectionsCheckingInterval: Math.ceil(clientTimeout / 30),
    keepAliveTimeout: Math.ceil(clientTimeout / 2),
    maxHeaderSize: 64 * 1024,
    highWaterMark: 2 ** 20,
    shouldUpgradeCallback: (request: IncomingMessage) => request.url === ENDPOINT.bus,
  };
}

/** Opens the pump's one port. */
export async function listen(config: PumpConfig, ledger: Ledger): Promise<Server> {
  const options = serverOptions(config);
  const server = servesTls(config)
    ? createTlsServer({
        ...options,
        handshakeTimeout: options.headersTimeout,
        ...(await credentialsOf(config, ledger)),
      })
    : createServer(options);
  const { host, port } = config.listen;
  // Links carry the port, so one that the system chose is kept for as long as it is free.
  for (const each of new Set([port || (chosenPort(ledger).read() ?? 0), port])) {
    try {
      await once(server.listen(each, host), 'listening');
      break;
    } catch (error) {
      const cause =
        systemCode(error) === 'EADDRINUSE'
          ? 'another program, or another pump, has that port'
          : describe(error);
      if (each === port)
        throw refusal(`cannot listen on ${host}:${port}: ${cause}. The listen line of pump.conf sets it`);
    }
  }
  return server.setTimeout(config.clientTimeout);
}
