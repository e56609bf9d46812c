import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeCertificate } from './certificates.js';
import { freePort, waitForPort } from './ports.js';

const NGINX = '/usr/sbin/nginx';

/**
 * Serves `root` on 127.0.0.1. The URLs end with a slash.
 * @param {string} root
 * @param {{ tls?: boolean, accessLog?: string, lines?: string }} [options] `accessLog` is the file to log
 * requests in, and `lines` go in the server block.
 */
export async function startNginx(root, { tls = false, accessLog, lines = '' } = {}) {
  if (!existsSync(NGINX)) throw new Error(`${NGINX} is missing: install Debian's nginx-light`);
  const dir = await mkdtemp(join(tmpdir(), 'pitcher-nginx-'));
  const port = await freePort();
  const tlsPort = tls ? await freePort() : undefined;
  const certificate = tls ? await makeCertificate(dir) : undefined;
  const tlsLines =
    certificate &&
    `listen 127.0.0.1:${tlsPort} ssl;
     ssl_certificate "${certificate.certFile}";
     ssl_certificate_key "${certificate.keyFile}";`;
  // With no master there is one process, which keeps our user and so can read private temporary folders.
  await writeFile(
    join(dir, 'nginx.conf'),
    `daemon off;
     master_process off;
     pid nginx.pid;
     events { worker_connections 1000; }
     http {
       access_log ${accessLog ? `"${accessLog}"` : 'off'};
       ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path temp;`).join(' ')}
       sendfile on;
       tcp_nopush on;
       default_type application/octet-stream;
       server {
         listen 127.0.0.1:${port};
         ${tlsLines ?? ''}
         root "${root}";
         autoindex on;
         ${lines}
       }
     }`,
  );
  // setpriv has the kernel end the server when this process ends, however that happens.
  const child = spawn('setpriv', ['--pdeathsig=KILL', NGINX, '-p', dir, '-c', 'nginx.conf', '-e', 'stderr']);
  const ended = once(child, 'exit').then(() => rmSync(dir, { recursive: true }));
  await waitForPort(port, child);
  return {
    url: `http://127.0.0.1:${port}/`,
    tlsUrl: tls ? `https://127.0.0.1:${tlsPort}/` : undefined,
    caFile: certificate?.caFile,
    async stop() {
      child.kill('SIGKILL');
      await ended;
    },
  };
}
