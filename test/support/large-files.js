import assert from 'node:assert/strict';
import { createCipheriv, createHash } from 'node:crypto';
import { createReadStream, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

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

/** The bytes of all files below some folders, hidden ones too. Holes count, as they are spoken for. */
export function bytesIn(...folders) {
  let total = 0;
  for (const folder of folders.filter((each) => existsSync(each))) {
    for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
      const path = join(entry.parentPath, entry.name);
      if (entry.isFile()) total += statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    }
  }
  return total;
}

/** What a pump has on disk, in its public tree and outside it. */
export function bytesAt(pump) {
  return bytesIn(pump.tree, join(pump.home.dir, 'state', 'private'));
}

/** Samples what pumps hold until the test ends. Returns the most that each has had so far. */
export function watchSpools(t, ...pumps) {
  const peaks = pumps.map(() => 0);
  const sample = () => {
    for (const [index, pump] of pumps.entries()) {
      try {
        // Between the listing and the sizes, one piece can go and another come.
        peaks[index] = Math.max(peaks[index], Math.min(bytesAt(pump), bytesAt(pump)));
      } catch (error) {
        if (error.code !== 'ENOENT') throw error;
      }
    }
  };
  const timer = setInterval(sample, 20);
  t.after(() => clearInterval(timer));
  return peaks;
}

export async function digestOf(path) {
  const digest = createHash('sha256');
  for await (const chunk of createReadStream(path, { highWaterMark: MIB })) digest.update(chunk);
  return digest.digest('hex');
}

export async function assertSame(path, original) {
  assert.equal(await digestOf(path), await digestOf(original), `${path} differs from ${original}`);
}
