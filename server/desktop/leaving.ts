import { setTimeout as sleep } from 'node:timers/promises';
import type { FlowConfig } from '../../src/core/config/flow-config.ts';
import { describe } from '../../src/core/errors.ts';
import type { Services } from '../../src/core/flow/context.ts';
import { forgetFlows, rowOwnersOf } from '../../src/core/ledger/forget.ts';
import { tryLock } from '../../src/core/ledger/lock.ts';
import { discardQueues } from '../../src/core/node/set-up.ts';

const STOP_MS = 15_000;
const POLL_MS = 100;

/**
 * Once a removed config's flow has stopped, tells its pump, or senders would wait for it for ever. A
 * broker's queue is left alone, since other hosts may share it.
 */
export async function leave({ ledger, logs, stateDir }: Services, config: FlowConfig): Promise<void> {
  const log = logs.for(config.name);
  let lock = tryLock(stateDir, config.name);
  for (let waited = 0; !lock && waited < STOP_MS; waited += POLL_MS)
    lock = await sleep(POLL_MS).then(() => tryLock(stateDir, config.name));
  try {
    if (!lock) throw new Error('it is still running');
    if (config.input?.broker.kind === 'link') await discardQueues({ ledger, config, log });
    forgetFlows(
      ledger,
      rowOwnersOf(ledger, config.name).filter(({ name }) => name === config.name),
    );
  } catch (error) {
    log.warn(`its queue and state are left behind: ${describe(error)}`);
  } finally {
    lock?.release();
  }
}
