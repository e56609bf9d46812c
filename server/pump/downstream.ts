import { withSegments } from '../../src/core/bus/bus.ts';
import type { Broker, Output } from '../../src/core/config/flow-config.ts';
import type { Neighbour } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly } from '../../src/core/flow/flow.ts';
import { type Pipeline, unmoved } from '../../src/core/flow/pipeline.ts';
import type { Task } from '../../src/core/flow/task.ts';
import { Uploader } from '../../src/core/flow/uploader.ts';
import { QueueGatherer } from '../../src/core/gather/queue.ts';
import { Note } from '../../src/core/ledger/flows.ts';
import { permits, scopeOf } from '../../src/core/message/scope.ts';
import { isPart } from '../../src/core/message/segment.ts';
import { Collector } from '../../src/core/tracking/collector.ts';
import { eventOf } from '../../src/core/tracking/report-outbox.ts';
import { type Reporter, reportReceipt, trailOf } from '../../src/core/tracking/report.ts';
import { BETWEEN_PUMPS, ownQueue, PUBLIC_EXCHANGE } from './exchanges.ts';
import type { Hub } from './hub.ts';
import { placeOf, refuseNamesake } from './neighbours.ts';
import { bindingsFor } from './restricted-bus.ts';

/** A `downstream` line: pushes this node's files to another pump, and collects the reports on them. */
export function downstream(
  context: FlowContext,
  hub: Hub,
  broker: Neighbour,
  local: Broker,
  key: string,
): Assembly {
  const { config, registry, accounts, shelves } = hub;
  const name = `${key}${hub.home}`;
  const queue = ownQueue(config, `downstream.${name}`, PUBLIC_EXCHANGE, BETWEEN_PUMPS);
  const subscription = { ...queue, bindings: withSegments(queue.bindings) };
  const itsName = new Note<string[]>(context.ledger, context.id, 'reaches');
  const configured = broker.reaches ?? itsName.read();
  const reachKnown = Promise.withResolvers<void>();
  if (configured) reachKnown.resolve();
  context.stopping.addEventListener('abort', () => reachKnown.reject(context.stopping.reason));
  reachKnown.promise.catch(() => {});
  const joining = {
    user: broker.user,
    // Until the other pump has said its name, any file may be for it.
    reaches: configured ?? ['*'],
    node: placeOf(broker),
    subscription: { ...subscription, expireMs: 0 },
    isOwn: true,
  };
  // To sources, this flow is there for as long as the other pump answers.
  let membership = registry.join(joining);
  const { member } = membership;

  const collector = new Collector({
    stateDir: context.stateDir,
    broker,
    mailbox: name,
    take: (batch) => accounts.hear(member, [batch], true),
  });
  const output: Output = { broker, exchanges: [`xs_${broker.user}`], format: 'v03', topicPrefix: 'v03' };
  const report: Reporter['report'] = (message, code, text) => {
    const trail = trailOf(message);
    const events = [eventOf(message, code, text)];
    if (trail)
      void accounts.hear(
        member,
        [{ ...trail, leg: [], node: joining.node, user: broker.user, events }],
        false,
      );
  };
  const announcer = new Uploader(context, output, {
    sendsBytes: true,
    tracker: { mailbox: name, sending: () => {}, report },
    stock: {
      locate: (message) => hub.intake.store.fileOf(message),
      receipt: (message) => reportReceipt({ report }, message),
    },
    greeted: (hello) => {
      refuseNamesake(config.name, hello);
      if (hello.role !== 'feeder')
        throw refusal(`${broker.user} is not a feeder there, so files would not keep their paths`);
      joining.reaches = broker.reaches ?? [hello.pump.toLowerCase()];
      reachKnown.resolve();
      itsName.update([hello.pump.toLowerCase()]).catch(() => {});
      const before = membership;
      membership = registry.join(joining);
      before.leave('dropped');
    },
    lost: () => membership.leave('dropped'),
    stopped: async () => {
      membership.leave('stopped');
      await collector.stop();
    },
  });

  // Another node of this pump pushes the files that it holds.
  const sink = (pipeline: Pipeline): Pick<Pipeline, 'take'> => ({
    take: async (task: Task) => {
      const { message } = task;
      if (!hub.urls.includes(message.baseUrl)) return;
      const scope = scopeOf(message);
      if (scope) await reachKnown.promise;
      if (scope && !permits(scope, joining, config.name.toLowerCase()))
        return accounts.withheld(member, message);
      const localPath = shelves.pathOf({ shelf: shelves.of(message), relPath: message.relPath });
      if (!isPart(message)) return pipeline.take({ ...task, localPath });
      announcer.add(message, localPath);
      await context.ledger.commit(() => {});
    },
  });
  const input = {
    broker: local,
    bindings: bindingsFor(config, joining, subscription.bindings),
    queueTemplate: subscription.queue,
  };
  return {
    place: unmoved,
    receiver: undefined,
    announcer,
    gather: (pipeline) => new QueueGatherer(context, sink(pipeline), input, { open: hub.openBus }),
    close: () => Promise.resolve(),
  };
}
