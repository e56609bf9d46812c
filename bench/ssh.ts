import { join } from 'node:path';
import { startDistantLink } from '../test/support/distant-link.js';
import { write } from '../test/support/pitcher.js';
import { startSshd } from '../test/support/sshd.js';
import type { Rig } from './rig.ts';

export interface Ssh extends AsyncDisposable {
  /** An ssh config in which `near` is the server on loopback, and `far` the same one 50 ms away. */
  readonly configFile: string;
  url(host: 'near' | 'far'): string;
  /** A new home folder for either side, with that config and a line for each host in sr3's credentials. */
  home(): string;
}

/** OpenSSH for the rows that use SFTP. While it runs, Pitcher is started with its client's home folder. */
export async function startSsh(rig: Rig): Promise<Ssh> {
  const sshd = await startSshd(rig.folder(), rig.webRoot);
  const link = await startDistantLink(sshd.port);
  const url = (host: string): string => `sftp://${sshd.user}@${host}/`;
  const config = Object.entries({ near: sshd.port, far: link.port })
    .map(
      ([host, port]) =>
        `Host ${host}\nHostName 127.0.0.1\nPort ${port}\nUser ${sshd.user}\nIdentityFile ${sshd.keyFile}\nUserKnownHostsFile ${sshd.knownHosts}\n`,
    )
    .join('');
  const usualHome = process.env['HOME'];
  process.env['HOME'] = sshd.home;
  return {
    configFile: write(join(sshd.home, '.ssh/config'), config),
    url,
    home() {
      const home = rig.folder();
      write(join(home, '.ssh/config'), config);
      write(join(home, 'config/sr3/credentials.conf'), `${url('near')}\n${url('far')}\n`);
      return home;
    },
    async [Symbol.asyncDispose]() {
      process.env['HOME'] = usualHome;
      await Promise.all([link[Symbol.asyncDispose](), sshd.stop()]);
    },
  };
}
