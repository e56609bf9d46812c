import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';

/** Unlike some other shells it passes on exported functions, such as the `module` of most clusters. */
export const BASH = '/bin/bash';
const END = '\0end';

export interface Ended {
  /** Nothing, if there is no such program. */
  readonly code: number | undefined;
  readonly stdout: string;
  readonly stderr: string;
}

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

function textUpToEnd(stream: Readable): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    const cutOff = (): void => reject(new Error('was cut off'));
    const take = (chunk: string): void => {
      text += chunk;
      if (!text.endsWith(END)) return;
      stream.off('data', take).off('close', cutOff);
      resolve(text.slice(0, -END.length));
    };
    stream.on('data', take).once('close', cutOff);
  });
}

/**
 * A small process that starts commands for us, one at a time. To start one itself, Node forks its whole
 * memory, which stalls every delivery for milliseconds. It ends when we do, and never keeps us alive.
 */
export class Launcher {
  readonly #shell: ChildProcessByStdio<Writable, Readable, Readable>;

  static async start(env: NodeJS.ProcessEnv): Promise<Launcher> {
    const launcher = new Launcher(env);
    await once(launcher.#shell, 'spawn');
    return launcher;
  }

  private constructor(env: NodeJS.ProcessEnv) {
    this.#shell = spawn(BASH, ['--norc', '-s'], { env, detached: true, stdio: 'pipe' });
    this.#shell.unref();
    for (const pipe of this.#shell.stdio)
      (pipe as Socket | undefined)
        ?.setEncoding('utf8')
        .on('error', () => {})
        .unref();
  }

  get isAlive(): boolean {
    return this.#shell.exitCode === null && this.#shell.signalCode === null;
  }

  /** The words come from the config and the scheduler, never from a message, and are quoted all the same. */
  async run(program: string, args: readonly string[], inputFile?: string): Promise<Ended> {
    const { stdin, stdout, stderr } = this.#shell;
    const answers = Promise.all([textUpToEnd(stdout), textUpToEnd(stderr)]);
    const command = `${[program, ...args].map(quoted).join(' ')} <${quoted(inputFile ?? '/dev/null')}`;
    // If we are killed, nobody else would remove it.
    if (inputFile) stdin.write(`trap ${quoted(`rm -f ${quoted(inputFile)}`)} EXIT\n`);
    // In braces, a request that our death cuts short is a syntax error.
    stdin.write(
      `{ if command -v ${quoted(program)} >/dev/null; then _out=$(${command}); printf '\\0%d %s' $? "$_out"; ` +
        `else printf '\\0missing'; fi; printf '\\0end'; printf '\\0end' >&2; }\n`,
    );
    const [output, errors] = await answers;
    // The shell's start-up file may have had something to say first.
    const answer = output.slice(output.lastIndexOf('\0') + 1);
    if (answer === 'missing') return { code: undefined, stdout: '', stderr: '' };
    return { code: Number.parseInt(answer), stdout: answer.slice(answer.indexOf(' ') + 1), stderr: errors };
  }

  /** With its whole group, since sites often wrap a scheduler's commands in scripts. */
  kill(): void {
    const { pid, stdio } = this.#shell;
    try {
      if (this.isAlive && pid !== undefined) process.kill(-pid, 'SIGKILL');
    } catch {
      // It has just ended.
    }
    for (const pipe of stdio) pipe?.destroy();
  }

  close(): void {
    this.#shell.stdin.end();
  }
}
