import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { waitForPort } from './ports.js';

/**
 * Starts a server from a Debian package, and waits for its port if given one.
 * @param {string} debianPackage
 * @param {string[]} command
 * @param {number} [port]
 */
export async function startDaemon(debianPackage, command, port) {
  if (!existsSync(command[0])) throw new Error(`${command[0]} is missing: install Debian's ${debianPackage}`);
  // setpriv has the kernel end the server when this process ends, however that happens.
  const child = spawn('setpriv', ['--pdeathsig=KILL', ...command], { detached: true });
  const ended = once(child, 'exit');
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (chunk) => (output = (output + chunk).slice(-100_000)));
  if (port) await waitForPort(port, child);
  return {
    output: () => output,
    async stop() {
      if (child.exitCode === null && child.signalCode === null) process.kill(-Number(child.pid), 'SIGKILL');
      await ended;
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
    },
  };
}
