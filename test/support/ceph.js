import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startDaemon } from './daemon.js';
import { until, write } from './pitcher.js';
import { freePort } from './ports.js';

export const S3_WRITER = { accessKeyId: 'WRITER', secretAccessKey: 'se/cr+et' };

/** Ceph's S3 gateway on 127.0.0.1, over one monitor and one store in memory. */
export async function startCeph(t, dir) {
  const [monitorPort, port] = [await freePort(), await freePort()];
  const config = write(
    join(dir, 'ceph.conf'),
    `[global]
     fsid = ${randomUUID()}
     mon host = v2:127.0.0.1:${monitorPort}
     ms bind msgr1 = false
     auth cluster required = none
     auth service required = none
     auth client required = none
     keyring = /dev/null
     run dir = ${dir}
     crash dir = ${dir}
     admin socket = ""
     log to file = false
     ms mon client mode = crc
     mon cluster log to file = false
     mon data = ${dir}/mon
     mon data avail crit = 0
     paxos propose interval = 0.01
     paxos min wait = 0.01
     osd data = ${dir}/osd
     osd objectstore = memstore
     memstore device bytes = 4000000000
     osd crush chooseleaf type = 0
     osd pool default size = 1
     osd pool default pg num = 1
     osd pool default pgp num = 1
     osd pool default pg autoscale mode = off
     rgw data = ${dir}
     rgw frontends = beast endpoint=127.0.0.1:${port} tcp_nodelay=1
     rgw thread pool size = 32
     rgw rados pool pg num min = 1
     rgw override bucket index max shards = 1
     [mon]
     public addrv = [v2:127.0.0.1:${monitorPort}]
     [osd]
     public addr = 127.0.0.1
     cluster addr = 127.0.0.1
     `.replace(/^ +/gm, ''),
  );
  const run = (program, ...args) =>
    promisify(execFile)(program, ['-c', config, ...args], { timeout: 120_000 });
  const start = async (name, args, at) => {
    const daemon = await startDaemon(name, [`/usr/bin/${name}`, '-c', config, '-f', ...args], at);
    t.after(() => daemon.stop());
  };
  mkdirSync(join(dir, 'osd'));
  await run('ceph-mon', '--mkfs', '-i', 'a');
  await start('ceph-mon', ['-i', 'a'], monitorPort);
  const disk = randomUUID();
  await run('ceph', 'osd', 'new', disk);
  await run('ceph-osd', '--mkfs', '-i', '0', '--osd-uuid', disk);
  await start('ceph-osd', ['-i', '0']);
  const { accessKeyId, secretAccessKey } = S3_WRITER;
  await run(
    'radosgw-admin',
    'user',
    'create',
    '--uid=writer',
    '--display-name=writer',
    `--access-key=${accessKeyId}`,
    `--secret=${secretAccessKey}`,
  );
  await start('radosgw', [], port);
  const endpoint = `http://127.0.0.1:${port}`;
  await until('the gateway', async () => (await fetch(endpoint)).ok);
  return { endpoint };
}
