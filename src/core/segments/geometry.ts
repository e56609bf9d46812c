import type { ByteRange } from '../transport/transport.ts';

/** How a file is cut. */
export interface Geometry {
  readonly size: number;
  readonly segmentSize: number;
}

/** Whether a file is large enough to be moved in parts. */
export function isLarge(size: number | undefined, segmentSize: number): size is number {
  return size !== undefined && size > 2 * segmentSize;
}

export function countOf({ size, segmentSize }: Geometry): number {
  return Math.ceil(size / segmentSize);
}

export function rangeAt({ size, segmentSize }: Geometry, index: number): ByteRange {
  const offset = index * segmentSize;
  return { offset, size: Math.min(segmentSize, size - offset) };
}
