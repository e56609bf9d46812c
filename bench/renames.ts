import { on } from 'node:events';
import { renameSync, watch } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasSize, type Sample, verifyFiles } from './files.ts';

export const WARM_UP_RENAMES = 20;
const TIMEOUT_MS = 60_000;

interface Folders {
  readonly staging: string;
  readonly outbox: string;
  readonly inbox: string;
}

async function timeRename({ staging, outbox, inbox }: Folders, { relPath, size }: Sample): Promise<number> {
  const name = basename(relPath);
  const watcher = watch(inbox);
  try {
    const changes = on(watcher, 'change', { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const start = performance.now();
    renameSync(join(staging, relPath), join(outbox, name));
    while (!hasSize(join(inbox, name), size)) await changes.next();
    return performance.now() - start;
  } finally {
    watcher.close();
  }
}

/** Renames each file into the outbox in turn, and gives the milliseconds until it is in the inbox. */
export async function timeRenames(folders: Folders, samples: readonly Sample[]): Promise<number[]> {
  const times: number[] = [];
  for (const [index, sample] of samples.entries()) {
    times.push(await timeRename(folders, sample));
    // Uneven pauses keep the renames out of step with any polling.
    await sleep(10 + ((index * 13) % 31));
  }
  await verifyFiles(
    folders.inbox,
    samples.map((sample) => ({ ...sample, relPath: basename(sample.relPath) })),
  );
  return times;
}
