import type { SchedulerName } from '../config/job-line.ts';
import { Commands, type CommandSettings } from './commands.ts';
import { local } from './local.ts';
import { lsf } from './lsf.ts';
import { pbs } from './pbs.ts';
import type { Scheduler } from './scheduler.ts';
import { slurm } from './slurm.ts';

export function openScheduler(name: SchedulerName, stateDir: string, settings: CommandSettings): Scheduler {
  return name === 'local' ? local(stateDir, settings) : { slurm, lsf, pbs }[name](new Commands(settings));
}
