import type { FlowConfig } from '../config/flow-config.ts';
import { describe } from '../errors.ts';
import type { FlowContext, Services } from '../flow/context.ts';
import { type Assembly, Flow, own } from '../flow/flow.ts';
import { assemble } from '../flow/presets.ts';
import type { TransferStatus } from '../flow/transfers.ts';
import { flowId } from '../ledger/flows.ts';
import { type ControlAddress, type NodeControl, type NodeStatus, serveControl } from './control.ts';
import { type Reach, reachOf, refuseFeedback } from './feedback.ts';
import { adoptPosts } from './posts.ts';
import { controlNote } from './status.ts';

/** For a flow whose stages do not come from its config alone, such as a pump's intake. */
export interface Custom {
  readonly assemble: (context: FlowContext) => Promise<Assembly>;
  readonly reach: Reach;
}

/** One process's flows, on one ledger. */
export class Node implements NodeControl {
  readonly services: Services;
  readonly #flows = new Map<string, Flow>();
  readonly #failures = new Map<string, string>();
  readonly #stopping = new AbortController();
  readonly #control: Promise<{ address: ControlAddress; close(): void }>;
  readonly #adopting: Promise<void>;

  constructor(services: Services) {
    this.services = services;
    this.#control = serveControl(this);
    this.#adopting = adoptPosts(services, this.#stopping.signal);
  }

  get stopping(): AbortSignal {
    return this.#stopping.signal;
  }

  get transfers(): TransferStatus[] {
    return [...this.#flows.values()].flatMap(({ context }) => context.activity.transfers.list());
  }

  /** Starts a flow, in place of any of the same name. Fails if it may not run. */
  async add(config: FlowConfig, custom?: Custom): Promise<Flow> {
    const { name } = config;
    await this.remove(name);
    const ownership = own(this.services.stateDir, name);
    try {
      refuseFeedback(this.services, name, custom?.reach ?? reachOf(config));
      await this.#claim(name);
      this.stopping.throwIfAborted();
    } catch (error) {
      ownership.lock.release();
      throw error;
    }
    const flow = await Flow.start(this.services, config, ownership, custom?.assemble ?? assemble);
    this.#flows.set(name, flow);
    if (this.stopping.aborted) await flow.stop();
    return flow;
  }

  async remove(name: string): Promise<void> {
    this.#failures.delete(name);
    await this.#flows.get(name)?.stop();
    this.#flows.delete(name);
  }

  /** Logs why a flow does not run, and keeps the cause for `status`. */
  async markFailed(name: string, error: unknown, isOurs: boolean): Promise<void> {
    for (const line of describe(error).split('\n')) this.services.logs.for(name).error(line);
    if (!isOurs) return;
    this.#failures.set(name, describe(error));
    await this.#claim(name);
  }

  status(): Promise<NodeStatus> {
    const failed = [...this.#failures].map(([name, reason]) => [name, { state: 'failed', reason }]);
    const live = [...this.#flows].map(([name, flow]) => [name, flow.status()]);
    return Promise.resolve(Object.fromEntries([...failed, ...live]) as NodeStatus);
  }

  async stop(): Promise<void> {
    this.#stopping.abort(new Error('the node stopped'));
    this.services.ledger.stopWaiting();
    await Promise.all([this.#adopting, ...[...this.#flows.values()].map((flow) => flow.stop())]);
    (await this.#control).close();
  }

  async #claim(name: string): Promise<void> {
    const { ledger } = this.services;
    const { address } = await this.#control;
    await ledger.commit(() => controlNote(ledger, flowId(ledger, name)).write(address));
  }
}
