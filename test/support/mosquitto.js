import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { makeCertificate } from './certificates.js';
import { freePort, waitForPort } from './ports.js';

const SERVER = '/usr/sbin/mosquitto';
const WRITERS = ['alice', 'bob', 'feeder'];

/**
 * Starts a broker of its own on 127.0.0.1. `reader`, and a client with no login, may only read.
 * @param {{ tls?: boolean, settings?: string[] }} [options] `settings` are lines for mosquitto.conf.
 */
export async function startMosquitto({ tls = false, settings = [] } = {}) {
  if (!existsSync(SERVER)) throw new Error(`${SERVER} is missing: install Debian's mosquitto`);
  const dir = await mkdtemp(join(tmpdir(), 'pitcher-mosquitto-'));
  process.once('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  const port = await freePort();
  const tlsPort = tls ? await freePort() : undefined;
  const certificate = tls ? await makeCertificate(dir) : undefined;
  const write = (name, lines) => writeFile(join(dir, name), `${lines.join('\n')}\n`, { mode: 0o600 });
  await write(
    'passwords',
    [...WRITERS, 'reader'].map((user) => `${user}:${user}-secret`),
  );
  execFileSync('mosquitto_passwd', ['-U', join(dir, 'passwords')]);
  await write('acl', [
    'topic read #',
    'user reader\ntopic read #',
    ...WRITERS.map((user) => `user ${user}\ntopic readwrite #`),
  ]);
  await write('mosquitto.conf', [
    `user ${userInfo().username}`,
    'allow_anonymous true',
    `password_file ${join(dir, 'passwords')}`,
    `acl_file ${join(dir, 'acl')}`,
    'persistence true',
    `persistence_location ${dir}/`,
    'max_queued_messages 1000000',
    'set_tcp_nodelay true',
    ...settings,
    `listener ${port} 127.0.0.1`,
    ...(certificate
      ? [
          `listener ${tlsPort} 127.0.0.1`,
          `certfile ${certificate.certFile}`,
          `keyfile ${certificate.keyFile}`,
        ]
      : []),
  ]);
  let child;
  let ended;

  async function start() {
    // setpriv has the kernel end the server when this process ends, however that happens.
    child = spawn('setpriv', ['--pdeathsig=KILL', SERVER, '-c', join(dir, 'mosquitto.conf')]);
    ended = once(child, 'exit');
    await waitForPort(tlsPort ?? port, child);
  }

  async function end(signal) {
    child.kill(signal);
    await ended;
  }

  await start();
  return {
    port,
    caFile: certificate?.caFile,
    url: (user = 'alice') => `mqtt://${user}:${user}-secret@127.0.0.1:${port}/`,
    tlsUrl: (user = 'alice') => `mqtts://${user}:${user}-secret@127.0.0.1:${tlsPort}/`,
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
    async restart() {
      await end('SIGTERM');
      await start();
    },
  };
}
