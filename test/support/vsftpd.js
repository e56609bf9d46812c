import { join } from 'node:path';
import { makeCertificate } from './certificates.js';
import { startDaemon } from './daemon.js';
import { write } from './pitcher.js';
import { freePort } from './ports.js';

export const FTP_PASSWORD = 'p@ss/word';

/**
 * vsftpd on 127.0.0.1, as our own user. The user `ftp` gets in with `FTP_PASSWORD`, and starts in `loginFolder`.
 * With `tls`, which is `explicit` or `implicit`, it takes nothing in the clear.
 */
export async function startVsftpd(t, dir, loginFolder, { tls, writable = true, lines = [] } = {}) {
  const port = await freePort();
  const certificate = tls && (await makeCertificate(dir));
  const on = ['listen', 'run_as_launching_user', 'anonymous_enable', 'secure_email_list_enable'];
  if (writable)
    on.push('write_enable', 'anon_upload_enable', 'anon_mkdir_write_enable', 'anon_other_write_enable');
  if (tls) on.push('ssl_enable', 'allow_anon_ssl', 'force_anon_logins_ssl', 'force_anon_data_ssl');
  if (tls === 'implicit') on.push('implicit_ssl');
  const settings = [
    ...on.map((name) => `${name}=YES`),
    ...['anon_world_readable_only', 'seccomp_sandbox', 'isolate', 'isolate_network'].map(
      (name) => `${name}=NO`,
    ),
    `listen_address=127.0.0.1\nlisten_port=${port}\nanon_root=${loginFolder}\nanon_umask=022\ndelay_failed_login=0\nmax_per_ip=0`,
    `email_password_file=${write(join(dir, 'passwords'), `${FTP_PASSWORD}\n`)}`,
    ...(tls ? [`rsa_cert_file=${certificate.certFile}`, `rsa_private_key_file=${certificate.keyFile}`] : []),
    ...lines,
  ];
  const config = write(join(dir, 'vsftpd.conf'), `${settings.join('\n')}\n`);
  const daemon = await startDaemon('vsftpd', ['/usr/sbin/vsftpd', config], port);
  t.after(() => daemon.stop());
  return { port, url: `ftp://ftp@127.0.0.1:${port}`, caFile: certificate?.caFile };
}
