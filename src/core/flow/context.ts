import type { Pace } from '../async/pace.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import type { Disk } from '../disk/disk.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Log, LogBook } from '../log.ts';
import type { Activity } from './activity.ts';
import type { Conditions } from './conditions.ts';

/** What all flows of one process share. */
export interface Services {
  readonly stateDir: string;
  readonly ledger: Ledger;
  readonly disk: Disk;
  readonly logs: LogBook;
  /** A limit on the sum of all flows that have a `byteRateMax`. Each asks for it when it starts. */
  readonly totalPace?: (direction: 'send' | 'receive') => Pace;
}

/** What all stages of one flow share. */
export interface FlowContext extends Services {
  readonly config: FlowConfig;
  /** The flow's number in the ledger. */
  readonly id: number;
  readonly log: Log;
  readonly activity: Activity;
  readonly conditions: Conditions;
  /** Aborted when the flow begins to stop: no new work is taken after that. */
  readonly stopping: AbortSignal;
}
