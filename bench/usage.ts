import { readdirSync, readFileSync } from 'node:fs';

/** The unit of times in /proc, which Linux fixes whatever the kernel's own tick. */
const TICKS_PER_SECOND = 100;

function childrenOf(pid: number): number[] {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
    readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' ').filter(Boolean).map(Number),
  );
}

/** A process's user and system seconds, then those of its ended children. */
function timesOf(pid: number): number[] {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields.slice(11, 15).map((ticks) => Number(ticks) / TICKS_PER_SECOND);
}

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** User and system time of running processes, with their threads and their children, live or ended. */
export function cpuSeconds(pids: readonly number[]): number {
  return sum(pids.map((pid) => sum(timesOf(pid)) + cpuSeconds(childrenOf(pid))));
}

/** The same without the children. */
export function ownCpuSeconds(pids: readonly number[]): number {
  return sum(pids.flatMap((pid) => timesOf(pid).slice(0, 2)));
}

const MEMORY_FILES = { VmRSS: 'status', VmHWM: 'status', Pss: 'smaps_rollup' } as const;

/** Present RSS, peak RSS or PSS, summed over the processes, in MiB. */
export function memoryMiB(pids: readonly number[], field: keyof typeof MEMORY_FILES): number {
  const pattern = new RegExp(`^${field}:\\s+(\\d+)`, 'm');
  const kib = pids.map(
    (pid) => pattern.exec(readFileSync(`/proc/${pid}/${MEMORY_FILES[field]}`, 'utf8'))?.[1],
  );
  return sum(kib.map(Number)) / 1024;
}
