import { rmSync } from 'node:fs';
import { ConfigError, loadFlowConfig, loadSiteConfig } from '../../src/core/config/load.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { own } from '../../src/core/flow/flow.ts';
import { unfinished } from '../../src/core/ledger/flows.ts';
import { forgetFlows, rowOwnersOf } from '../../src/core/ledger/forget.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { isLocked } from '../../src/core/ledger/lock.ts';
import { LogBook } from '../../src/core/log.ts';
import { Marks, PUMP } from '../../src/core/node/marks.ts';
import {
  declareExchanges,
  declareOutputs,
  declareQueues,
  discardQueues,
  type RestingFlow,
} from '../../src/core/node/set-up.ts';
import { declareUsers } from './declare-users.ts';
import { counted, type Invocation } from './invocation.ts';
import { eachConfig, printResults } from './results.ts';
import { fileOfConfig, select } from './selection.ts';

export interface CleanupFlags {
  /** How many configs the user means, if more than one. */
  readonly count?: number | undefined;
  readonly offline?: boolean;
}

/** Works on flows that do not run. */
class Workshop implements Disposable {
  readonly ledger: Ledger;
  readonly logs: LogBook;
  readonly #call: Invocation;

  constructor(call: Invocation) {
    const { home, logJson, debug } = call;
    this.#call = call;
    this.ledger = new Ledger(home.stateDir);
    this.logs = new LogBook(
      { logLevel: 'info', logJson, logRotateCount: 0 },
      { stream: process.stderr, debug },
    );
  }

  [Symbol.dispose](): void {
    this.ledger.close();
  }

  flow(name: string): RestingFlow {
    return { ledger: this.ledger, config: loadFlowConfig(name, this.#call.home), log: this.logs.for(name) };
  }

  /** Nothing can start under these names meanwhile. */
  async holding<Result>(names: readonly string[], work: () => Promise<Result>): Promise<Result> {
    using locks = new DisposableStack();
    for (const name of new Set(names))
      locks.adopt(own(this.#call.home.stateDir, name).lock, (lock) => lock.release());
    return await work();
  }
}

function summary(verb: string, things: readonly string[]): string {
  return things.length > 0 ? `${verb} ${things.join(', ')}` : `nothing to be ${verb}`;
}

/** Makes exchanges, queues and bindings, so that announcements wait for flows that have yet to start. */
export async function declare(
  call: Invocation,
  patterns: readonly string[],
  withUsers: boolean,
): Promise<void> {
  const { configDir, stateDir } = call.home;
  using shop = new Workshop(call);
  const disabled = new Marks(stateDir, 'disabled');
  const names = select(call.home, patterns).filter(
    (name) => name !== PUMP && (patterns.length > 0 || !disabled.has(name)),
  );
  const users = await declareUsers(configDir, withUsers);
  const site = loadSiteConfig(configDir);
  const shared = await eachConfig(site.exchanges.length > 0 ? ['admin'] : [], async (name) => {
    if (!site.admin) throw refusal('"declare exchange" needs an admin or feeder line, naming the broker');
    return summary(
      'declared',
      await declareExchanges({ log: shop.logs.for(name) }, site.admin, site.exchanges, true),
    );
  });
  // One flow's queue is often bound to another's exchange.
  const exchanges = new Map<string, Promise<string[]>>();
  for (const name of names) {
    const outcome = Promise.try(() => declareOutputs(shop.flow(name)));
    exchanges.set(name, outcome);
    await outcome.catch(() => {});
  }
  const results = await eachConfig(names, async (name) => {
    const made = (await exchanges.get(name)) ?? [];
    if (isLocked(stateDir, name)) return 'is running, so it has declared what it needs';
    return summary('declared', [
      ...made,
      ...(await shop.holding([name], () => declareQueues(shop.flow(name)))),
    ]);
  });
  printResults(call, [...users, ...shared, ...results], `there are no configs in ${configDir}`);
}

async function cleanUp(call: Invocation, shop: Workshop, name: string, offline: boolean): Promise<string[]> {
  const { stateDir } = call.home;
  const { ledger } = shop;
  const owners = rowOwnersOf(ledger, name);
  const names = [name, ...owners.map((owner) => owner.name)];
  if (names.some((each) => isLocked(stateDir, each))) throw refusal('is running; stop it first');
  return shop.holding(names, async () => {
    const hasQueue = owners.some(({ id }) =>
      ledger.get("SELECT 1 FROM notes WHERE flow = ? AND name LIKE 'queue at %'", id),
    );
    const queues = await Promise.try(() =>
      offline || !hasQueue ? [] : discardQueues(shop.flow(name)),
    ).catch((error) => {
      const cause =
        error instanceof ConfigError ? `its config has problems:\n${error.message}` : describe(error);
      throw refusal(`cannot delete its queue (--offline leaves it on the broker), as ${cause}`);
    });
    const owed = owners
      .map(({ id }) => unfinished(ledger, id))
      .reduce((sum, left) => sum + left.waiting + left.unsent + left.setAside, 0);
    forgetFlows(ledger, owners);
    new Marks(stateDir, 'started').remove(name);
    return [...queues, owed > 0 ? `its state with ${counted(owed, 'unfinished file')}` : 'its state'];
  });
}

/** `cleanup` deletes a stopped flow's queue and state. `remove` then deletes its config. */
export async function cleanup(
  call: Invocation,
  command: 'cleanup' | 'remove',
  patterns: readonly string[],
  { count = 1, offline = false }: CleanupFlags,
): Promise<void> {
  const names = select(call.home, patterns);
  if (names.length !== count)
    throw refusal(
      `that means ${counted(names.length, 'config')} (${names.join(', ')}); to go ahead, add --count ${names.length}`,
    );
  using shop = new Workshop(call);
  const results = await eachConfig(names, async (name) => {
    if (name === PUMP)
      throw refusal("holds its users' files and queues, so it is not cleaned up; disable it instead");
    const gone = await cleanUp(call, shop, name, offline);
    if (command === 'cleanup') return summary('deleted', gone);
    rmSync(fileOfConfig(call.home, name));
    new Marks(call.home.stateDir, 'disabled').remove(name);
    return summary('deleted', [...gone, 'its config']);
  });
  printResults(call, results, '');
}
