import { pause } from '../../src/core/async/waiting.ts';
import type { Bus } from '../../src/core/bus/bus.ts';
import { EmbeddedBroker } from '../../src/core/bus/embedded.ts';
import type { Output } from '../../src/core/config/flow-config.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { Assembly, PumpStatus } from '../../src/core/flow/flow.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import { busOpener } from '../../src/core/flow/presets.ts';
import { mailboxOf } from '../../src/core/tracking/mailbox.ts';
import { Accounts } from './accounts.ts';
import { Allowances } from './allowance.ts';
import { discardQueues, isDismissed } from './dismissal.ts';
import { Holdings } from './holdings.ts';
import { Intake } from './intake.ts';
import { Logins } from './logins.ts';
import { Peers } from './peers.ts';
import { Pulls } from './pulls.ts';
import { type Member, partyOf, type Registration, Registry } from './registry.ts';
import { ReportRouter } from './report-router.ts';
import { keepingScope } from './restricted-bus.ts';
import { Shelves } from './shelves.ts';
import { Spool } from './spool.ts';
import { Users } from './users.ts';

const HOUSEKEEPING_MS = 1000;
const RESTART_MS = 60_000;

/** The parts of a running pump that its front, and its flows to other pumps, work with. */
export class Hub {
  readonly config: PumpConfig;
  /** What this node announces its files under, then what it has before. */
  readonly urls: readonly [string, ...string[]];
  /** Names this node among the pump's. */
  readonly home: string;
  readonly stopping: AbortSignal;
  readonly openBus: OpenBus;
  readonly users: Users;
  readonly logins: Logins;
  readonly allowances: Allowances;
  readonly shelves: Shelves;
  readonly registry: Registry;
  readonly accounts: Accounts;
  readonly pulls: Pulls;
  readonly intake: Intake;
  readonly peers: Peers | undefined;
  readonly assembly: Assembly;
  readonly #holdings: Holdings;
  readonly #spool: Spool;

  static async open(
    context: FlowContext,
    config: PumpConfig,
    urls: Hub['urls'],
    output: Output,
  ): Promise<Hub> {
    if (config.brokers.length === 0) {
      const embedded = new EmbeddedBroker(context.ledger);
      return new Hub(context, { config, urls, output }, () => Promise.resolve(embedded.connect()), embedded);
    }
    const openers = await Promise.all(config.brokers.map((broker) => busOpener(context, broker)));
    return new Hub(context, { config, urls, output }, firstThatAnswers(openers), undefined);
  }

  private constructor(
    context: FlowContext,
    { config, urls, output }: { config: PumpConfig; urls: Hub['urls']; output: Output },
    openAnyBus: OpenBus,
    embedded: EmbeddedBroker | undefined,
  ) {
    const { ledger } = context;
    const openBus = keepingScope(config, openAnyBus);
    const home = mailboxOf(ledger);
    const router = new ReportRouter(context, config, openBus);
    const registry = new Registry(ledger, home, config.name);
    const holdings = new Holdings(ledger);
    const accounts = new Accounts(ledger, config, registry, holdings, router.outbox);
    const shelves = new Shelves(config, holdings);
    // One that left in the midst of a file may only be restarting, and would lose what it has yet to take.
    const isWaitedFor = ({ id, registration: { state, seen } }: Member): boolean =>
      state === 'up' ||
      (Date.now() - seen < Math.min(RESTART_MS, config.deadman) && holdings.owesPieceFrom(id, seen));
    const spool = new Spool(context, config, holdings, shelves, {
      presentIds: () => [...registry.members].filter(isWaitedFor).map(({ id }) => id),
      starved: () => this.#giveUpStalled(),
      removed: (holding, why) => accounts.removed(holding, why),
    });
    this.config = config;
    this.urls = urls;
    this.home = home;
    this.stopping = context.stopping;
    this.openBus = openBus;
    this.users = new Users(ledger);
    this.logins = new Logins(this.users, context.stopping);
    this.allowances = new Allowances(context, { config, users: this.users, holdings, spool });
    this.shelves = shelves;
    this.registry = registry;
    this.accounts = accounts;
    this.#holdings = holdings;
    this.#spool = spool;
    this.peers = embedded
      ? undefined
      : new Peers(context, {
          config,
          home,
          url: urls[0],
          openBus,
          registry,
          holdings,
          restricted: (message) => this.intake.takenElsewhere(message),
        });
    this.pulls = new Pulls(context.config, this.users);
    this.intake = new Intake(context, {
      config,
      output,
      pulls: this.pulls,
      openBus: async (stop) => {
        const bus = await openBus(stop);
        const publish: Bus['publish'] = async (messages) => {
          if (this.peers?.nodes.length) await router.expectReportsOn(messages);
          await bus.publish(messages);
        };
        return { ...bus, publish };
      },
      accounts,
      holdings,
      spool,
      shelves,
      allowances: this.allowances,
      isAlone: () => this.peers?.isAlone ?? true,
    });
    this.#countLinks();
    const housekeeping = this.#keepHouse(context, embedded);
    this.assembly = {
      ...this.intake.stages,
      gather: undefined,
      hasReported: () => router.outbox.isEmpty(),
      details: () => this.#status(),
      close: async () => {
        await Promise.all([this.pulls.close(), router.stop(), this.peers?.stop(), housekeeping]);
      },
    };
  }

  #countLinks(): void {
    this.#spool.links = this.config.upstream.length + this.users.feederCount;
  }

  /** A file whose segments stopped coming must not keep its room from others. */
  #giveUpStalled(): void {
    const { segments } = this.intake;
    const before = Date.now() - this.config.deadman;
    for (const assembly of segments.assemblies) {
      const { keeping = 'pieces' } = assembly.row.plan;
      if (keeping !== 'pieces' && assembly.activeAt < before)
        segments.dropIfIdle(assembly, before).catch(() => {});
    }
  }

  #status(): PumpStatus {
    const owed = this.#holdings.owedCounts();
    const readers = [...this.registry.members].map(({ id, registration }) => ({
      ...partyOf(registration),
      owed: owed.get(id) ?? 0,
    }));
    return { url: this.urls[0], heldBytes: this.#holdings.bytes, spoolMax: this.#spool.limit, readers };
  }

  async #keepHouse(
    { stopping, log, ledger }: FlowContext,
    embedded: EmbeddedBroker | undefined,
  ): Promise<void> {
    const isKnown = ({ isOwn, user, node }: Registration): boolean =>
      isOwn
        ? this.config.downstream.some((link) => link.user === user && `${link.host}:${link.port}` === node)
        : this.users.find(user) !== undefined;
    const isWanted = (each: Registration): boolean =>
      (each.home !== this.home || isKnown(each)) && !isDismissed(ledger, each);
    for (await pause(HOUSEKEEPING_MS, stopping); !stopping.aborted; await pause(HOUSEKEEPING_MS, stopping)) {
      try {
        this.allowances.review();
        this.#countLinks();
        await discardQueues(this.config, this.openBus, this.registry.review(isWanted), stopping);
        await Promise.all([this.#spool.sweep(), embedded?.expireQueues()]);
      } catch (error) {
        if (!stopping.aborted) log.warn(`housekeeping failed: ${describe(error)}`);
      }
    }
  }
}

/** Stays with one node of a cluster until it fails, then goes on to the next. */
function firstThatAnswers(openers: readonly OpenBus[]): OpenBus {
  let current = 0;
  return async (stop) => {
    for (let tried = 1, index = current; ; tried++, index = (index + 1) % openers.length) {
      try {
        const bus = await openers[index]?.(stop);
        if (!bus) throw new Error('there is no broker');
        current = index;
        return bus;
      } catch (error) {
        if (tried >= openers.length || stop.aborted) throw error;
      }
    }
  };
}
