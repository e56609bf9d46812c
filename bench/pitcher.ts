import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import type { Running, Side } from './side.ts';

const CLI = join(import.meta.dirname, '../dist/bin/pitcher.js');

export function writeConfig(home: string, name: string, text: string): void {
  const file = join(home, 'config', `${name}.conf`);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${text}\n`);
}

function settings(home: string): { cwd: string; env: NodeJS.ProcessEnv } {
  return { cwd: home, env: { ...process.env, PITCHER_HOME: home } };
}

/** Runs a command to its end, and gives its standard output. */
export async function runPitcher(home: string, args: readonly string[]): Promise<string> {
  const options = { ...settings(home), maxBuffer: Number.POSITIVE_INFINITY };
  return (await promisify(execFile)(process.execPath, [CLI, ...args], options)).stdout.trim();
}

/** Starts a command that keeps running, and returns at its `ready` line, or at once if it prints none. */
export async function startPitcher(
  home: string,
  args: readonly string[],
  printsReady = true,
): Promise<Running & { readyLine: string }> {
  // setpriv has the kernel end it when the bench ends, however that happens.
  const child = spawn('setpriv', ['--pdeathsig=KILL', process.execPath, CLI, ...args], settings(home));
  const ended = once(child, 'close');
  let errors = '';
  child.stderr.on('data', (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-4000)));
  const check = (): void => {
    if (child.exitCode !== null || child.signalCode !== null)
      throw new Error(`pitcher ${args[0]} ended:\n${errors}`);
  };
  const lines = createInterface(child.stdout);
  const ready = new Promise<string>((resolve) => {
    lines.on('line', (line) => line.startsWith('ready') && resolve(line));
  });
  if (printsReady) await Promise.race([ready, ended]);
  lines.close();
  child.stdout.resume();
  check();
  return {
    readyLine: printsReady ? await ready : '',
    pids: [Number(child.pid)],
    check,
    async [Symbol.asyncDispose]() {
      child.kill('SIGTERM');
      await ended;
    },
  };
}

export const pitcher: Side = {
  name: 'Pitcher',
  start(home, component, config) {
    writeConfig(home, `${component}/bench`, config);
    return startPitcher(home, ['foreground', `${component}/bench`]);
  },
  async post(home, config, folders) {
    writeConfig(home, 'post/bench', config);
    await runPitcher(home, ['post', '-c', 'post/bench', ...folders]);
  },
};
