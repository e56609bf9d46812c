import { open } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { refusal } from '../../src/core/errors.ts';
import type { ByteRange } from '../../src/core/transport/transport.ts';

const CHUNK_BYTES = 2 ** 20;

/** Links ask for one range with both of its ends, or for none. */
export function rangeAsked({ req }: ServerResponse): ByteRange | undefined {
  if (req.headers.range === undefined) return undefined;
  const [, first, last] = (/^bytes=(\d{1,15})-(\d{1,15})$/.exec(req.headers.range) ?? []).map(Number);
  if (first === undefined || last === undefined || last < first) throw refusal('that is not one range', 416);
  return { offset: first, size: last - first + 1 };
}

/** Answers with a file, or the range of it that was asked for. The file's first byte has the offset `origin`. */
export async function sendBytes(response: ServerResponse, path: string, origin = 0): Promise<void> {
  const range = rangeAsked(response);
  await using file = await open(path).catch(() => Promise.reject(refusal('not found', 404)));
  const start = range ? range.offset - origin : 0;
  const end = Math.min(start + (range?.size ?? Infinity), (await file.stat()).size) - 1;
  if (range && end < start) throw refusal('the file is shorter than that', 416);
  if (end < start) return void response.end();
  response.writeHead(range ? 206 : 200, {
    'content-type': 'application/octet-stream',
    'x-content-type-options': 'nosniff',
    'content-length': end - start + 1,
    ...(range && { 'content-range': `bytes ${range.offset}-${origin + end}/*` }),
  });
  // One buffer for all of it, since a new one for each chunk keeps the collector busy.
  const buffer = Buffer.allocUnsafeSlow(Math.min(CHUNK_BYTES, end - start + 1));
  let resume = (): void => {};
  response.once('close', () => resume());
  for (let position = start; position <= end;) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, end + 1 - position), position);
    // A file that shrank must not leave its reader waiting for the rest.
    if (bytesRead === 0 || response.destroyed) return void response.destroy();
    await new Promise<void>((resolve) =>
      response.write(buffer.subarray(0, bytesRead), (resume = () => resolve())),
    );
    position += bytesRead;
  }
  response.end();
}
