import type { Channel, ChannelModel } from 'amqplib';

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const PRECONDITION_FAILED = 406;

export interface AmqpSession {
  readonly model: ChannelModel;
  readonly signal: AbortSignal;
  readonly end: (cause: unknown) => void;
  readonly warn: (text: string) => void;
}

export function replyCode(error: unknown): unknown {
  return error instanceof Error && 'code' in error ? error.code : undefined;
}

/** Runs `work` on a channel of its own, since a broker answers any mistake by closing the channel. */
export async function onSpareChannel<Result>(
  model: ChannelModel,
  work: (channel: Channel) => Promise<Result>,
): Promise<Result> {
  const channel = await model.createChannel();
  channel.on('error', () => {});
  const result = await work(channel);
  await channel.close();
  return result;
}

/** As `onSpareChannel`, but resolves with the broker's error if it has one of these reply codes. */
export async function attempt<Result>(
  model: ChannelModel,
  codes: readonly unknown[],
  work: (channel: Channel) => Promise<Result>,
): Promise<Result | Error> {
  try {
    return await onSpareChannel(model, work);
  } catch (error) {
    if (error instanceof Error && codes.includes(replyCode(error))) return error;
    throw error;
  }
}
