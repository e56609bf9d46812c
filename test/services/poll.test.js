import { startApache } from '../support/apache.js';
import { startNginx } from '../support/nginx.js';
import { pollConformance } from '../support/poll-conformance.js';
import { startSshd } from '../support/sshd.js';
import { withEnvironment } from '../support/transports.js';
import { FTP_PASSWORD, startVsftpd } from '../support/vsftpd.js';

pollConformance('SFTP', async (t, site) => {
  const folder = site.folder('login/data');
  const sshd = await startSshd(site.path('ssh'), site.path('login'));
  t.after(() => sshd.stop());
  return {
    folder,
    lines: [`pollUrl ${sshd.url()}/`, 'path data'],
    env: { HOME: sshd.home, SSH_AUTH_SOCK: '' },
  };
});

pollConformance('FTP', async (t, site) => {
  const folder = site.folder('login/data');
  const { url } = await startVsftpd(t, site.path('ftp'), site.path('login'));
  return {
    folder,
    lines: [`destination ${url}`, 'path data/'],
    credentials: [url.replace('@', `:${FTP_PASSWORD}@`)],
  };
});

for (const format of ['html', 'json']) {
  pollConformance(`nginx's ${format} pages`, async (t, site) => {
    const folder = site.folder('web/top/data');
    const nginx = await startNginx(site.path('web'), { lines: `autoindex_format ${format};` });
    t.after(() => nginx.stop());
    return { folder, lines: [`pollUrl ${nginx.url}top`, 'path /data'] };
  });
}

for (const indexOptions of ['FancyIndexing HTMLTable', '-FancyIndexing']) {
  pollConformance(`Apache with ${indexOptions}, in another time zone`, async (t, site) => {
    const folder = site.folder('web/data');
    withEnvironment(t, { TZ: 'America/Vancouver' });
    const { url } = await startApache(t, site.dir, site.path('web'), indexOptions);
    return {
      folder,
      lines: [`pollUrl ${url.replace('//', '//reader:secret@')}`, 'path data', 'fileAgeMax 1h'],
    };
  });
}
