import { createHash, type Hash, hash } from 'node:crypto';
import { SEGMENT_ALGORITHM, segmentedDigest, segmentSizeOf } from '../message/identity.ts';

export interface Hasher {
  update(bytes: Uint8Array): unknown;
  digest(encoding: 'base64'): string;
}

/** Takes whatever `digestAlgorithm` names. */
export function createHasher(algorithm: string): Hasher {
  const segmentSize = segmentSizeOf(algorithm);
  return segmentSize === undefined ? createHash(algorithm) : new SegmentedHasher(segmentSize);
}

export function digestOf(algorithm: string, bytes: Uint8Array): string {
  if (segmentSizeOf(algorithm) === undefined) return hash(algorithm, bytes, 'base64');
  const hasher = createHasher(algorithm);
  hasher.update(bytes);
  return hasher.digest('base64');
}

/** Arrives at a segmented file's checksum from its bytes. */
class SegmentedHasher implements Hasher {
  readonly #segmentSize: number;
  readonly #all = createHash(SEGMENT_ALGORITHM);
  #segment: Hash | undefined;
  #filled = 0;

  constructor(segmentSize: number) {
    this.#segmentSize = segmentSize;
  }

  update(bytes: Uint8Array): void {
    for (let start = 0; start < bytes.length;) {
      const part = bytes.subarray(start, start + this.#segmentSize - this.#filled);
      (this.#segment ??= createHash(SEGMENT_ALGORITHM)).update(part);
      start += part.length;
      if ((this.#filled += part.length) === this.#segmentSize) this.#closeSegment();
    }
  }

  digest(): string {
    this.#closeSegment();
    return segmentedDigest(this.#all, this.#segmentSize);
  }

  #closeSegment(): void {
    if (this.#segment) this.#all.update(this.#segment.digest());
    this.#segment = undefined;
    this.#filled = 0;
  }
}
