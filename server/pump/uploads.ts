import type { IncomingMessage, ServerResponse } from 'node:http';
import { addAbortSignal, PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { SMALL_FILE_BYTES } from '../../src/core/disk/entry.ts';
import { Failure, refusal } from '../../src/core/errors.ts';
import { unpack } from '../../src/core/link/parcels.ts';
import { ANNOUNCEMENT_HEADER, CODE, MAX_BATCH_FILES, type Receipt } from '../../src/core/link/protocol.ts';
import { tooLong, type Transport } from '../../src/core/transport/transport.ts';
import { checked, readBody, replyJson } from './replies.ts';

/** Hands one file to the intake, in the name of the request's user. */
export type TakeOffer = (message: string, transport: Transport | undefined) => Promise<Receipt>;

const offerSchema = z.object({ message: z.string(), carriage: z.enum(['attached', 'ask', 'pull']) });

function askForBytes(): Promise<never> {
  return Promise.reject(new Failure('retry', 'the pump lacks this file', { code: CODE.sendBytes }));
}

/** It carries no bytes, and so costs its sender no bandwidth. */
export const ASKING: Transport = { read: askForBytes, stream: askForBytes };

function attached(bytes: Uint8Array): Transport {
  return {
    read: () => Promise.resolve(bytes),
    stream: (_, __, reader) => reader(ReadableStream.from([bytes])),
  };
}

export async function takeBatch(
  request: IncomingMessage,
  response: ServerResponse,
  take: TakeOffer,
): Promise<void> {
  const parcels = unpack(await readBody(request));
  if (parcels.length > MAX_BATCH_FILES) throw refusal(`a batch holds at most ${MAX_BATCH_FILES} files`, 413);
  const offers = parcels.map(({ label, bytes }) => ({ ...checked(offerSchema, label), bytes }));
  const receipts = offers.map(({ message, carriage, bytes }) =>
    take(message, carriage === 'pull' ? undefined : carriage === 'ask' ? ASKING : attached(bytes)),
  );
  replyJson(response, await Promise.all(receipts));
}

export async function takeStream(
  request: IncomingMessage,
  response: ServerResponse,
  take: TakeOffer,
): Promise<void> {
  const message = Buffer.from(String(request.headers[ANNOUNCEMENT_HEADER] ?? ''), 'base64').toString();
  const receipt = await take(message, {
    read: ({ size }) =>
      Number(request.headers['content-length']) <= SMALL_FILE_BYTES
        ? buffer(request)
        : Promise.reject(tooLong(size)),
    stream: (_, signal, reader) => {
      // Piped, since a reader that gives up destroys its stream, and the sender must still get the receipt.
      const body = addAbortSignal(
        signal,
        new PassThrough().on('error', () => {}),
      );
      if (request.destroyed) body.destroy(new Error('the upload was cut short'));
      request.on('error', (error) => body.destroy(error));
      return reader(request.pipe(body));
    },
  });
  request.unpipe().resume();
  replyJson(response, receipt);
}
