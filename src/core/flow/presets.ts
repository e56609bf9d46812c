import { hostname } from 'node:os';
import { type Broker, type FlowConfig, jobsOf, type Output } from '../config/flow-config.ts';
import { isOwnQueue } from '../config/job-line.ts';
import type { Gatherer } from '../gather/gatherer.ts';
import { type FeedSource, QueueGatherer } from '../gather/queue.ts';
import { Source } from '../gather/source.ts';
import { VipGatherer } from '../gather/vip.ts';
import { recipeNote } from '../ledger/flows.ts';
import type { JobStage } from '../jobs/stage.ts';
import { hasOpenJobs } from '../ledger/jobs-list.ts';
import { Placer } from '../placement/place.ts';
import type { Hooks } from '../plugins/hooks.ts';
import type { Reporter } from '../tracking/report.ts';
import { sr3Reporter } from '../tracking/sr3-reports.ts';
import type { Transports } from '../transport/transports.ts';
import type { Announcer } from './announcer.ts';
import type { FlowContext } from './context.ts';
import { announcerOn } from './fan-out.ts';
import { discreetly, exceptPrivate } from './discretion.ts';
import type { Assembly } from './flow.ts';
import type { LinkInput } from './link-input.ts';
import { type OpenBus, Outbox } from './outbox.ts';
import type { Pipeline } from './pipeline.ts';
import { Receiver } from './receiver.ts';

// Each library is imported only by a flow that needs it, which keeps short commands quick and idle nodes small.

/** Builds the stages that a config calls for. Every component is this one assembly. */
export async function assemble(context: FlowContext): Promise<Assembly> {
  const { config, disk } = context;
  const { input, output, reportOutput, options } = config;
  if (output) await recipeNote(context.ledger, context.id).update(config.recipe);
  const hooks =
    config.callbacks.length > 0 || config.component === 'flow'
      ? await (await import('../plugins/load.ts')).loadHooks(context)
      : undefined;
  if (options.download || !input) disk.warm();
  const transports =
    options.download || config.component === 'poll'
      ? new (await import('../transport/transports.ts')).Transports(context)
      : undefined;
  const sender =
    transports && config.component === 'sender' && options.sendTo !== undefined
      ? (await import('./sending.ts')).sending(context, options.sendTo, transports)
      : undefined;
  const placer = new Placer(config, sender?.surroundings);
  const link = input?.broker.kind === 'link' ? await linkInput(context, input.broker, transports) : undefined;
  const gather = await gathering(
    context,
    hooks,
    transports,
    link ?? (input && { open: await busOpener(context, input.broker) }),
  );
  const sr3Reports =
    reportOutput &&
    new Outbox(context, reportOutput, await busOpener(context, reportOutput.broker), 'sr3 reports');
  const announcer = output && (await announcerFor(context, output, link));
  const reporter = together(
    link,
    sr3Reports && exceptPrivate(config, sr3Reporter(sr3Reports, hostname(), reportOutput.broker.user)),
  );
  const jobs = transports && (await jobStage(context, reporter));
  return {
    hooks,
    place: discreetly(
      config,
      hooks
        ? (message, exchange) => hooks.place(placer.place(message, exchange))
        : (message, exchange) => placer.place(message, exchange),
    ),
    receiver:
      transports && options.download
        ? new Receiver(context, {
            transportFor: ({ message }) => transports.for(message),
            exclusive: false,
            lastHop: link,
            takesSegments: link?.takesSegments,
            ...sender?.settings,
          })
        : undefined,
    announcer,
    reporter,
    jobs,
    gather:
      gather && options.vip.length > 0
        ? (pipeline) => new VipGatherer(context, () => gather(pipeline))
        : gather,
    hasReported: () =>
      (!options.report || (link?.reports.isEmpty() ?? true)) && (sr3Reports?.isDrained() ?? true),
    close: async () => {
      await jobs?.stop();
      link?.lost(new Error('the flow stopped'));
      await Promise.all([transports?.close(), sr3Reports?.stop()]);
    },
  };
}

export async function busOpener({ log }: Pick<FlowContext, 'log'>, broker: Broker): Promise<OpenBus> {
  const warn = (text: string): void => log.warn(text);
  if (broker.kind === 'mqtt') {
    const { MqttBus } = await import('../bus/mqtt.ts');
    return () => Promise.resolve(new MqttBus(broker, warn));
  }
  if (broker.kind === 'amq1') {
    const { Amq1Bus } = await import('../bus/amq1.ts');
    return () => Promise.resolve(new Amq1Bus(broker, warn));
  }
  const { openAmqp } = await import('../bus/amqp.ts');
  return (stop) => openAmqp(broker, warn, stop);
}

async function jobStage(context: FlowContext, reporter: Reporter | undefined): Promise<JobStage | undefined> {
  const { config, ledger, id } = context;
  if (config.options.dry_run || (jobsOf(config).length === 0 && !hasOpenJobs(ledger, id))) return undefined;
  return new (await import('../jobs/stage.ts')).JobStage(context, reporter);
}

function together(one: Reporter | undefined, other: Reporter | undefined): Reporter | undefined {
  if (!one || !other) return one ?? other;
  return { report: (...outcome) => [one, other].forEach((each) => each.report(...outcome)) };
}

async function announcerFor(
  context: FlowContext,
  output: Output,
  link: LinkInput | undefined,
): Promise<Announcer> {
  if (output.broker.kind === 'link')
    return (await import('./link-output.ts')).linkOutput(context, output, link);
  const routes = [output, ...context.config.moreOutputs].map(
    async (each) => [each, await busOpener(context, each.broker)] as const,
  );
  return announcerOn(context, await Promise.all(routes));
}

/** Segments must all reach one ledger and one disk, and a flow that counts messages would count each. */
function takesSegments({ input, options, component }: FlowConfig): boolean {
  const writesFiles = options.download && !options.dry_run && component !== 'sender';
  return writesFiles && options.messageCountMax === 0 && isOwnQueue(input?.queueTemplate ?? '');
}

async function linkInput(
  context: FlowContext,
  broker: Broker,
  transports: Transports | undefined,
): Promise<LinkInput> {
  const { LinkInput } = await import('./link-input.ts');
  const route = (): void =>
    link.nodes.transports.forEach((transport, url) => transports?.route(url, transport));
  const link = new LinkInput(context, broker, context.config.options.report ? hostname() : undefined, route);
  route();
  link.takesSegments = takesSegments(context.config);
  return link;
}

async function gathering(
  context: FlowContext,
  hooks: Hooks | undefined,
  transports: Transports | undefined,
  feed: FeedSource | undefined,
): Promise<((pipeline: Pipeline) => Gatherer) | undefined> {
  const { input, output, component, options } = context.config;
  if (input && feed) {
    const others = await Promise.all(
      context.config.moreInputs.map(
        async (each) => [each, { open: await busOpener(context, each.broker) }] as const,
      ),
    );
    return (pipeline) => new QueueGatherer(context, pipeline, input, feed, others);
  }
  if (component === 'flow' && hooks) {
    const { ScheduledGatherer } = await import('../gather/scheduled.ts');
    return (pipeline) => new ScheduledGatherer(context, pipeline, hooks);
  }
  if (component === 'poll' && transports) {
    const { PollGatherer } = await import('../gather/poll/poll.ts');
    return (pipeline) => new PollGatherer(context, pipeline, transports);
  }
  if ((!output && component !== 'sender') || (component === 'post' && options.sleep <= 0)) return undefined;
  const { WatchGatherer } = await import('../gather/watch/watch.ts');
  return (pipeline) => new WatchGatherer(context, new Source(context, pipeline, output));
}
