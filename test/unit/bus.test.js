import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { WebSocketServer } from 'ws';
import { BusSession } from '../../server/pump/bus-session.ts';
import { EmbeddedBroker } from '../../src/core/bus/embedded.ts';
import { openLink } from '../../src/core/bus/link.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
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

async function linked() {
  const behind = embedded();
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  const hub = {
    config: { name: 'hub', retain: 0 },
    urls: [],
    stopping: new AbortController().signal,
    openBus: behind.openBus,
    registry: { withdraw() {} },
  };
  const login = { user: { name: 'reader', role: 'subscriber' }, isStillValid: () => true };
  server.on('connection', (webSocket, { socket }) => new BusSession(webSocket, socket, hub, login));
  await once(server, 'listening');
  const link = brokerAt(parseBrokerAddress(`pitcher://reader:secret@127.0.0.1:${server.address().port}/`));
  return {
    ...behind,
    async openFeed() {
      const feed = await openLink(link, new AbortController().signal);
      await feed.hello();
      return feed;
    },
    async stop() {
      await new Promise((resolve) => server.close(resolve));
      behind.stop();
    },
  };
}

busConformance('the embedded bus', embedded);
busConformance('a link to the embedded bus', linked);
