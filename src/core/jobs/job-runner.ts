// A process of its own for each local job, so that the command and its exit code outlive the node.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync } from 'node:fs';
import { describe } from '../errors.ts';
import { type Ending, LocalFolder } from './local-folder.ts';

async function run(folder: LocalFolder): Promise<Ending> {
  try {
    const { command, environment, cwd } = folder.job();
    const [program = '', ...args] = command;
    const output = openSync(folder.output, 'a');
    const env = { ...process.env, ...environment, ELECTRON_RUN_AS_NODE: undefined };
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', output, output], windowsHide: true });
    for (const name of ['SIGINT', 'SIGTERM'] as const) process.on(name, () => child.kill(name));
    await once(child, 'exit');
    return { exitCode: child.exitCode ?? undefined, signal: child.signalCode ?? undefined };
  } catch (error) {
    return { error: `its command could not start: ${describe(error)}` };
  }
}

const [stateDir = '', name = ''] = process.argv.slice(2);
const folder = new LocalFolder(stateDir, name);
const lock = await folder.start();
if (lock) {
  // The node may be gone by now.
  process.stdout.on('error', () => {}).write('started\n');
  await folder.end(await run(folder));
  lock.release();
}
