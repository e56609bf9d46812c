import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { Counter, Gauge, Registry } from 'prom-client';
import { parseMetricsAddress } from '../src/core/config/pump-options.ts';
import { describe, refusal } from '../src/core/errors.ts';
import type { Node } from '../src/core/node/node.ts';
import { type FlowStatus, ownStatus } from '../src/core/node/status.ts';

type Figure = readonly [name: string, help: string, value: (flow: FlowStatus) => number | undefined];

const FIGURES: readonly Figure[] = [
  ['flow_up', 'Whether the flow runs with nothing in its way', (flow) => Number(isWell(flow))],
  ['files_delivered_total', 'Files written', ({ counts }) => counts?.delivered],
  ['files_announced_total', 'Announcements confirmed', ({ counts }) => counts?.announced],
  [
    'files_skipped_total',
    'Files filtered out, duplicated, superseded or already held',
    ({ counts }) => counts?.skipped,
  ],
  ['files_failed_total', 'Files refused or abandoned', ({ counts }) => counts?.failed],
  [
    'bytes_total',
    'Bytes delivered, or announced by a flow that downloads nothing',
    ({ counts }) => counts?.bytes,
  ],
  ['lag_seconds', 'Age of the latest announcement when it was done', ({ rates }) => rates?.lagSeconds],
  ['transfers_waiting', 'Transfers that wait for their turn or a retry', ({ waiting }) => waiting],
  ['announcements_unsent', 'Announcements that the bus has not confirmed', ({ unsent }) => unsent],
  ['files_set_aside', 'Files given up and messages that could not be read', ({ setAside }) => setAside],
  ['spool_bytes', 'File data that the pump holds', ({ pump }) => pump?.heldBytes],
  ['spool_max_bytes', 'The most that the pump may hold', ({ pump }) => pump?.spoolMax],
  [
    'readers_dropped',
    'Registered flows that have fallen silent',
    ({ pump }) => pump?.readers.filter(({ state }) => state === 'dropped').length,
  ],
  [
    'files_owed',
    'Confirmations that the pump awaits',
    ({ pump }) => pump?.readers.reduce((sum, { owed }) => sum + owed, 0),
  ],
];

function isWell({ state }: FlowStatus): boolean {
  return state === 'running' || state === 'standby';
}

function registryOf(flows: readonly FlowStatus[]): Registry {
  const registry = new Registry();
  for (const [name, help, valueOf] of FIGURES) {
    const settings = { name: `pitcher_${name}`, help, labelNames: ['flow'], registers: [registry] };
    const metric = name.endsWith('_total') ? new Counter(settings) : new Gauge(settings);
    for (const flow of flows) {
      const value = valueOf(flow);
      if (value !== undefined) metric.labels(flow.name).inc(value);
    }
  }
  return registry;
}

async function answer(
  node: Node,
  path: string | undefined,
): Promise<[status: number, type: string, body: string]> {
  if (path !== '/healthz' && path !== '/metrics') return [404, 'text/plain', 'not found\n'];
  const flows = await ownStatus(node, node.services.ledger);
  if (path === '/metrics') return [200, Registry.PROMETHEUS_CONTENT_TYPE, await registryOf(flows).metrics()];
  const troubles = flows.filter((flow) => !isWell(flow)).map(({ name, state }) => `${name} is ${state}\n`);
  return troubles.length === 0 ? [200, 'text/plain', 'ok\n'] : [503, 'text/plain', troubles.join('')];
}

/** Serves `/healthz` and `/metrics` on a port of their own, so that a public pump does not show them. */
export async function serveMetrics(node: Node, address: string): Promise<Server> {
  const server = createServer((request, response) => {
    answer(node, request.url?.split('?')[0]).then(
      ([status, type, body]) => response.writeHead(status, { 'content-type': type }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  try {
    const { host, port } = parseMetricsAddress(address);
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw refusal(`cannot serve metrics on ${address}: ${describe(error)}`);
  }
  node.stopping.addEventListener('abort', () => server.close().closeAllConnections());
  return server;
}
