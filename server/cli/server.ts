import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import { enabledFlows, Marks, PUMP } from '../../src/core/node/marks.ts';
import { startConfigs } from '../service/configs.ts';
import { counted, type Invocation } from './invocation.ts';
import { runNode } from './running.ts';
import { configNames } from './selection.ts';

export interface Selection {
  readonly list: () => readonly string[];
  readonly withPump?: boolean;
  /** Puts a config that a bundle has brought on the list. */
  readonly added?: (name: string) => void;
  /** Takes a flow that has come to its end off the list. */
  readonly finished?: (name: string) => void;
  /** Runs once the pump is up, before any flow starts. */
  readonly prepare?: () => Promise<void>;
  /** Replaces the usual words after `ready`. Every flow must then start. */
  readonly greeting?: string;
}

/** Runs every enabled flow, and a pump if there is a pump.conf or no config at all. */
export function server(call: Invocation, selection?: Selection): Promise<void> {
  const { configDir, stateDir } = call.home;
  const list = selection?.list ?? ((): string[] => enabledFlows(call.home));
  const pumpConfig = loadPumpConfig(configDir, stateDir);
  const names = configNames(call.home);
  const wantsPump =
    selection?.withPump ??
    (names.length === 0 || (names.includes(PUMP) && !new Marks(stateDir, 'disabled').has(PUMP)));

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
        const { keeper, flows } = await startConfigs(node, call.home, { ...selection, list });
        const states = Object.entries(await node.status());
        const troubled = states.filter(([, { state }]) => state === 'failed' || state === 'offline');
        if (!pump && flows.length === 0 && !call.detached) throw refusal(`no flow in ${configDir} can run`);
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
