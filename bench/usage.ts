import { readdirSync, readFileSync } from 'node:fs';

/** The unit of times in /proc, which Linux fixes whatever the kernel's own tick. */
const TICKS_PER_SECOND = 100;

function childrenOf(pid: number): number[] {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean).map(Number),
  );
}

/** User and system time of running processes, with their threads and their children, live or ended. */
export function cpuSeconds(pids: readonly number[]): number {
  let seconds = 0;
  for (const pid of pids) {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    for (const ticks of fields.slice(11, 15)) seconds += Number(ticks) / TICKS_PER_SECOND;
    seconds += cpuSeconds(childrenOf(pid));
  }
  return seconds;
}

const MEMORY_FILES = { VmRSS: 'status', VmHWM: 'status', Pss: 'smaps_rollup' } as const;

/** Present RSS, peak RSS or PSS, summed over the processes, in MiB. */
export function memoryMiB(pids: readonly number[], field: keyof typeof MEMORY_FILES): number {
  const pattern = new RegExp(`^${field}:\\s+(\\d+)`, 'm');
  const kib = pids.map(
    (pid) => pattern.exec(readFileSync(`/proc/${pid}/${MEMORY_FILES[field]}`, 'utf8'))?.[1],
  );
  return kib.reduce((sum, size) => sum + Number(size) / 1024, 0);
}
