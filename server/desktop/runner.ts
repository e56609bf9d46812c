import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listFlowConfigs } from '../../src/core/config/load.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import type { Services } from '../../src/core/flow/context.ts';
import { isLocked } from '../../src/core/ledger/lock.ts';
import { enabledFlows, Marks, PUMP } from '../../src/core/node/marks.ts';
import { Node } from '../../src/core/node/node.ts';
import { startConfigs } from '../service/configs.ts';

/** A node, from its start until a pause, a restart or the end. */
export class Run {
  readonly node: Node;
  /** Resolves once the pump is up, or has failed. */
  readonly pumpStarted: Promise<void>;
  /** Resolves once every flow has tried to connect. */
  readonly flowsStarted: Promise<void>;
  #closePump: (() => void) | undefined;
  #following: Promise<void> | undefined;

  /** A node that `isAttached` leaves the pump and the configs to the process that runs them. */
  constructor(services: Services, configDir: string, isAttached: boolean) {
    this.node = new Node(services);
    const hasPump =
      !isAttached &&
      existsSync(join(configDir, 'pump.conf')) &&
      !new Marks(services.stateDir, 'disabled').has(PUMP);
    this.pumpStarted = hasPump ? this.#startPump(configDir) : Promise.resolve();
    this.flowsStarted = isAttached ? Promise.resolve() : this.#startFlows(configDir);
  }

  async stop(): Promise<void> {
    await this.pumpStarted;
    await this.node.stop();
    await this.flowsStarted;
    await this.#following;
    this.#closePump?.();
  }

  async #startPump(configDir: string): Promise<void> {
    const { node } = this;
    try {
      const { startPump } = await import('../pump/pump.ts');
      const pump = await startPump(node, loadPumpConfig(configDir, node.services.stateDir), configDir);
      this.#closePump = () => pump.close();
    } catch (error) {
      await node.markFailed(PUMP, error, true);
    }
  }

  async #startFlows(configDir: string): Promise<void> {
    await this.pumpStarted;
    const home = { configDir, stateDir: this.node.services.stateDir };
    const { keeper } = await startConfigs(this.node, home, { list: () => enabledFlows(home) });
    this.#following = keeper.follow();
  }
}

/** Whether another process, such as `pitcher --server`, runs this home's configs. */
export function runsElsewhere(configDir: string, stateDir: string): boolean {
  return [PUMP, ...listFlowConfigs(configDir)].some((name) => isLocked(stateDir, name));
}
