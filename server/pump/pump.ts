import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server, type ServerOptions } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pause } from '../../src/core/async/waiting.ts';
import type { Bus } from '../../src/core/bus/bus.ts';
import { EmbeddedBroker } from '../../src/core/bus/embedded.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe, refusal, systemCode } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Flow } from '../../src/core/flow/flow.ts';
import { amqpOpener } from '../../src/core/flow/presets.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { PathRecords } from '../../src/core/ledger/paths.ts';
import { ENDPOINT } from '../../src/core/link/protocol.ts';
import { channelOf } from '../../src/core/node/feedback.ts';
import type { Node } from '../../src/core/node/node.ts';
import { chosenPort, credentialsOf, publicAddress, servesTls } from './address.ts';
import { Front } from './front.ts';
import { intakeConfig } from './intake-config.ts';
import { Intake } from './intake.ts';
import { Tree } from './tree.ts';
import { Users } from './users.ts';

const EXPIRY_CHECK_MS = 1000;
const IDLE_SOCKET_MS = 300_000;
const URLS_KEPT = 8;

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
  readonly flow: Flow;
  /** Closes the port. The node stops the intake. */
  close(): void;
}

/** Opens the pump's port, and adds its intake to the node as the flow `pump`. */
export async function startPump(node: Node, config: PumpConfig, configDir: string): Promise<Pump> {
  const { ledger, disk } = node.services;
  const users = new Users(ledger);
  mkdirSync(config.directory, { recursive: true });
  disk.warm();
  const server = await listen(config, ledger);
  // Nothing can be answered until the intake runs.
  const early = (socket: { destroy(): void }): void => socket.destroy();
  server.on('connection', early);
  try {
    const address = publicAddress(config, (server.address() as AddressInfo).port);
    const { flowConfig, output } = intakeConfig(config, address, configDir);
    const parts = Promise.withResolvers<{ intake: Intake; openBus: (stop: AbortSignal) => Promise<Bus> }>();
    const flow = await node.add(flowConfig, {
      reach: {
        direction: 'fills',
        folders: [config.directory],
        channels: [channelOf({ ...address, kind: 'link', vhost: '' })],
      },
      assemble: async (context) => {
        const openBus = config.broker ? await amqpOpener(context, config.broker) : embeddedOpener(context);
        const intake = new Intake(context, {
          pumpName: config.name,
          directory: config.directory,
          output,
          users,
          openBus,
        });
        parts.resolve({ intake, openBus });
        return intake.assembly;
      },
    });
    const { intake, openBus } = await parts.promise;
    const front = new Front(server, {
      log: flow.context.log,
      users,
      tree: new Tree(config.directory, disk, new PathRecords(ledger, flow.context.id)),
      urls: remember(ledger, address.url, (server.address() as AddressInfo).port),
      offersOf: (user) => (message, transport) => intake.offer(flow.pipeline, user, message, transport),
      openBus,
    });
    server.off('connection', early);
    const close = (): void => {
      front.dropLinks();
      server.close().closeAllConnections();
    };
    return { url: address.url, flow, close };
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
function remember(ledger: Ledger, url: string, port: number): string[] {
  const note = new Note<string[]>(ledger, NODE, 'pump URLs');
  const urls = [...new Set([url, ...(note.read() ?? [])])].slice(0, URLS_KEPT);
  ledger.transaction(() => {
    note.write(urls);
    chosenPort(ledger).write(port);
  });
  return urls;
}

function embeddedOpener({ ledger, stopping, log }: FlowContext): () => Promise<Bus> {
  const broker = new EmbeddedBroker(ledger);
  void (async () => {
    for (; !stopping.aborted; await pause(EXPIRY_CHECK_MS, stopping)) {
      await broker.expireQueues().catch((error) => log.warn(`cannot expire queues: ${describe(error)}`));
    }
  })();
  return () => Promise.resolve(broker.connect());
}
