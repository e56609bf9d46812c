import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server, type ServerOptions } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe, refusal, systemCode } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly, Flow } from '../../src/core/flow/flow.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { PathRecords } from '../../src/core/ledger/paths.ts';
import { ENDPOINT } from '../../src/core/link/protocol.ts';
import { channelOf, type Reach } from '../../src/core/node/feedback.ts';
import type { Node } from '../../src/core/node/node.ts';
import { chosenPort, credentialsOf, publicAddress, servesTls } from './address.ts';
import { downstream } from './downstream.ts';
import { Front } from './front.ts';
import { Hub } from './hub.ts';
import { intakeConfig } from './intake-config.ts';
import { neighbourConfig } from './neighbours.ts';
import { Tree } from './tree.ts';
import { upstream } from './upstream.ts';

const IDLE_SOCKET_MS = 300_000;
const URLS_KEPT = 8;
const NO_REACH: Reach = { direction: 'fills', folders: [], channels: [] };

const SERVER_OPTIONS: ServerOptions = {
  // An upload may take hours; a socket that goes idle is ended instead.
  requestTimeout: 0,
  headersTimeout: 30_000,
  keepAliveTimeout: 120_000,
  maxHeaderSize: 64 * 1024,
  highWaterMark: 2 ** 20,
  shouldUpgradeCallback: (request: IncomingMessage) => request.url === ENDPOINT.bus,
};

export interface Pump {
  readonly url: string;
  /** Resolves once its bus, and each pump that it is joined to, has been tried once. */
  readonly firstAttempt: Promise<unknown>;
  /** Closes the port. The node stops the intake. */
  close(): void;
}

/** Opens the pump's port, and adds its intake to the node as the flow `pump`. */
export async function startPump(node: Node, config: PumpConfig, configDir: string): Promise<Pump> {
  const { ledger, disk } = node.services;
  mkdirSync(config.directory, { recursive: true });
  disk.warm();
  const server = await listen(config, ledger);
  // Nothing can be answered until the intake runs.
  const early = (socket: { destroy(): void }): void => socket.destroy();
  server.on('connection', early);
  try {
    const { port } = server.address() as AddressInfo;
    const address = publicAddress(config, port);
    const urls = remember(ledger, address.url, port);
    const { flowConfig, output } = intakeConfig(config, address, configDir);
    const opened = Promise.withResolvers<Hub>();
    const flow = await node.add(flowConfig, {
      reach: {
        direction: 'fills',
        folders: [config.directory],
        channels: [channelOf({ ...address, kind: 'link', vhost: '' })],
      },
      assemble: async (context) => {
        opened.resolve(Hub.open(context, config, urls, output));
        return (await opened.promise).assembly;
      },
    });
    const hub = await opened.promise;
    const stored = new PathRecords(ledger, flow.context.id);
    const front = new Front(server, {
      log: flow.context.log,
      hub,
      tree: new Tree(config.directory, disk, stored, (relPath, reader) =>
        hub.accounts.pulled(relPath, reader),
      ),
      offersOf: (sender) => (message, transport) =>
        hub.intake.offer(flow.pipeline, sender, message, transport),
    });
    const neighbours: Flow[] = [];
    for (const direction of ['upstream', 'downstream'] as const) {
      for (const link of config[direction]) {
        const assemble = async (context: FlowContext): Promise<Assembly> =>
          direction === 'upstream'
            ? upstream(context, hub, flow.pipeline, link)
            : downstream(context, hub, link, output.broker);
        neighbours.push(
          await node.add(neighbourConfig(flowConfig, direction, link), { assemble, reach: NO_REACH }),
        );
      }
    }
    // The queues for downstream pumps must be bound before the first file is taken.
    await Promise.all(
      neighbours.slice(config.upstream.length).flatMap(({ gatherer }) => gatherer?.firstAttempt ?? []),
    );
    server.off('connection', early);
    const close = (): void => {
      front.dropLinks();
      server.close().closeAllConnections();
    };
    return {
      url: address.url,
      firstAttempt: Promise.all([flow, ...neighbours].map((each) => each.firstAttempt())),
      close,
    };
  } catch (error) {
    server.close();
    throw error;
  }
}

async function listen(config: PumpConfig, ledger: Ledger): Promise<Server> {
  const server = servesTls(config)
    ? createTlsServer({ ...SERVER_OPTIONS, ...(await credentialsOf(config, ledger)) })
    : createServer(SERVER_OPTIONS);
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
  return server.setTimeout(IDLE_SOCKET_MS);
}

/** Returns the pump's recent URLs: announcements made under an earlier one may still be queued. */
function remember(ledger: Ledger, url: string, port: number): Hub['urls'] {
  const note = new Note<string[]>(ledger, NODE, 'pump URLs');
  const urls: [string, ...string[]] = [
    url,
    ...(note.read() ?? []).filter((each) => each !== url).slice(0, URLS_KEPT - 1),
  ];
  ledger.transaction(() => {
    note.write(urls);
    chosenPort(ledger).write(port);
  });
  return urls;
}
