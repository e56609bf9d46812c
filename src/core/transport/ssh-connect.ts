import { existsSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import ssh2, { type AnyAuthMethod, type Client, type ServerHostKeyAlgorithm } from 'ssh2';
import { coalesceWrites } from '../async/coalesce.ts';
import type { Login } from '../config/flow-config.ts';
import { describe } from '../errors.ts';
import { KnownHost } from './known-hosts.ts';
import { type SshSettings, sshSettings, type SshTarget } from './ssh-settings.ts';

const LOGIN_MS_MAX = 60_000;
const KEEPALIVE_MS = 15_000;
const JUMPS_MAX = 8;
const HOST_KEY_ALGORITHMS: readonly ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

/** The ways to log in, and a word on each for the message if none works. A password in the login unlocks its key file. */
function waysIn(
  { user: username, keyFiles, agent }: SshSettings,
  { password, details }: Login,
): [AnyAuthMethod[], string[]] {
  const named = details?.get('ssh_keyfile');
  const methods: AnyAuthMethod[] = [];
  const notes: string[] = [];
  let isPassphrase = false;
  for (const file of named !== undefined
    ? [named]
    : password === undefined
      ? keyFiles.filter((each) => existsSync(each))
      : []) {
    try {
      const text = readFileSync(file);
      const open = ssh2.utils.parseKey(text);
      const key =
        open instanceof Error && password !== undefined ? ssh2.utils.parseKey(text, password) : open;
      if (key instanceof Error) throw key;
      isPassphrase = key !== open;
      methods.push({ type: 'publickey', username, key });
      notes.push(file);
    } catch (error) {
      notes.push(`${file} (unusable: ${describe(error)})`);
    }
  }
  if (password !== undefined && !isPassphrase) {
    methods.push(
      { type: 'password', username, password },
      {
        type: 'keyboard-interactive',
        username,
        prompt: (_name, _help, _language, prompts, answer) => answer(prompts.map(() => password)),
      },
    );
    notes.push('the password');
  } else if (agent !== undefined) {
    methods.push({ type: 'agent', username, agent });
    notes.push('the agent');
  }
  return [methods.length > 0 ? methods : [{ type: 'none', username }], notes];
}

function logIn(
  socket: Duplex,
  settings: SshSettings,
  login: Login,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<Client> {
  const { promise, resolve, reject } = Promise.withResolvers<Client>();
  const known = new KnownHost(settings);
  const isKnown = (algorithm: string): number =>
    Number(known.types.includes(algorithm.replace(/^rsa-.*/, 'ssh-rsa')));
  const [authHandler, tried] = waysIn(settings, login);
  const abort = (): void => void socket.destroy();
  let objection: string | undefined;
  const client = new ssh2.Client();
  stop.addEventListener('abort', abort);
  client
    .on('ready', () => resolve(client))
    .on('error', (error) => {
      // The next way in is tried after an agent fails.
      if (error.level === 'agent') return;
      const denied = `the login as ${settings.user} was denied; tried ${tried.join(', ') || 'nothing, as there is no key, agent or password'}`;
      reject(new Error(objection ?? (error.level === 'client-authentication' ? denied : describe(error))));
      abort();
    })
    .on('close', () => {
      stop.removeEventListener('abort', abort);
      reject(new Error('the server closed the connection'));
    })
    .connect({
      sock: socket,
      username: settings.user,
      authHandler,
      hostVerifier: (key: Buffer) => (objection = known.objection(key)) === undefined,
      algorithms: {
        serverHostKey: HOST_KEY_ALGORITHMS.toSorted((one, other) => isKnown(other) - isKnown(one)),
      },
      readyTimeout: Math.min(timeoutMs, LOGIN_MS_MAX),
      keepaliveInterval: KEEPALIVE_MS,
    });
  return promise;
}

/** Logs in as `ssh` would, once the host has proved who it is. `stop` ends the connection at any time. */
export async function connectSsh(
  target: SshTarget & Login,
  timeoutMs: number,
  stop: AbortSignal,
  through?: readonly SshTarget[],
  depth = 0,
): Promise<Client> {
  if (depth > JUMPS_MAX) throw new Error('its ProxyJump lines make a loop');
  stop.throwIfAborted();
  const settings = sshSettings(target);
  const { host, port } = settings;
  const jumps = through?.length ? through : settings.jumps;
  const last = jumps.at(-1);
  const jump = last && (await connectSsh(last, timeoutMs, stop, jumps.slice(0, -1), depth + 1));
  let socket: Duplex | undefined;
  try {
    socket = jump
      ? await promisify(jump.forwardOut.bind(jump))('127.0.0.1', 0, host, port)
      : connect({ host, port, noDelay: true });
    if (!jump) coalesceWrites(socket);
    return (await logIn(socket, settings, target, timeoutMs, stop)).on('close', () => jump?.end());
  } catch (error) {
    socket?.destroy();
    jump?.end();
    throw error;
  }
}
