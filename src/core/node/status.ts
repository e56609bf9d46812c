import { listFlowConfigs } from '../config/locate.ts';
import type { LiveStatus } from '../flow/flow.ts';
import type { Home } from '../home.ts';
import { flowId, knownFlows, Note, type Unfinished, unfinished } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { isLocked } from '../ledger/lock.ts';
import { type ControlAddress, type NodeControl, type NodeStatus, remoteControl } from './control.ts';
import { Marks } from './marks.ts';

export interface FlowStatus extends Unfinished, Partial<Omit<LiveStatus, 'state'>> {
  readonly name: string;
  readonly state: LiveStatus['state'] | 'failed' | 'stopped' | 'disabled' | 'unresponsive';
  readonly pid?: number | undefined;
}

export function controlNote(ledger: Ledger, flow: number): Note<ControlAddress | null> {
  return new Note(ledger, flow, 'control');
}

/** The flows of one node. */
export async function ownStatus(node: NodeControl, ledger: Ledger): Promise<FlowStatus[]> {
  return Object.entries(await node.status()).map(([name, live]) => ({
    name,
    ...live,
    ...unfinished(ledger, flowId(ledger, name)),
  }));
}

/** Every flow that has a config, is running, or has left work in the ledger. */
export async function readStatus({ configDir, stateDir }: Home, ledger: Ledger): Promise<FlowStatus[]> {
  const configs = new Set(listFlowConfigs(configDir));
  const disabled = new Set(new Marks(stateDir, 'disabled').list());
  const atRest = (name: string): FlowStatus['state'] => (disabled.has(name) ? 'disabled' : 'stopped');
  const nodes = new Map<number, Promise<NodeStatus | undefined>>();
  const statuses: FlowStatus[] = [];
  for (const { id, name } of knownFlows(ledger)) {
    const address = controlNote(ledger, id).read();
    if (address && !nodes.has(address.port)) {
      nodes.set(
        address.port,
        remoteControl(address)
          .status()
          .catch(() => undefined),
      );
    }
    const live = address ? (await nodes.get(address.port))?.[name] : undefined;
    const left = unfinished(ledger, id);
    const locked = !live && isLocked(stateDir, name);
    const state = !locked ? atRest(name) : address ? 'unresponsive' : 'running';
    const hasConfig = configs.delete(name);
    if (live || locked || hasConfig || name === 'pump' || left.waiting + left.unsent + left.setAside > 0) {
      statuses.push({ name, state, pid: live || locked ? address?.pid : undefined, ...live, ...left });
    }
  }
  for (const name of configs)
    statuses.push({ name, state: atRest(name), waiting: 0, unsent: 0, setAside: 0 });
  return statuses.sort((one, other) => one.name.localeCompare(other.name));
}
