import { once } from 'node:events';
import { Engine } from '../desktop/engine.ts';
import { keepInCredentials } from '../desktop/logins.ts';
import { serveWeb } from '../desktop/web.ts';
import type { Invocation } from './invocation.ts';
import { withServices } from './running.ts';
import { stopSignal } from './signals.ts';

const LOG = { logLevel: 'info', logJson: false, logRotateCount: 2 } as const;

/** Serves the desktop app's window to a browser. It runs the configs too, unless another process does. */
export function ui(call: Invocation, port: number): Promise<void> {
  const stopped = once(stopSignal(), 'abort');
  return withServices(call, LOG, 'ui', async (services) => {
    const engine = new Engine(call.home, services, keepInCredentials(call.home.configDir));
    try {
      const { url, server } = await serveWeb(engine, port);
      await engine.started();
      process.stdout.write(call.json ? `${JSON.stringify({ ready: url })}\n` : `ready: open ${url}\n`);
      await stopped;
      server.close().closeAllConnections();
    } finally {
      await engine.close();
    }
  });
}
