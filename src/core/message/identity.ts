import { type Hash, hash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { describe, systemCode } from '../errors.ts';
import type { Announcement, Identity, InlineContent } from './announcement.ts';
import { badMessage, quote } from './limits.ts';

const DIGEST_BYTES: ReadonlyMap<string, number> = new Map([
  ['md5', 16],
  ['sha256', 32],
  ['sha384', 48],
  ['sha512', 64],
  ['sha3-224', 28],
  ['sha3-256', 32],
  ['sha3-384', 48],
  ['sha3-512', 64],
]);

export const SEGMENT_ALGORITHM = 'sha256';
/** The one method under which sr3 carries a checksum that it cannot compute. */
export const SEGMENTED_METHOD = 'arbitrary';
const SEGMENTED = /^[A-Za-z\d+/]{43}=:(sha256\/[1-9]\d{4,14})$/;

/** A segmented file's checksum, from a hash that has been given the digest of each segment in turn. */
export function segmentedDigest(all: Hash, segmentSize: number): string {
  return `${all.digest('base64')}:${SEGMENT_ALGORITHM}/${segmentSize}`;
}

/** Nothing, unless the algorithm is that of a segmented file. */
export function segmentSizeOf(algorithm: string | undefined): number | undefined {
  return algorithm?.[SEGMENT_ALGORITHM.length] === '/' ? Number(algorithm.split('/')[1]) : undefined;
}

/** The algorithm, for `createHasher` and `Disk.hash`, when the identity is a digest of the content. */
export function digestAlgorithm(identity: Identity | undefined): string | undefined {
  if (identity?.method === SEGMENTED_METHOD) return SEGMENTED.exec(identity.value)?.[1];
  return identity && DIGEST_BYTES.has(identity.method) ? identity.method : undefined;
}

/** Gives a digest as padded base64, so that equal digests have equal text. Other methods pass as they are. */
export function normaliseIdentity(method: string, value: string): Identity {
  const algorithm = DIGEST_BYTES.has(method) ? method : method.toLowerCase().replace('sha-', 'sha');
  const bytes = DIGEST_BYTES.get(algorithm);
  if (bytes === undefined) return { method, value };
  const isHex = value.length === bytes * 2 && /^[\da-f]+$/i.test(value);
  const digest = Buffer.from(value, isHex ? 'hex' : 'base64');
  const text = digest.toString('base64');
  // Buffer.from skips what is not base64, so text that does not come back the same needs a look.
  if (!isHex && text !== value && !/^[\w+/\s-]*={0,2}\n?$/.test(value)) {
    throw badMessage(`the ${algorithm} checksum is neither base64 nor hex: ${quote(value)}`);
  }
  if (digest.length !== bytes) {
    throw badMessage(`the ${algorithm} checksum has ${digest.length} bytes instead of ${bytes}`);
  }
  return { method: algorithm, value: text };
}

function derive(message: Announcement, state: string): string {
  const { source = '', relPath, size = '', identity } = message;
  const content = identity ? `${identity.method},${identity.value}` : '';
  return hash('sha256', `${source}\0${relPath}\0${size}\0${content}\0${state}`, 'base64url').slice(0, 22);
}

/** Names one act of posting. It leaves out `baseUrl`, so that copies from two relays are one. */
export function idOf(message: Announcement): string {
  if (message.id !== undefined) return message.id;
  const operation = message.fileOp;
  if (!operation) return derive(message, `id\0${message.pubTime}`);
  const path = 'from' in operation ? operation.from : 'target' in operation ? operation.target : '';
  return derive(message, `id\0${message.pubTime}\0${operation.kind}\0${path}`);
}

/** Names one state of one file. */
export function versionOf(message: Announcement): string {
  return message.version ?? derive(message, `version\0${message.mtime ?? message.pubTime}`);
}

function unpack(content: InlineContent, maxBytes: number): Buffer {
  switch (content.encoding) {
    case 'base64':
      return Buffer.from(content.value, 'base64');
    case 'utf-8':
      return Buffer.from(content.value);
    case 'iso-8859-1':
      return Buffer.from(content.value, 'latin1');
    case 'gzip':
      return gunzipSync(Buffer.from(content.value, 'base64'), { maxOutputLength: maxBytes + 1 });
  }
}

/** The bytes of inline content, not yet verified. Refuses more than `maxBytes`, and damaged gzip. */
export function inlineBytes(content: InlineContent, maxBytes: number): Buffer {
  try {
    const bytes = unpack(content, maxBytes);
    if (bytes.length <= maxBytes) return bytes;
  } catch (error) {
    if (systemCode(error) !== 'ERR_BUFFER_TOO_LARGE') {
      throw badMessage(`the inline content cannot be unpacked: ${describe(error)}`);
    }
  }
  throw badMessage(`the inline content is larger than ${maxBytes} bytes`);
}
