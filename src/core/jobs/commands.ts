import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, unlinkSync, writeSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Batcher } from '../async/batcher.ts';
import { describe, Failure, systemCode } from '../errors.ts';
import { NotSubmitted } from './scheduler.ts';

const COMPLAINT_MAX = 500;
const IDS_AT_ONCE = 100;
const FIRST_PATIENCE_MS = 20_000;
/** A user's defaults for these could hide jobs from a look-up, or make a command ask questions. */
const UNWANTED = /^(?:SQUEUE_|SCANCEL_|SBATCH_(?:WAIT|CLUSTERS)$)/;

export interface CommandSettings {
  readonly timeoutMs: number;
  /** Kills whatever is running. */
  readonly signal: AbortSignal;
  readonly env: NodeJS.ProcessEnv;
}

export interface Answer {
  readonly ok: boolean;
  readonly stdout: string;
  readonly stderr: string;
  /** What to tell the user if the answer will not do. */
  readonly complaint: string;
}

/** A pipe would give a command that outlives us half a script, which it would submit. */
function asFile(input: string): number {
  const path = join(tmpdir(), `pitcher-${randomUUID()}`);
  const fd = openSync(path, 'wx+', 0o600);
  try {
    unlinkSync(path);
    if (writeSync(fd, input, 0) < Buffer.byteLength(input)) throw new Error(`${tmpdir()} is full`);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Its whole group, since sites often wrap these commands in scripts. */
function kill(child: ChildProcess): void {
  try {
    if (child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
  } catch {
    child.kill('SIGKILL');
  }
  child.stdout?.destroy();
  child.stderr?.destroy();
}

/** Runs a scheduler's commands: with no shell, and never for longer than the time-out. */
export class Commands {
  readonly #settings: CommandSettings;
  readonly #env: NodeJS.ProcessEnv;
  /** It doubles with each time-out: a hang costs little time, and a slow scheduler is still heard. */
  #patienceMs = FIRST_PATIENCE_MS;

  constructor(settings: CommandSettings) {
    this.#settings = settings;
    this.#env = Object.fromEntries(Object.entries(settings.env).filter(([name]) => !UNWANTED.test(name)));
  }

  /** Resolves with the standard output of a command that succeeds. */
  async output(program: string, ...args: string[]): Promise<string> {
    const { ok, stdout, complaint } = await this.run(program, args);
    if (!ok) throw new Failure('retry', complaint);
    return stdout;
  }

  async order(program: string, ...args: string[]): Promise<void> {
    await this.output(program, ...args);
  }

  /** One command for the jobs that come together, since starting it is most of the cost. They share its failure. */
  inBatches(order: (ids: string[]) => Promise<void>): (id: string) => Promise<void> {
    const batcher = new Batcher<string, void>({ concurrency: 1, items: IDS_AT_ONCE }, async (ids) => {
      await order(ids);
      return ids.map(() => {});
    });
    return (id) => batcher.add(id);
  }

  /** Fails with `NotSubmitted` if the command never started. One that `cannotRepeat` gets the whole time-out. */
  async run(program: string, args: readonly string[], input?: string, cannotRepeat = false): Promise<Answer> {
    const child = await this.#start(program, args, input);
    const timeoutMs = Math.min(this.#settings.timeoutMs, cannotRepeat ? 2 ** 30 : this.#patienceMs);
    const signal = AbortSignal.any([this.#settings.signal, AbortSignal.timeout(timeoutMs)]);
    try {
      const [stdout, stderr] = await Promise.all([
        child.stdout ? text(child.stdout) : '',
        child.stderr ? text(child.stderr) : '',
        once(child, 'close', { signal }),
      ]);
      // What it had said so far proves nothing.
      if (child.signalCode) throw new Error(`was ended by ${child.signalCode}`);
      const said = (stderr.trim() || stdout.trim()).replaceAll(/\s*\n\s*/g, '; ').slice(0, COMPLAINT_MAX);
      const silent = `${program} ended with code ${child.exitCode} and said nothing`;
      const complaint = said.startsWith(program) ? said : said ? `${program}: ${said}` : silent;
      return { ok: child.exitCode === 0, stdout, stderr, complaint };
    } catch (error) {
      if (signal.aborted) kill(child);
      if (signal.aborted && !cannotRepeat) this.#patienceMs = Math.min(2 * timeoutMs, 2 ** 30);
      const cause = signal.aborted ? `gave no answer in ${timeoutMs / 1000} s` : describe(error);
      throw new Failure('retry', `${program} ${this.#settings.signal.aborted ? 'was stopped' : cause}`);
    }
  }

  async #start(program: string, args: readonly string[], input: string | undefined): Promise<ChildProcess> {
    let stdin: number | undefined;
    try {
      this.#settings.signal.throwIfAborted();
      stdin = input === undefined ? undefined : asFile(input);
      const child = spawn(program, args, {
        env: this.#env,
        stdio: [stdin ?? 'ignore', 'pipe', 'pipe'],
        detached: process.platform !== 'win32',
      });
      await once(child, 'spawn');
      return child;
    } catch (error) {
      const missing = systemCode(error) === 'ENOENT' && describe(error).startsWith('spawn');
      throw new NotSubmitted(
        'retry',
        `cannot run ${program}: ${missing ? 'it is not on the PATH' : describe(error)}`,
      );
    } finally {
      if (stdin !== undefined) closeSync(stdin);
    }
  }
}
