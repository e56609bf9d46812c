import type { Announcement, Segment } from './announcement.ts';
import { digestAlgorithm, normaliseIdentity, SEGMENT_ALGORITHM, segmentSizeOf } from './identity.ts';
import { badMessage } from './limits.ts';
import { asCount, asMembers, asText, isMembers } from './members.ts';

/** Goes before the topic of whatever only Pitcher can use, so that no sr3 flow is sent it. */
export const SEGMENT_TOPIC = 'pitcher.segment';
/** Twice this is the most that counts as a small file. */
export const LEAST_SEGMENT_BYTES = 64 * 1024;

export interface SegmentMessage extends Announcement {
  readonly segment: Segment;
  readonly size: number;
}

export function isSegment(message: Announcement): message is SegmentMessage {
  return typeof message.segment === 'object';
}

/** Whether it is a step on a file's way, and so has no outcome of its own. */
export function isPart({ segment }: Announcement): boolean {
  return segment !== undefined && segment !== 'closed';
}

/** The length of all of a file's segments but the last; nothing if it was not sent in segments. */
export function strideOf({ segment, identity }: Announcement): number | undefined {
  if (typeof segment !== 'object') return segmentSizeOf(digestAlgorithm(identity));
  return segment.index === 0 ? segment.size : segment.offset / segment.index;
}

/** Nothing, if the member is another program's. */
export function readSegment(value: unknown, message: Announcement): Announcement['segment'] {
  if (value === 'aborted' || (value === 'closed' && strideOf(message) !== undefined)) return value;
  if (!isMembers(value) || !['index', 'offset', 'identity'].every((name) => name in value)) return undefined;
  const identity = asMembers(value.identity, 'segment.identity');
  const segment: Segment = {
    index: asCount(value.index, 'segment.index'),
    count: asCount(value.count, 'segment.count'),
    offset: asCount(value.offset, 'segment.offset'),
    size: asCount(value.size, 'segment.size'),
    identity: normaliseIdentity(
      asText(identity.method, 'segment.identity.method'),
      asText(identity.value, 'segment.identity.value'),
    ),
  };
  if (segment.identity.method !== SEGMENT_ALGORITHM)
    throw badMessage(`a segment's checksum must be ${SEGMENT_ALGORITHM}`);
  const { size = 0 } = message;
  const stride = strideOf({ ...message, segment }) ?? 0;
  const fits =
    Number.isInteger(stride) &&
    stride >= LEAST_SEGMENT_BYTES &&
    segment.index < segment.count &&
    segment.count === Math.ceil(size / stride) &&
    segment.offset === segment.index * stride &&
    segment.size === Math.min(stride, size - segment.offset);
  if (!fits || message.fileOp) throw badMessage(`the segment is not a part of a file of ${size} bytes`);
  return segment;
}
