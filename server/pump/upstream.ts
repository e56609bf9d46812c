import type { Bus } from '../../src/core/bus/bus.ts';
import { Reconnecting } from '../../src/core/bus/reconnecting.ts';
import type { Neighbour } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly } from '../../src/core/flow/flow.ts';
import { LinkInput } from '../../src/core/flow/link-input.ts';
import type { Pipeline } from '../../src/core/flow/pipeline.ts';
import type { Task } from '../../src/core/flow/task.ts';
import { QueueGatherer } from '../../src/core/gather/queue.ts';
import type { ReportBatch } from '../../src/core/tracking/report.ts';
import type { RemoteFile, Transport } from '../../src/core/transport/transport.ts';
import { BETWEEN_PUMPS, prepareReports, PUBLIC_EXCHANGE, reportQueue } from './exchanges.ts';
import type { Hub } from './hub.ts';
import { placeOf, refuseNamesake } from './neighbours.ts';

/** An `upstream` line: reads another pump's bus into this one's intake, and carries reports back to it. */
export function upstream(
  context: FlowContext,
  hub: Hub,
  intake: Pipeline,
  broker: Neighbour,
  key: string,
): Assembly {
  const { conditions, ledger, log } = context;
  const address = `upstream.${key}`;
  hub.allowances.grant(address, `the pump at ${placeOf(broker)}`, broker);
  const link = new LinkInput(context, broker, hub.config.name, (greeting) => {
    refuseNamesake(hub.config.name, greeting);
    if (greeting.role !== 'feeder' && hello?.role !== greeting.role) {
      log.warn(`${broker.user} is not a feeder there, so sources will not see beyond this pump`);
    }
    hello = greeting;
  });
  link.takesSegments = true;
  let hello = link.lastHello;

  hub.pulls.addUpstream(address, ({ baseUrl, retrievePath }: RemoteFile): Transport => {
    const transport = retrievePath === undefined ? link.nodes.transports.get(baseUrl) : undefined;
    if (transport) return transport;
    throw refusal(`${baseUrl} is not an address of the upstream pump, so it is not pulled from`);
  });

  const relay = new Reconnecting<Bus>({
    open: hub.openBus,
    setUp: async (bus, drop) => {
      await prepareReports(bus);
      await bus.subscribe(reportQueue(hub.config, address), ({ message, ack }) => {
        if (context.stopping.aborted) return;
        link.reports.add(JSON.parse(message.body) as ReportBatch);
        ledger.commit(() => {}).then(ack, drop);
      });
    },
    up: () => conditions.clear('taking reports'),
    down: (failure) => conditions.set('taking reports', 'offline', failure.message),
  });

  // Every node of this pump reads the same queue, and so takes a share of the files.
  const input = {
    broker,
    bindings: BETWEEN_PUMPS.map((pattern) => ({ exchange: PUBLIC_EXCHANGE, pattern })),
    queueTemplate: `q_${broker.user}.pump.${hub.config.name}`,
  };
  const take = async ({ message }: Task): Promise<void> => {
    // Others than the pump may publish on its RabbitMQ.
    const pump = hello?.pump ?? broker.host;
    const traced = message.route?.length
      ? message
      : { ...message, origin: `${message.source ?? broker.user}@${pump}`, route: [pump] };
    await hub.intake.relay(intake, traced, address);
    context.activity.brought(message);
  };
  return {
    place: () => undefined,
    receiver: undefined,
    announcer: undefined,
    gather: () => new QueueGatherer(context, { take }, input, link),
    hasReported: () => link.reports.isEmpty(),
    close: async () => {
      link.lost(new Error('the flow stopped'));
      await relay.stop();
    },
  };
}
