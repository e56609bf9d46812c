import { Ledger } from '../../src/core/ledger/ledger.ts';
import type { Invocation } from './invocation.ts';

/** For commands that only read or change the ledger, beside any node that runs. */
export async function withLedger(
  call: Invocation,
  work: (ledger: Ledger) => Promise<void> | void,
): Promise<void> {
  const ledger = new Ledger(call.home.stateDir);
  try {
    await work(ledger);
  } finally {
    ledger.close();
  }
}
