import type { Bus } from '../bus/bus.ts';
import type { Broker, QueueInput } from '../config/flow-config.ts';
import type { Gatherer } from '../gather/gatherer.ts';
import { type FeedSource, QueueGatherer } from '../gather/queue.ts';
import { Source } from '../gather/source.ts';
import { VipGatherer } from '../gather/vip.ts';
import { Placer } from '../placement/place.ts';
import type { Transports } from '../transport/transports.ts';
import type { Announcer } from './announcer.ts';
import type { FlowContext } from './context.ts';
import type { Assembly } from './flow.ts';
import { Outbox } from './outbox.ts';
import type { Pipeline } from './pipeline.ts';
import { Receiver } from './receiver.ts';

// Each library is imported only by a flow that needs it, which keeps short commands quick and idle nodes small.

/** Builds the stages that a config calls for. Every component is this one assembly. */
export async function assemble(context: FlowContext): Promise<Assembly> {
  const { config, disk } = context;
  const placer = new Placer(config);
  if (config.options.download || !config.input) disk.warm();
  const transports = config.options.download
    ? new (await import('../transport/transports.ts')).Transports(config, disk)
    : undefined;
  const feed = config.input && (await feedSource(context, config.input, transports));
  const gather = await gathering(context, feed);
  return {
    place: (message, exchange) => placer.place(message, exchange),
    receiver:
      transports &&
      new Receiver(context, { transportFor: ({ message }) => transports.for(message), exclusive: false }),
    announcer: await announcerFor(context),
    gather:
      gather && config.options.vip.length > 0
        ? (pipeline) => new VipGatherer(context, () => gather(pipeline))
        : gather,
    close: async () => {
      feed?.lost?.(new Error('the flow stopped'));
      await transports?.close();
    },
  };
}

export async function amqpOpener(
  { log }: FlowContext,
  broker: Broker,
): Promise<(stop: AbortSignal) => Promise<Bus>> {
  const { openAmqp } = await import('../bus/amqp.ts');
  return (stop) => openAmqp(broker, (text) => log.warn(text), stop);
}

async function announcerFor(context: FlowContext): Promise<Announcer | undefined> {
  const { output } = context.config;
  if (!output) return undefined;
  if (output.broker.kind === 'link') return new (await import('./uploader.ts')).Uploader(context, output);
  return new Outbox(context, output, await amqpOpener(context, output.broker));
}

async function feedSource(
  context: FlowContext,
  { broker }: QueueInput,
  transports: Transports | undefined,
): Promise<FeedSource> {
  if (broker.kind === 'amqp') return { open: await amqpOpener(context, broker) };
  return (await import('./link-input.ts')).linkInput(context, broker, transports);
}

async function gathering(
  context: FlowContext,
  feed: FeedSource | undefined,
): Promise<((pipeline: Pipeline) => Gatherer) | undefined> {
  const { input, output, component, options } = context.config;
  if (input && feed) return (pipeline) => new QueueGatherer(context, pipeline, input, feed);
  if (!output || (component === 'post' && options.sleep <= 0)) return undefined;
  const { WatchGatherer } = await import('../gather/watch/watch.ts');
  return (pipeline) => new WatchGatherer(context, new Source(context, pipeline, output));
}
