import { existsSync, globSync, readFileSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parse } from 'ssh-config';
import { expandHome } from '../config/lines.ts';

const SYSTEM_FOLDER =
  process.platform === 'win32' ? join(process.env['PROGRAMDATA'] ?? '', 'ssh') : '/etc/ssh';
const WINDOWS_AGENT = String.raw`\\.\pipe\openssh-ssh-agent`;
const INCLUDE_DEPTH_MAX = 16;

export interface SshTarget {
  readonly host: string;
  readonly port?: number | undefined;
  readonly user?: string | undefined;
}

/** How `ssh` would reach a host. */
export interface SshSettings {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly keyFiles: readonly string[];
  readonly agent: string | undefined;
  /** The host's name in known_hosts. */
  readonly knownAs: string;
  /** The first is the user's own. */
  readonly knownHostsFiles: readonly string[];
  readonly acceptsNewHost: boolean;
  /** The hosts to pass through, in order. */
  readonly jumps: readonly SshTarget[];
}

function textWithIncludes(file: string, folder: string, depth = 0): string {
  if (!existsSync(file) || depth > INCLUDE_DEPTH_MAX) return '';
  let section = 'Host *';
  const lines = readFileSync(file, 'utf8')
    .split(/\r?\n/)
    .map((line) => {
      if (/^\s*(?:host|match)[\s=]/i.test(line)) section = line;
      const patterns = /^\s*include[\s=]+(.*)/i.exec(line)?.[1]?.match(/"[^"]*"|\S+/g);
      if (!patterns) return line;
      const files = patterns.flatMap((each) =>
        globSync(resolve(folder, expandHome(each.replaceAll('"', '')))).sort(),
      );
      return files.map((each) => `${textWithIncludes(each, folder, depth + 1)}\n${section}`).join('\n');
    });
  return lines.join('\n');
}

function jumpsOf(text: string | undefined): SshTarget[] {
  if (text === undefined || text === 'none') return [];
  return text.split(',').map((hop) => {
    const { hostname, port, username } = new URL(`ssh://${hop.replace('ssh://', '')}`);
    return {
      host: hostname.replace(/^\[(.*)\]$/, '$1'),
      port: Number(port) || undefined,
      user: username || undefined,
    };
  });
}

/** Reads the user's ssh config and the system's. It runs no command, since an announcement may have named the host. */
export function sshSettings(target: SshTarget): SshSettings {
  const own = join(homedir(), '.ssh');
  const files = [join(own, 'config'), join(SYSTEM_FOLDER, 'ssh_config')];
  const text = files.map((file) => textWithIncludes(file, dirname(file))).join('\nHost *\n');
  const found = parse(text.replace(/^\s*Canonical.*/gim, '')).compute(
    { Host: target.host, User: target.user },
    { ignoreCase: true, matchExec: false },
  );
  const all = (name: string): string[] => [found[name] ?? []].flat();
  const one = (name: string): string | undefined => all(name)[0];
  if ((one('proxycommand') ?? 'none') !== 'none')
    throw new Error('its ssh config has a ProxyCommand, which is not run; use ProxyJump');

  const host = one('hostname')?.replaceAll('%h', target.host) ?? target.host;
  const port = target.port ?? Number(one('port') ?? 22);
  const user = target.user ?? one('user') ?? userInfo().username;
  const tokens: Record<string, () => string> = {
    '%': () => '%',
    d: homedir,
    h: () => host,
    n: () => target.host,
    p: () => String(port),
    r: () => user,
    u: () => userInfo().username,
  };
  const expanded = (path: string): string =>
    expandHome(path).replace(/%(.)/g, (token, letter: string) => tokens[letter]?.() ?? token);
  const paths = (name: string, folder: string, ...usual: string[]): string[] =>
    found[name] === undefined ? usual.map((each) => join(folder, each)) : all(name).map(expanded);

  const usualAgent =
    process.env['SSH_AUTH_SOCK'] || (process.platform === 'win32' ? WINDOWS_AGENT : undefined);
  const agent = one('identityagent') ?? 'SSH_AUTH_SOCK';
  const hasAgent = agent !== 'none' && one('identitiesonly') !== 'yes';
  return {
    host,
    port,
    user,
    keyFiles: paths('identityfile', own, 'id_ed25519', 'id_ecdsa', 'id_rsa'),
    agent: !hasAgent ? undefined : agent === 'SSH_AUTH_SOCK' ? usualAgent : expanded(agent),
    knownAs: (one('hostkeyalias') ?? (port === 22 ? host : `[${host}]:${port}`)).toLowerCase(),
    knownHostsFiles: [
      ...paths('userknownhostsfile', own, 'known_hosts', 'known_hosts2'),
      ...paths('globalknownhostsfile', SYSTEM_FOLDER, 'ssh_known_hosts'),
    ],
    acceptsNewHost: /^(?:accept-new|no|off)$/i.test(one('stricthostkeychecking') ?? ''),
    jumps: jumpsOf(one('proxyjump')),
  };
}
