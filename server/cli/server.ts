import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { listFlowConfigs } from '../../src/core/config/load.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Flow } from '../../src/core/flow/flow.ts';
import { ConfigKeeper } from '../../src/core/node/config-keeper.ts';
import { counted, type Invocation } from './invocation.ts';
import { runNode } from './running.ts';

export interface Selection {
  readonly list: () => readonly string[];
  /** Runs once the pump is up, before any flow starts. */
  readonly prepare?: () => Promise<void>;
  /** Replaces the usual words after `ready`. Every flow must then start. */
  readonly greeting?: string;
}

/** Runs every flow, and a pump if there is a pump.conf or no config at all. */
export function server(call: Invocation, selection?: Selection): Promise<void> {
  const { configDir, stateDir } = call.home;
  const list = selection?.list ?? ((): string[] => listFlowConfigs(configDir));
  const pumpConfig = loadPumpConfig(configDir, stateDir);
  const wantsPump = existsSync(join(configDir, 'pump.conf')) || list().length === 0;

  return runNode(
    { ...call, metrics: call.metrics ?? pumpConfig.metrics },
    pumpConfig,
    'server',
    async (run) => {
      const { node } = run;
      const pump = wantsPump
        ? await (await import('../pump/pump.ts')).startPump(node, pumpConfig, configDir)
        : undefined;
      try {
        await pump?.firstAttempt;
        await selection?.prepare?.();
        const stopWhenDone = (flow: Flow): void => {
          void flow.gatherer?.finished
            .then(() => flow.flush(Infinity, node.stopping))
            .then(() => node.remove(flow.context.config.name));
        };
        const keeper = new ConfigKeeper(node, configDir, list, stopWhenDone);
        const flows = await keeper.start();
        const states = Object.entries(await node.status());
        const troubled = states.filter(([, { state }]) => state === 'failed' || state === 'offline');
        if (!pump && flows.length === 0) throw refusal(`no flow in ${configDir} can run`);
        if (selection?.greeting !== undefined && troubled.length > 0) {
          throw refusal(troubled.map(([name, { reason }]) => `${name}: ${reason}`).join('\n'));
        }
        const following = keeper.follow();
        // With nothing up at all, "ready" would be false.
        if (!pump) await Promise.race([following, ...flows.flatMap((flow) => flow.gatherer?.ready ?? [])]);
        const parts = [
          pump && `pump ${pumpConfig.name} at ${pump.url}`,
          counted(flows.length, 'flow'),
        ].filter(Boolean);
        const notes = troubled.map(([name, { state }]) => `; ${name} ${state}`).join('');
        run.ready(
          selection?.greeting ?? parts.join(', ') + (pump || troubled.length < states.length ? notes : ''),
        );
        await following;
      } finally {
        if (node.stopping.aborted) await node.stop();
        pump?.close();
      }
    },
  );
}
