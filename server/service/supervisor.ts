import { type ChildProcess, spawn } from 'node:child_process';
import { pause, waitAtMost } from '../../src/core/async/waiting.ts';

export interface Timing {
  readonly tickMs: number;
  /** A child that sends nothing for this long is taken to hang. */
  readonly silenceMs: number;
  /** How long a child may take to stop before it is killed. */
  readonly graceMs: number;
  readonly longestRestMs: number;
}

export interface Charge {
  /** Node's arguments for the child; nothing once it is no longer wanted. A change restarts it. */
  wanted(): readonly string[] | undefined;
  started(args: readonly string[]): void;
  heard(message: unknown): void;
  failed(cause: string): void;
}

const USUAL: Timing = { tickMs: 200, silenceMs: 300_000, graceMs: 30_000, longestRestMs: 30_000 };
const TAIL_CHARACTERS = 2000;

/** Keeps one child process running for as long as it is wanted. The child is to stop when it is disconnected. */
export async function supervise(charge: Charge, stop: AbortSignal, timing = USUAL): Promise<void> {
  const { tickMs, longestRestMs } = timing;
  let restMs = tickMs;
  for (let args = charge.wanted(); args && !stop.aborted; args = charge.wanted()) {
    const started = args;
    const isCurrent = (): boolean => !stop.aborted && charge.wanted()?.join() === started.join();
    const since = performance.now();
    charge.started(args);
    const child = spawn(process.execPath, args, {
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      // Windows would otherwise end it with us, before it has stopped cleanly.
      detached: true,
      windowsHide: true,
    });
    const cause = await attend(child, charge, isCurrent, timing);
    if (cause === undefined) continue;
    charge.failed(cause);
    restMs = performance.now() - since > longestRestMs ? tickMs : Math.min(2 * restMs, longestRestMs);
    for (let rested = 0; rested < restMs && isCurrent(); rested += tickMs) await pause(tickMs, stop);
  }
}

/** Resolves when the child has ended: with the cause, unless it was asked to. */
async function attend(
  child: ChildProcess,
  charge: Charge,
  isCurrent: () => boolean,
  { tickMs, silenceMs, graceMs }: Timing,
): Promise<string | undefined> {
  const ended = new AbortController();
  let [tail, cause] = ['', ''];
  // Ticks are counted, and not time, so that a computer's sleep is not taken for a hang.
  let [silentMs, stoppingMs] = [0, 0];
  const end = (how: string): void => {
    cause ||= how;
    ended.abort();
  };
  const lastWords = Promise.withResolvers<void>();
  child.stderr
    ?.setEncoding('utf8')
    .on('data', (text: string) => (tail = (tail + text).slice(-TAIL_CHARACTERS)))
    .on('close', lastWords.resolve);
  child
    .on('message', (message) => {
      silentMs = 0;
      charge.heard(message);
    })
    .on('error', ({ message }) => end(message))
    .on('exit', (code, signal) =>
      end(signal ? `it was killed by ${signal}` : `it exited with status ${code}`),
    );

  for (const { signal } = ended; !signal.aborted; await pause(tickMs, signal)) {
    if (stoppingMs > 0 || !isCurrent()) {
      if (child.connected) child.disconnect();
      if ((stoppingMs += tickMs) > graceMs) child.kill('SIGKILL');
    } else if ((silentMs += tickMs) > silenceMs) {
      cause = 'it had stopped answering';
      child.kill('SIGKILL');
    }
  }
  // A command that the child started may hold the pipe open.
  await waitAtMost(1000, lastWords.promise);
  child.stderr?.destroy();
  return stoppingMs > 0 ? undefined : [cause, tail.trim()].filter(Boolean).join(': ');
}
