import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { startDaemon } from './daemon.js';
import { write } from './pitcher.js';
import { freePort } from './ports.js';

/** Makes a key pair, and returns the public half as `type base64`. */
export function makeKey(file, { type = 'ed25519', passphrase = '' } = {}) {
  mkdirSync(join(file, '..'), { recursive: true });
  execFileSync('ssh-keygen', ['-q', '-t', type, '-N', passphrase, '-C', '', '-f', file]);
  return readFileSync(`${file}.pub`, 'utf8').trim();
}

/**
 * OpenSSH on 127.0.0.1, for our own user. `home` is a client's home folder, with a key that gets in and the
 * host's key in known_hosts. `port` takes files, `readOnlyPort` does not, and `plainPort` denies extensions.
 * @param {string} dir An empty folder.
 * @param {string} loginFolder
 */
export async function startSshd(dir, loginFolder) {
  const [port, readOnlyPort, plainPort] = [await freePort(), await freePort(), await freePort()];
  const home = join(dir, 'home');
  const keyFile = join(home, '.ssh', 'id_ed25519');
  const authorizedKeys = write(join(dir, 'authorized_keys'), `${makeKey(keyFile)}\n`);
  const hostKeys = {
    ed25519: makeKey(join(dir, 'host_ed25519')),
    ecdsa: makeKey(join(dir, 'host_ecdsa'), { type: 'ecdsa' }),
  };
  const knownHosts = write(join(home, '.ssh', 'known_hosts'), `[127.0.0.1]:* ${hostKeys.ed25519}\n`);
  const sftp = `ForceCommand internal-sftp -d ${loginFolder}`;
  const config = write(
    join(dir, 'sshd_config'),
    [
      ...[port, readOnlyPort, plainPort].map((each) => `ListenAddress 127.0.0.1:${each}`),
      ...Object.keys(hostKeys).map((type) => `HostKey "${join(dir, `host_${type}`)}"`),
      `AuthorizedKeysFile "${authorizedKeys}"`,
      'PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nMaxStartups 100',
      'Subsystem sftp internal-sftp',
      `Match LocalPort ${readOnlyPort}\n${sftp} -R`,
      `Match LocalPort ${plainPort}\n${sftp} -P posix-rename,fsync,limits,hardlink,fsetstat`,
      `Match all\n${sftp}\n`,
    ].join('\n'),
  );
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  const daemon = await startDaemon('openssh-server', ['/usr/sbin/sshd', '-D', '-e', '-f', config], port);
  const user = userInfo().username;
  const url = (at = port) => `sftp://${user}@127.0.0.1:${at}`;
  return {
    ...daemon,
    port,
    readOnlyPort,
    plainPort,
    user,
    url,
    home,
    keyFile,
    authorizedKeys,
    hostKeys,
    knownHosts,
  };
}
