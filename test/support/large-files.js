import { createCipheriv } from 'node:crypto';

export const KIB = 1024;
export const MIB = 1024 * KIB;
/** The least that `segmentSize` allows. */
export const SEGMENT = 64 * KIB;

/** The same bytes for the same seed, with no two segments alike. */
export function noise(size, seed = 0) {
  return createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(size));
}

/** An answer for a `DataServer` that serves ranges. `meddle(offset, part, response)` may answer in its place. */
export function inRanges(bytes, meddle) {
  return async (response, request) => {
    const [first, last] = request.headers.range?.match(/\d+/g).map(Number) ?? [0, bytes.length - 1];
    const part = bytes.subarray(first, last + 1);
    if (request.headers.range) {
      response.statusCode = 206;
      response.setHeader('content-range', `bytes ${first}-${last}/${bytes.length}`);
    }
    if (!(await meddle?.(first, part, response))) response.end(part);
  };
}
