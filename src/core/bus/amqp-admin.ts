import type { Channel, ChannelModel } from 'amqplib';

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const PRECONDITION_FAILED = 406;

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

/** Resolves with nothing if the broker says that the thing does not exist. */
export async function lookUp<Result>(
  model: ChannelModel,
  check: (channel: Channel) => Promise<Result>,
): Promise<Result | undefined> {
  try {
    return await onSpareChannel(model, check);
  } catch (error) {
    if (replyCode(error) === NOT_FOUND) return undefined;
    throw error;
  }
}
