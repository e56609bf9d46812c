import type { FlowConfig } from '../config/flow-config.ts';
import type { SchedulerName } from '../config/job-line.ts';
import { Note } from '../ledger/flows.ts';
import type { Ledger } from '../ledger/ledger.ts';

/** The file of a flow with jobs. A config outside the tree cannot be found by its name. */
export function configFileNote(ledger: Ledger, flow: number): Note<string> {
  return new Note(ledger, flow, 'job config');
}

export function rememberConfig(ledger: Ledger, flow: number, { files: [file] }: FlowConfig): void {
  const note = configFileNote(ledger, flow);
  if (file !== undefined && note.read() !== file) void note.save(file);
}

/** What last stood in the way of a flow's jobs, for commands in other processes to show. */
export function troubleNote(ledger: Ledger, flow: number, scheduler: SchedulerName): Note<string | null> {
  return new Note(ledger, flow, `${scheduler} trouble`);
}
