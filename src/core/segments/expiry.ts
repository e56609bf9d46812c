import { pause } from '../async/waiting.ts';
import { describe } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';

const LONGEST_WAIT_MS = 60_000;
const WITH_NO_TTL_MS = 30 * 86_400_000;

/** Until the flow stops, calls `expire` with the time before which an idle partial file counts as abandoned. */
export async function keepExpiring(
  { config, stopping, log }: FlowContext,
  expire: (before: number) => Promise<unknown>,
): Promise<void> {
  const life = config.options.retry_ttl || WITH_NO_TTL_MS;
  const every = Math.min(life, LONGEST_WAIT_MS);
  // The first wait gives what was left by a long stop its chance to go on.
  for (await pause(every, stopping); !stopping.aborted; await pause(every, stopping)) {
    await expire(Date.now() - life).catch((error) =>
      log.warn(`cannot remove an abandoned partial file: ${describe(error)}`),
    );
  }
}
