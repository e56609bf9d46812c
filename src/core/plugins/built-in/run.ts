import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { pause } from '../../async/waiting.ts';
import { describe } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { carriesData } from '../../flow/task.ts';
import type { BuiltIn } from './built-in.ts';
import { localOriginal } from './original.ts';

const GATHER_MS = 5000;
const GRACE_MS = 8000;
const OUTPUT_CHARACTERS = 2000;

/** The `run_…` options. Commands run one at a time, with no shell. As in sr3, a failure is only logged. */
export async function runCommands({ config, log, stopping }: FlowContext): Promise<BuiltIn> {
  const { options } = config;
  let queue: Promise<unknown> = Promise.resolve();
  const ended = new AbortController();

  const execute = async ([program = '', ...args]: readonly string[]): Promise<void> => {
    const { signal } = ended;
    const child = spawn(program, args, { stdio: ['ignore', 'pipe', 'pipe'], signal, windowsHide: true });
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream
        ?.setEncoding('utf8')
        .on('data', (text: string) => (output = (output + text).slice(-OUTPUT_CHARACTERS)));
    const cause = await once(child, 'exit').then(
      ([code, by]) => (code === 0 ? undefined : `it ended with ${code ?? by}`),
      describe,
    );
    const said = output.trim() && `: ${output.trim()}`;
    if (cause !== undefined) log.error(`${[program, ...args].join(' ')} failed, as ${cause}${said}`);
    else if (said) log.info(program + said);
    // What a stop has cut short is done again after the restart.
    signal.throwIfAborted();
  };
  const run = (command: readonly string[], ...last: readonly string[]): Promise<void> => {
    if (command.length === 0) return Promise.resolve();
    const done = queue.then(() => {
      stopping.throwIfAborted();
      return execute([...command, ...last]);
    });
    queue = done.catch(() => {});
    return done;
  };
  /** For the commands that sr3 runs once a batch: all who ask while it waits its turn share one run. */
  const shared = (command: readonly string[]): (() => void) => {
    let isWaiting = false;
    return () => {
      if (isWaiting || command.length === 0) return;
      isWaiting = true;
      queue = queue.then(() => (isWaiting = false));
      run(command).catch(() => {});
    };
  };
  const repeat = async (command: readonly string[], periodMs: number, firstMs: number): Promise<void> => {
    for (await pause(firstMs, stopping); !stopping.aborted; await pause(periodMs, stopping))
      await run(command).catch(() => {});
  };

  await run(options.run_start);
  const { run_gather, run_housekeeping, housekeeping, sleep } = options;
  if (run_gather.length > 0) void repeat(run_gather, sleep > 0 ? sleep : GATHER_MS, 0);
  if (run_housekeeping.length > 0) void repeat(run_housekeeping, housekeeping, housekeeping);
  const [accepted, worked, posted] = [
    shared(options.run_accept),
    shared(options.run_work),
    shared(options.run_post),
  ];
  return {
    async accept(message, path) {
      accepted();
      const local = path ?? localOriginal(config, message)?.path;
      if (local !== undefined && carriesData(message)) await run(options.run_accept_item, local);
    },
    received: (_, path) => run(options.run_work_item, path),
    async recorded({ message, localPath }, _placement, outcome) {
      // The files of a watch or post are never received. A stop may cut this short, as the outcome is stored.
      if (outcome === 'passed on' && localPath !== undefined && carriesData(message))
        await run(options.run_work_item, localPath).catch(() => {});
      if (outcome === 'delivered' || outcome === 'passed on') [worked, posted].forEach((each) => each());
    },
    async stop() {
      const grace = setTimeout(() => ended.abort(), GRACE_MS).unref();
      await queue;
      if (options.run_stop.length > 0) await execute(options.run_stop);
      clearTimeout(grace);
    },
  };
}
