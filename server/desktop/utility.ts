import { join } from 'node:path';
import type { FromEngine, ToEngine } from '../../src/contract/engine-messages.ts';
import { supplyLogin } from '../../src/core/config/supplied-logins.ts';
import { describe } from '../../src/core/errors.ts';
import { findHome } from '../../src/core/home.ts';
import { closeServices, openServices } from '../../src/core/node/services.ts';
import { Engine } from './engine.ts';
import { labelOf } from './logins.ts';
import { Preferences } from './preferences.ts';

// The entry of the desktop app's utility process. This port is all that it knows of Electron.
interface ParentPort {
  on(event: 'message', listener: (event: { data: ToEngine }) => void): void;
  postMessage(message: FromEngine): void;
}

const { parentPort } = process as unknown as { parentPort: ParentPort };
const LOG = { logLevel: 'info', logJson: false, logRotateCount: 2 } as const;
const home = findHome();
const keeping = new Map<number, (failure: string | undefined) => void>();
let nextId = 0;
let engine: Engine | undefined;
let trouble = 'it has not started';
let stop = (): unknown => process.exit();

async function keepLogin(label: string, login: string): Promise<void> {
  const id = nextId++;
  parentPort.postMessage({ type: 'keep', id, label, login });
  const failure = await new Promise<string | undefined>((kept) => keeping.set(id, kept));
  keeping.delete(id);
  if (failure !== undefined) throw new Error(`the system's key store cannot keep the login: ${failure}`);
  supplyLogin(label, login);
}

function serveWindow(): void {
  const services = openServices(home.stateDir, LOG, { file: join(home.stateDir, 'log', 'desktop.log') });
  const started = (engine = new Engine(home, services, keepLogin));
  stop = () =>
    started
      .close()
      .then(() => closeServices(services))
      .finally(() => process.exit());
  process.once('uncaughtException', (error) => {
    services.logs.for('desktop').write('critical', error.stack ?? describe(error));
    void services.logs.close().finally(() => process.exit(1));
  });
}

async function runCommand(command: readonly string[]): Promise<void> {
  new Preferences(home.configDir).useProxy();
  stop = () => process.emit('SIGTERM') || process.exit();
  await (await import('../cli/program.ts')).main(['', 'pitcher', ...command]);
}

async function receive(message: ToEngine): Promise<unknown> {
  switch (message.type) {
    case 'start':
      // For local jobs. On macOS this process's own is a helper, which runs nothing by itself.
      process.execPath = message.executable;
      for (const login of message.logins) supplyLogin(labelOf(login) ?? 'proxy', login);
      if (message.command) return runCommand(message.command);
      try {
        return serveWindow();
      } catch (error) {
        // It stays up to say why, as a restart would end the same way.
        return (trouble = describe(error));
      }
    case 'request': {
      const reply = (await engine?.answer(message.method, message.input)) ?? {
        fault: 'engine',
        detail: trouble,
      };
      return parentPort.postMessage({ type: 'reply', id: message.id, reply });
    }
    case 'kept':
      return keeping.get(message.id)?.(message.failure);
    case 'stop':
      return stop();
  }
}

// Electron would only warn, and leave the engine running with a part of it dead.
process.on('unhandledRejection', (error) => {
  throw error instanceof Error ? error : new Error(describe(error));
});
parentPort.on('message', ({ data }) => void receive(data));
