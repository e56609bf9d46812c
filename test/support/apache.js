import { hash } from 'node:crypto';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { startDaemon } from './daemon.js';
import { write } from './pitcher.js';
import { freePort } from './ports.js';

const MODULES = [
  'mpm_event',
  'authz_core',
  'authz_user',
  'authn_core',
  'authn_file',
  'auth_basic',
  'autoindex',
  'dir',
];

/** Apache on 127.0.0.1, with index pages. Only `reader:secret` gets in. `root` is directly below `dir`. */
export async function startApache(t, dir, root, indexOptions) {
  const port = await freePort();
  // It will not keep root's rights.
  chmodSync(dir, 0o755);
  const config = [
    ...MODULES.map((name) => `LoadModule ${name}_module /usr/lib/apache2/modules/mod_${name}.so`),
    `ServerRoot "${dir}"\nServerName 127.0.0.1\nListen 127.0.0.1:${port}\nPidFile apache.pid\nErrorLog apache.log`,
    `User nobody\nGroup nogroup\nDocumentRoot "${root}"\nIndexOptions ${indexOptions}`,
    `<Location />\nOptions +Indexes\nAuthType Basic\nAuthName test\nRequire valid-user`,
    `AuthUserFile "${write(join(dir, 'apache-users'), `reader:{SHA}${hash('sha1', 'secret', 'base64')}\n`)}"\n</Location>\n`,
  ];
  const file = write(join(dir, 'apache.conf'), config.join('\n'));
  const daemon = await startDaemon('apache2-bin', ['/usr/sbin/apache2', '-DFOREGROUND', '-f', file], port);
  t.after(() => daemon.stop());
  return { url: `http://127.0.0.1:${port}/` };
}
