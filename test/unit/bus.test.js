import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EmbeddedBroker } from '../../src/core/bus/embedded.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { busConformance } from '../support/bus-conformance.js';

function embedded() {
  const dir = mkdtempSync(join(tmpdir(), 'pitcher-bus-'));
  let ledger = new Ledger(dir);
  let broker = new EmbeddedBroker(ledger);
  const open = async () => broker.connect();
  return {
    openBus: open,
    openFeed: open,
    restart() {
      ledger.close();
      ledger = new Ledger(dir);
      broker = new EmbeddedBroker(ledger);
    },
    stop() {
      ledger.close();
      rmSync(dir, { recursive: true });
    },
  };
}

busConformance('the embedded bus', embedded);
