import { createHash } from 'node:crypto';
import type { Identity } from '../message/announcement.ts';
import { SEGMENT_ALGORITHM, SEGMENTED_METHOD, segmentedDigest } from '../message/identity.ts';

/** A file's checksum, from those of all its segments in order. */
export function closingIdentity(
  segments: Iterable<{ readonly digest: string }>,
  segmentSize: number,
): Identity {
  const all = createHash(SEGMENT_ALGORITHM);
  for (const { digest } of segments) all.update(digest, 'base64');
  return { method: SEGMENTED_METHOD, value: segmentedDigest(all, segmentSize) };
}
