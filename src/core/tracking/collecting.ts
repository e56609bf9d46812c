import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { reloadFlowConfig } from '../config/load.ts';
import { describe } from '../errors.ts';
import type { Services } from '../flow/context.ts';
import { knownFlows, NODE, Note, recipeNote } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { PostRecords } from '../ledger/posts.ts';
import { KEEP_TRACES_MS } from '../ledger/prune.ts';
import { Collector } from './collector.ts';
import { mailboxOf } from './mailbox.ts';
import type { ReportBatch } from './report.ts';

const SILENCE_MS = 3000;
const UNCOLLECTED_MS = 60_000;

type Place = Pick<Services, 'ledger' | 'stateDir'>;

/** When a flow last sent a file of its own to a pump, to within an hour. */
export function lastSentNote(ledger: Ledger, flow: number): Note<number> {
  return new Note(ledger, flow, 'last sent');
}

/** Starts taking a pump's reports into the ledger. */
export function collectReports(
  { ledger, stateDir }: Place,
  broker: Broker,
  heard: () => void = () => {},
): Collector {
  const records = new PostRecords(ledger);
  const take = (batch: ReportBatch): Promise<void> => {
    heard();
    return ledger.commit(() => records.hear(batch));
  };
  return new Collector({ stateDir, broker, mailbox: mailboxOf(ledger), take });
}

/** For a single pass, which is quicker without. A source that only ever posts must not fill the pump with reports. */
export function collectNowAndThen(place: Place, broker: Broker): Pick<Collector, 'stop'> | undefined {
  const collected = new Note<number>(place.ledger, NODE, `reports collected from ${broker.label}`);
  const last = collected.read();
  if (last === undefined) collected.save(Date.now()).catch(() => {});
  if (last === undefined || Math.abs(Date.now() - last) < UNCOLLECTED_MS) return undefined;
  const collector = collectReports(place, broker);
  let isCaughtUp = false;
  const tried = collector.caughtUp.then((failure) => void (isCaughtUp = failure === undefined));
  return {
    stop: async () => {
      await waitAtMost(SILENCE_MS, tried);
      await collector.stop();
      if (isCaughtUp) await collected.save(Date.now());
    },
  };
}

/** The pumps that flows here have sent files to, as their configs now name them. */
function pumpsOf(ledger: Ledger, warn: (text: string) => void): Broker[] {
  const pumps = new Map<string, Broker>();
  const unsettled = "SELECT 1 FROM posts WHERE state IS NOT 'delivered' AND flow = ?";
  for (const [name, slots] of Map.groupBy(knownFlows(ledger), (flow) => flow.name.replace(/#\w+$/, ''))) {
    if (slots.every(({ id }) => (lastSentNote(ledger, id).read() ?? 0) < Date.now() - KEEP_TRACES_MS))
      continue;
    const recipe = slots.map(({ id }) => recipeNote(ledger, id).read()).findLast(Boolean);
    try {
      const broker = recipe && reloadFlowConfig(recipe).output?.broker;
      if (broker?.kind === 'link') pumps.set(broker.label, broker);
    } catch (error) {
      // A config that is gone matters only while files of its own are on their way.
      if (slots.some(({ id }) => ledger.get(unsettled, id)))
        warn(`cannot collect reports for ${name}: ${describe(error)}`);
    }
  }
  return [...pumps.values()];
}

/** Takes in what waits at every pump, and goes on doing so until the returned function is called. */
export async function collectEverywhere(
  place: Place,
  warn: (text: string) => void,
): Promise<() => Promise<unknown>> {
  const collecting = pumpsOf(place.ledger, warn).map(async (broker) => {
    let [batches, cause]: [number, string | undefined] = [0, 'it does not answer'];
    const collector = collectReports(place, broker, () => batches++);
    const over = collector.caughtUp.then((failure) => {
      [batches, cause] = [-1, failure?.message];
    });
    for (let before = -2; batches >= 0 && batches !== before; await waitAtMost(SILENCE_MS, over))
      before = batches;
    if (cause !== undefined)
      warn(`cannot collect reports from ${broker.label}, so some may be missing: ${cause}`);
    return collector;
  });
  const collectors = await Promise.all(collecting);
  return () => Promise.all(collectors.map((collector) => collector.stop()));
}
