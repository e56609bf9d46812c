import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { ownQueue, PUBLIC_EXCHANGE } from './exchanges.ts';
import type { Registration } from './registry.ts';

function dismissalOf(ledger: Ledger, user: string): Note<number> {
  return new Note(ledger, NODE, `readers of ${user.toLowerCase()} dismissed`);
}

/** Tells the pump, now or at its next start, to wait no longer for a user's flows that are away. */
export function dismissReaders(ledger: Ledger, user: string): void {
  dismissalOf(ledger, user).write(Date.now());
}

export function isDismissed(ledger: Ledger, { user, state, seen, isOwn }: Registration): boolean {
  return !isOwn && state !== 'up' && seen <= (dismissalOf(ledger, user).read() ?? 0);
}

/** Deletes the queues of flows that will not come back, which would otherwise go on filling. */
export async function discardQueues(
  config: PumpConfig,
  openBus: OpenBus,
  gone: readonly Registration[],
  stop: AbortSignal,
): Promise<void> {
  if (gone.length === 0) return;
  const bus = await openBus(stop);
  try {
    for (const { queue } of gone) await bus.discard({ ...ownQueue(config, '', PUBLIC_EXCHANGE, []), queue });
  } finally {
    await bus.close();
  }
}
