import { randomUUID } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Batcher } from '../async/batcher.ts';
import { describe, Failure } from '../errors.ts';
import { type Ended, Launcher } from './launcher.ts';
import { NotSubmitted } from './scheduler.ts';

const COMPLAINT_MAX = 500;
const IDS_AT_ONCE = 100;
const IDLE_MS = 5000;
/** A shell's codes for the usual signals. PBS's own errors begin a little higher. */
const KILLED = { from: 129, to: 143 };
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

function answerOf(program: string, { code, stdout, stderr }: Ended): Answer {
  if (code === undefined) throw new NotSubmitted('retry', `cannot run ${program}: it is not on the PATH`);
  // What it had said so far proves nothing.
  if (code >= KILLED.from && code <= KILLED.to) throw new Failure('retry', `${program} was killed`);
  const said = (stderr.trim() || stdout.trim()).replaceAll(/\s*\n\s*/g, '; ').slice(0, COMPLAINT_MAX);
  const silent = `${program} ended with code ${code} and said nothing`;
  const complaint = said.startsWith(program) ? said : said ? `${program}: ${said}` : silent;
  return { ok: code === 0, stdout, stderr, complaint };
}

/** Runs a scheduler's commands, never for longer than the time-out. */
export class Commands {
  readonly #settings: CommandSettings;
  readonly #env: NodeJS.ProcessEnv;
  readonly #idle: Launcher[] = [];
  readonly #sweep = setTimeout(() => this.#idle.splice(0).forEach((each) => each.close()), IDLE_MS).unref();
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
    // A pipe would give a command that outlives us half a script, which it would submit.
    const inputFile = input === undefined ? undefined : join(tmpdir(), `pitcher-${randomUUID()}`);
    try {
      const launcher = await this.#prepare(inputFile, input).catch((error: unknown) => {
        throw new NotSubmitted('retry', `cannot run ${program}: ${describe(error)}`);
      });
      const timeoutMs = Math.min(this.#settings.timeoutMs, cannotRepeat ? 2 ** 30 : this.#patienceMs);
      let cause: string | undefined;
      const cutOff = (why: string): void => {
        cause ??= why;
        launcher.kill();
      };
      using _timer = setTimeout(() => {
        if (!cannotRepeat) this.#patienceMs = Math.min(2 * timeoutMs, 2 ** 30);
        cutOff(`gave no answer in ${timeoutMs / 1000} s`);
      }, timeoutMs);
      using _listener = addAbortListener(this.#settings.signal, () => cutOff('was stopped'));
      const ended = await launcher.run(program, args, inputFile).catch((error: unknown) => {
        throw new Failure('retry', `${program} ${cause ?? describe(error)}`);
      });
      if (cause === undefined) this.#idle.push(launcher);
      this.#sweep.refresh();
      return answerOf(program, ended);
    } finally {
      if (inputFile) rmSync(inputFile, { force: true });
    }
  }

  async #prepare(inputFile: string | undefined, input = ''): Promise<Launcher> {
    this.#settings.signal.throwIfAborted();
    if (inputFile) writeFileSync(inputFile, input, { flag: 'wx', mode: 0o600 });
    const launcher = this.#idle.pop();
    return launcher?.isAlive ? launcher : await Launcher.start(this.#env);
  }
}
