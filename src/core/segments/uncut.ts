import type { Disk } from '../disk/disk.ts';
import type { Entry } from '../disk/entry.ts';
import { Failure } from '../errors.ts';
import type { Announcement, Identity } from '../message/announcement.ts';
import { SEGMENT_ALGORITHM } from '../message/identity.ts';
import { isMembers } from '../message/members.ts';
import { isLarge } from './geometry.ts';

const MEMBER = 'uncut';

/** Marks, in the source's own ledger, the announcement of a file that is yet to be hashed and cut up. */
export interface Uncut {
  readonly segmentSize: number;
  /** Only this state of the file may be sent under that announcement. */
  readonly state: string;
}

export function stateOf({ size, mtime, ctime }: Entry): string {
  return `${size} ${mtime} ${ctime}`;
}

/** Reads only the first segment, so that a huge file is on its way at once. */
export async function describeUncut(
  disk: Disk,
  path: string,
  segmentSize: number,
): Promise<{ entry: Entry; content: string; firstSegment: Identity; extra: Announcement['extra'] }> {
  const { entry, digest } = await disk.hashRange({
    path,
    algorithm: SEGMENT_ALGORITHM,
    offset: 0,
    size: segmentSize,
  });
  if (!entry || !isLarge(entry.size, segmentSize))
    throw new Failure('retry', `${path} changed while it was read`);
  const mark: Uncut = { segmentSize, state: stateOf(entry) };
  return {
    entry,
    content: mark.state,
    firstSegment: { method: SEGMENT_ALGORITHM, value: digest },
    extra: { [MEMBER]: mark },
  };
}

/** The checksum that it will be closed with. It takes a reading of the whole file. */
export async function checksumOfUncut(disk: Disk, path: string, segmentSize: number): Promise<string> {
  return (await disk.hash({ path, algorithm: `${SEGMENT_ALGORITHM}/${segmentSize}` })).digest;
}

/** Only a source's own announcement can have the mark; one that has crossed a pump cannot. */
export function uncutOf({ extra, identity, route }: Announcement): Uncut | undefined {
  const mark = identity || route ? undefined : extra?.[MEMBER];
  return isMembers(mark) ? (mark as unknown as Uncut) : undefined;
}

export function unmarked(message: Announcement): Announcement {
  return { ...message, extra: { ...message.extra, [MEMBER]: undefined } };
}
