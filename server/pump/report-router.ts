import type { Bus } from '../../src/core/bus/bus.ts';
import { Reconnecting } from '../../src/core/bus/reconnecting.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import type { WireMessage } from '../../src/core/message/announcement.ts';
import { fromV03 } from '../../src/core/message/codec.ts';
import { ReportOutbox } from '../../src/core/tracking/report-outbox.ts';
import { type ReportBatch, viaOf } from '../../src/core/tracking/report.ts';
import { prepareReports, reportMessage, reportQueue } from './exchanges.ts';

const REDECLARE_MS = 60_000;

/** Passes reports one hop back: from the ledger to the queue of the return address that each carries. */
export class ReportRouter {
  readonly outbox: ReportOutbox;
  readonly #config: PumpConfig;
  readonly #openBus: OpenBus;
  readonly #stopping: AbortSignal;
  readonly #connection: Reconnecting<Bus>;
  readonly #declared = new Map<string, { at: number; done: Promise<void> }>();

  constructor(context: FlowContext, config: PumpConfig, openBus: OpenBus) {
    this.outbox = new ReportOutbox(context);
    this.#config = config;
    this.#openBus = openBus;
    this.#stopping = context.stopping;
    this.#connection = new Reconnecting({
      open: openBus,
      setUp: async (bus, drop) => {
        await prepareReports(bus);
        this.#declared.clear();
        this.outbox.attach((batches) => this.#publish(bus, batches), drop);
      },
      up: () => context.conditions.clear('passing on reports'),
      down: (failure) => {
        this.outbox.detach();
        context.conditions.set('passing on reports', 'offline', failure.message);
      },
    });
  }

  async stop(): Promise<void> {
    this.outbox.detach();
    await this.#connection.stop();
  }

  /**
   * Makes the queues that reports on these announcements will go to. With several nodes, another may get
   * such a report before this one has passed on its own, and would have nowhere to put it.
   */
  async expectReportsOn(messages: readonly WireMessage[]): Promise<void> {
    for (const address of new Set(messages.map(({ body }) => viaOf(fromV03(body)).at(-1)))) {
      if (!address) continue;
      this.#declare(address);
      // Trouble with reports never stops data.
      await this.#declared.get(address)?.done.catch(() => {});
    }
  }

  async #publish(bus: Bus, batches: readonly ReportBatch[]): Promise<void> {
    const routed = batches.flatMap((batch) => {
      const address = batch.back.at(-1);
      // With no address nobody waits for it, but the pump's other nodes still learn who has confirmed.
      return address === undefined ? [] : [{ address: address || 'nobody', batch }];
    });
    for (const { address, batch } of routed) {
      // Only the pump's own word makes a queue, so that no reporter can invent addresses.
      if (batch.leg.length === 0 && batch.back.at(-1)) this.#declare(address);
      await this.#declared.get(address)?.done;
    }
    await bus.publish(
      routed.map(({ address, batch }) =>
        reportMessage(address, JSON.stringify({ ...batch, back: batch.back.slice(0, -1) })),
      ),
    );
  }

  #declare(address: string): void {
    // They are in order of age. Sources with no lasting state each bring a new address.
    for (const [each, { at }] of this.#declared) {
      if (Date.now() - at < REDECLARE_MS) break;
      this.#declared.delete(each);
    }
    if (this.#declared.has(address)) return;
    const declare = async (): Promise<void> => {
      const bus = await this.#openBus(this.#stopping);
      try {
        await bus.declare(reportQueue(this.#config, address));
      } finally {
        await bus.close();
      }
    };
    this.#declared.set(address, { at: Date.now(), done: declare() });
  }
}
