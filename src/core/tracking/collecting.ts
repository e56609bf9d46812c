import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { reloadFlowConfig } from '../config/load.ts';
import { describe } from '../errors.ts';
import type { Services } from '../flow/context.ts';
import { knownFlows, recipeNote } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { PostRecords } from '../ledger/posts.ts';
import { Collector } from './collector.ts';
import { mailboxOf } from './mailbox.ts';
import type { ReportBatch } from './report.ts';

const SILENCE_MS = 3000;

type Place = Pick<Services, 'ledger' | 'stateDir'>;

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

/** The pumps that flows here have sent files to, as their configs now name them. */
function pumpsOf(ledger: Ledger, warn: (text: string) => void): Broker[] {
  const pumps = new Map<string, Broker>();
  const recipes = new Map(
    knownFlows(ledger).map(({ id, name }) => [name.replace(/#\w+$/, ''), recipeNote(ledger, id).read()]),
  );
  for (const [name, recipe] of recipes) {
    try {
      const broker = recipe && reloadFlowConfig(recipe).output?.broker;
      if (broker?.kind === 'link') pumps.set(broker.label, broker);
    } catch (error) {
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
