import { app, type UtilityProcess, utilityProcess } from 'electron';
import type { Reply } from '../contract/contract.ts';
import type { FromEngine, ToEngine } from '../contract/engine-messages.ts';
import { pause } from '../core/async/waiting.ts';
import { describe } from '../core/errors.ts';
import type { Keychain } from './keychain.ts';
import { engineFile } from './root.ts';

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 30_000;
const STOP_MS = 15_000;
const AWAY: Reply = { fault: 'engine', detail: 'the engine is not running' };

/** The engine's utility process. Quitting the app waits for it to stop cleanly. */
export class EngineProcess {
  readonly #keychain: Keychain;
  readonly #quitting = new AbortController();
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #child: UtilityProcess | undefined;
  #nextId = 0;

  constructor(keychain: Keychain) {
    this.#keychain = keychain;
    app.on('before-quit', (event) => {
      this.#quitting.abort();
      const child = this.#child;
      if (!child) return;
      event.preventDefault();
      this.#send({ type: 'stop' });
      setTimeout(() => child.kill(), STOP_MS).unref();
    });
  }

  get quitting(): AbortSignal {
    return this.#quitting.signal;
  }

  /** Starts it again whenever it dies. Resolves once the app is quitting and it has stopped. */
  async keepRunning(): Promise<void> {
    for (let wait = FIRST_WAIT_MS; !this.quitting.aborted; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
      const started = performance.now();
      await this.run();
      if (performance.now() - started > LONGEST_WAIT_MS) wait = FIRST_WAIT_MS;
      await pause(wait, this.quitting);
    }
  }

  /** Resolves with its exit code. Given a `command`, it runs that as `pitcher` would, and serves no window. */
  async run(command?: readonly string[]): Promise<number> {
    const logins = await this.#keychain.read();
    if (this.quitting.aborted) return 0;
    const child = utilityProcess.fork(engineFile('engine.js'), [], {
      serviceName: 'Pitcher engine',
      env: { NODE_USE_SYSTEM_CA: '1', ...process.env, ELECTRON_NO_ASAR: '1' },
    });
    this.#child = child;
    child.on('message', (message: FromEngine) => void this.#receive(message));
    // V8's fatal errors, such as lack of memory. With no listener, a dialog would hold up the restart.
    child.on('error', () => {});
    this.#send({ type: 'start', logins, command, executable: process.execPath });
    const code = await new Promise<number>((exited) => child.once('exit', exited));
    this.#child = undefined;
    for (const reply of this.#waiting.values()) reply(AWAY);
    this.#waiting.clear();
    return code;
  }

  readonly transport = (method: unknown, input: unknown): Promise<Reply> => {
    if (!this.#child) return Promise.resolve(AWAY);
    const id = this.#nextId++;
    this.#send({ type: 'request', id, method, input });
    return new Promise((reply) => this.#waiting.set(id, reply));
  };

  #send(message: ToEngine): void {
    this.#child?.postMessage(message);
  }

  async #receive(message: FromEngine): Promise<void> {
    const { id } = message;
    if (message.type === 'keep') {
      const failure = await this.#keychain.keep(message.label, message.login).then(() => undefined, describe);
      return this.#send({ type: 'kept', id, failure });
    }
    this.#waiting.get(id)?.(message.reply);
    this.#waiting.delete(id);
  }
}
