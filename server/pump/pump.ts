import { mkdirSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly, Flow } from '../../src/core/flow/flow.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { PathRecords } from '../../src/core/ledger/paths.ts';
import { channelOf, type Reach } from '../../src/core/node/feedback.ts';
import type { Node } from '../../src/core/node/node.ts';
import { chosenPort, publicAddress } from './address.ts';
import { downstream } from './downstream.ts';
import { Front } from './front.ts';
import { Hub } from './hub.ts';
import { intakeConfig } from './intake-config.ts';
import { keyOfNeighbour, neighbourConfig } from './neighbours.ts';
import { listen } from './port.ts';
import { takeName } from './renaming.ts';
import { Tree } from './tree.ts';
import { upstream } from './upstream.ts';

const URLS_KEPT = 8;
const NO_REACH: Reach = { direction: 'fills', folders: [], channels: [] };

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
    takeName(ledger, config);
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
    await hub.peers?.caughtUp;
    hub.intake.resumePulls(flow.pipeline);
    const stored = new PathRecords(ledger, flow.context.id);
    const front = new Front(server, {
      log: flow.context.log,
      hub,
      tree: new Tree(hub.shelves, disk, stored, (...download) => hub.accounts.pulled(...download)),
      offersOf: (sender) => (message, transport) =>
        hub.intake.offer(flow.pipeline, sender, message, transport),
    });
    const neighbours: Flow[] = [];
    for (const direction of ['upstream', 'downstream'] as const) {
      for (const link of config[direction]) {
        const key = keyOfNeighbour(ledger, direction, link, config[direction]);
        const assemble = async (context: FlowContext): Promise<Assembly> =>
          direction === 'upstream'
            ? upstream(context, hub, flow.pipeline, link, key)
            : downstream(context, hub, link, output.broker, key);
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
