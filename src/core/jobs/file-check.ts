import type { Disk } from '../disk/disk.ts';
import { stampOf } from '../disk/entry.ts';
import type { NewJob } from '../ledger/jobs.ts';

/** Why the file at the job's path is no longer the one that was verified, if it is not. */
export async function fileFault(disk: Disk, { path, stamp, checksum }: NewJob): Promise<string | undefined> {
  const entry = await disk.inspect(path);
  if (!entry || entry.kind === 'folder') return 'its file was removed before the job could start';
  if (stampOf(entry) === stamp) return undefined;
  const [algorithm, digest] = checksum?.split(',') ?? [];
  if (algorithm && (await disk.hash({ path, algorithm })).digest === digest) return undefined;
  return 'its file was replaced before the job could start';
}
