import { join } from 'node:path';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import { describe } from '../../src/core/errors.ts';
import { tryLock } from '../../src/core/ledger/lock.ts';
import { LogBook } from '../../src/core/log.ts';
import { enabledFlows, Marks, PUMP } from '../../src/core/node/marks.ts';
import { type BackgroundState, ownCommand, SUPERVISOR_LOCK, writeBackground } from '../service/background.ts';
import { supervise } from '../service/supervisor.ts';
import { inheritedFlags, type Invocation } from './invocation.ts';
import { stopSignal } from './signals.ts';

const LOCK_WAIT_MS = 1000;
const HEARTBEAT_MS = 5000;
const WITH_PUMP = '--with-pump';

/** The process that `start` leaves behind. It ends when nothing is started any more. */
export async function supervisor(call: Invocation): Promise<void> {
  const { configDir, stateDir } = call.home;
  const lock = tryLock(stateDir, SUPERVISOR_LOCK, LOCK_WAIT_MS);
  if (!lock) return;
  const started = new Marks(stateDir, 'started');
  const logs = new LogBook(
    { logLevel: 'info', logJson: call.logJson, logRotateCount: 1 },
    { file: join(stateDir, 'log', 'supervisor.log') },
  );
  const log = logs.for('supervisor');
  let state: BackgroundState = {
    supervisorPid: process.pid,
    configDir,
    workingDir: process.cwd(),
    withPump: false,
    isUp: false,
  };
  const tell = (change: Partial<BackgroundState>): void => {
    try {
      writeBackground(stateDir, (state = { ...state, ...change }));
    } catch (error) {
      log.warn(`cannot note the node's state: ${describe(error)}`);
    }
  };
  const command = ownCommand(call.home, ...inheritedFlags(call), 'background-node');
  await supervise(
    {
      wanted: () => {
        const names = started.list();
        return names.length === 0 ? undefined : names.includes(PUMP) ? [...command, WITH_PUMP] : command;
      },
      started: (args) => tell({ withPump: args.includes(WITH_PUMP), isUp: false }),
      heard: (message) => message === 'up' && tell({ isUp: true }),
      failed: (cause) => {
        log.error(`restarting the node, since ${cause}`);
        tell({ isUp: false, failure: { at: Date.now(), cause: hideSecrets(cause) } });
      },
    },
    stopSignal(),
  );
  tell({ isUp: false });
  await logs.close();
  lock.release();
}

/** The supervisor's child: runs the flows that are started, until the supervisor lets go. */
export async function backgroundNode(call: Invocation, withPump: boolean): Promise<void> {
  const { server } = await import('./server.ts');
  const started = new Marks(call.home.stateDir, 'started');
  const say = (word: string): void => void process.send?.(word, () => {});
  if (!process.connected) return;
  process.once('disconnect', () => process.emit('SIGTERM', 'SIGTERM'));
  setInterval(say, HEARTBEAT_MS, 'alive').unref();
  await server(
    { ...call, detached: true },
    {
      list: () => enabledFlows(call.home).filter((name) => started.has(name)),
      withPump,
      prepare: () => Promise.resolve(say('up')),
      added: (name) => started.add(name),
      finished: (name) => started.remove(name),
    },
  );
}
