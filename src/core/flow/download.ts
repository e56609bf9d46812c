import { createWriteStream } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { Options } from '../config/options.ts';
import type { Attributes } from '../disk/change.ts';
import { SMALL_FILE_BYTES } from '../disk/entry.ts';
import { TEMPORARY_FLAGS, temporaryMode } from '../disk/temporary.ts';
import type { Announcement } from '../message/announcement.ts';
import { digestAlgorithm, inlineBytes } from '../message/identity.ts';
import { parseTime } from '../message/time.ts';
import { isLarge } from '../segments/geometry.ts';
import type { RangedDownloads } from '../segments/ranged-downloads.ts';
import type { Transport } from '../transport/transport.ts';
import type { FlowContext } from './context.ts';
import type { Fetch } from './fetch.ts';
import type { Turn } from './lanes.ts';
import { type Verified, Verifier } from './verify.ts';

const WRITE_BUFFER_BYTES = 2 ** 20;
const MAX_INLINE_BYTES = 16 * 2 ** 20;

export interface Downloaded extends Verified {
  readonly stamp: string | undefined;
}

/** Fetches one file, verifies it, and commits it under its name. After a failure only a large file's ranges are left. */
export async function download(
  context: FlowContext,
  fetch: Fetch,
  ranged: RangedDownloads,
): Promise<Downloaded> {
  const { disk, config } = context;
  const { options } = config;
  const { turn, target, transport } = fetch;
  const { message } = turn;
  const { size, identity } = message;
  const attributes = attributesOf(message, options);
  const verifier = new Verifier(message, options);
  const bytes = await smallBytes(turn, transport, verifier, options);
  if (bytes) {
    const { size, identity } = verifier.whole(bytes);
    return { size, identity, stamp: await disk.commit(target, { kind: 'file', bytes, ...attributes }) };
  }
  // With no checksum, nothing would show that ranges came from different states of the file.
  const algorithm = options.acceptSizeWrong ? undefined : digestAlgorithm(identity);
  return turn.interruptible(async (signal) =>
    algorithm && isLarge(size, options.segmentSize)
      ? { size, identity, stamp: await ranged.download({ ...fetch, attributes, signal }, algorithm) }
      : stream(context, fetch, verifier, signal),
  );
}

async function stream(
  { disk, config: { options }, activity }: FlowContext,
  { turn, target, transport }: Fetch,
  verifier: Verifier,
  signal: AbortSignal,
): Promise<Downloaded> {
  const { message } = turn;
  const attributes = attributesOf(message, options);
  using transfer = activity.transfers.begin('receiving', message, target.path);
  try {
    await transport().stream(message, signal, async (chunks) => {
      await disk.commit(target, { kind: 'prepare' });
      const file = await open(target.temporary, TEMPORARY_FLAGS, temporaryMode(attributes));
      await pipeline(
        async function* () {
          for await (const chunk of chunks) {
            turn.progress++;
            transfer.add(chunk.length);
            verifier.add(chunk);
            yield chunk;
          }
        },
        createWriteStream('', { fd: file, highWaterMark: WRITE_BUFFER_BYTES }),
        { signal },
      );
    });
    const verified = verifier.end();
    turn.onCancel = undefined;
    return {
      ...verified,
      stamp: await disk.commit(target, { kind: 'file', bytes: undefined, ...attributes }),
    };
  } catch (error) {
    await rm(target.temporary, { force: true }).catch(() => {});
    throw error;
  }
}

/** The whole file, if it is inline or small; nothing if it has to be streamed. */
export function smallBytes(
  turn: Turn,
  transport: () => Transport,
  verifier: Verifier,
  options: Options,
): Uint8Array | Promise<Uint8Array> | undefined {
  const { message } = turn;
  const small = message.size !== undefined && message.size <= SMALL_FILE_BYTES && !options.acceptSizeWrong;
  return soundInlineBytes(message, verifier) ?? (small ? readSmall(turn, transport(), verifier) : undefined);
}

/** A cancelled read is left to finish unseen, since aborting it would cost others their connection. */
async function readSmall(turn: Turn, transport: Transport, verifier: Verifier): Promise<Uint8Array> {
  if (turn.cancelled) throw turn.cancelled;
  const proof = digestAlgorithm(turn.message.identity) ? verifier : undefined;
  try {
    return await new Promise((resolve, reject) => {
      turn.onCancel = reject;
      transport.read(turn.message, proof).then(resolve, reject);
    });
  } finally {
    turn.onCancel = undefined;
  }
}

/** Inline content that does not match its announcement is passed over for the real file. */
function soundInlineBytes(message: Announcement, verifier: Verifier): Uint8Array | undefined {
  if (!message.content) return undefined;
  try {
    const bytes = inlineBytes(message.content, MAX_INLINE_BYTES);
    return verifier.accepts(bytes) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

export function attributesOf({ mode, mtime, atime }: Announcement, options: Options): Attributes {
  const copiedMode = options.permCopy && mode !== undefined ? Number.parseInt(mode, 8) & 0o777 : undefined;
  return {
    mode: copiedMode ?? (options.permDefault || undefined),
    mtime: options.timeCopy && mtime !== undefined ? parseTime(mtime) : undefined,
    atime: options.timeCopy && atime !== undefined ? parseTime(atime) : undefined,
  };
}
