import { hostname } from 'node:os';
import type { Connection, Feed } from '../bus/bus.ts';
import type { Broker, FlowConfig, QueueInput } from '../config/flow-config.ts';
import { describe } from '../errors.ts';
import { busOpener } from '../flow/presets.ts';
import { QueueMemory } from '../gather/queue-memory.ts';
import { flowId, rowsName } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Log } from '../log.ts';

const PATIENCE_MS = 30_000;

/** A flow that does not run, and whose lock the caller holds. */
export interface RestingFlow {
  readonly ledger: Ledger;
  readonly config: FlowConfig;
  readonly log: Log;
}

export function queuesOf({
  ledger,
  config,
}: Omit<RestingFlow, 'log'>): (readonly [QueueInput, QueueMemory])[] {
  const context = { ledger, config, id: flowId(ledger, rowsName(config.name, config.options.dry_run)) };
  const inputs = config.input ? [config.input, ...config.moreInputs] : [];
  return inputs.map((input, index) => [input, new QueueMemory(context, input, index === 0)]);
}

async function connected<Kind extends Connection>(
  { label }: Broker,
  open: (stop: AbortSignal) => Promise<Kind>,
  work: (connection: Kind) => Promise<unknown>,
): Promise<void> {
  try {
    const connection = await open(AbortSignal.timeout(PATIENCE_MS));
    await work(connection).finally(() => connection.close());
  } catch (error) {
    throw new Error(`${label}: ${describe(error)}`, { cause: error });
  }
}

export async function declareExchanges(
  flow: Pick<RestingFlow, 'log'>,
  broker: Broker,
  exchanges: readonly string[],
  durable: boolean,
): Promise<string[]> {
  if (broker.kind !== 'amqp' || exchanges.length === 0) return [];
  const settings = { declare: true, durable, persistent: true };
  await connected(broker, await busOpener(flow, broker), (bus) => bus.prepare(exchanges, settings));
  return exchanges.map((exchange) => `the exchange ${exchange}`);
}

/** Resolves with what now exists. Like `declareQueues`, it reads no message. */
export async function declareOutputs(flow: RestingFlow): Promise<string[]> {
  const { output, moreOutputs, reportOutput, options } = flow.config;
  const made: string[] = [];
  for (const each of options.exchangeDeclare ? [output, ...moreOutputs, reportOutput] : []) {
    if (each) made.push(...(await declareExchanges(flow, each.broker, each.exchanges, options.durable)));
  }
  return made;
}

export async function declareQueues(flow: RestingFlow): Promise<string[]> {
  const made: string[] = [];
  for (const [{ broker }, memory] of queuesOf(flow)) {
    const subscription = await memory.plan();
    if (broker.kind === 'link') {
      const { openLink } = await import('../bus/link.ts');
      const node = flow.config.options.report ? hostname() : undefined;
      const open = (stop: AbortSignal): ReturnType<typeof openLink> => openLink(broker, stop, { node });
      await connected(broker, open, (link) => link.subscribe(subscription, () => {}));
    } else await connected(broker, await busOpener(flow, broker), (bus) => bus.declare(subscription));
    made.push(`the queue ${subscription.queue}`);
  }
  return made;
}

/** Deletes, with their backlog, the queues that the flow has made. One that never ran needs no network. */
export async function discardQueues(flow: RestingFlow): Promise<string[]> {
  const gone: string[] = [];
  for (const [{ broker }, memory] of queuesOf(flow)) {
    if (!memory.hasQueue || !flow.config.options.queueDeclare) continue;
    const subscription = await memory.plan();
    const open: (stop: AbortSignal) => Promise<Feed> =
      broker.kind === 'link'
        ? async (stop) => (await import('../bus/link.ts')).openLink(broker, stop)
        : await busOpener(flow, broker);
    await connected(broker, open, (feed) => feed.discard(subscription));
    gone.push(`the queue ${subscription.queue}`);
  }
  return gone;
}
