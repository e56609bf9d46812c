import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { until } from './pitcher.js';
import { freePort, waitForPort } from './ports.js';

const PROGRAMS = ['/usr/sbin/munged', '/usr/sbin/slurmctld', '/usr/sbin/slurmd', '/usr/bin/sbatch'];

/** A one-node Slurm on 127.0.0.1, with the partitions `main` and `short`. Commands reach it through `env`. */
export async function startSlurm() {
  const missing = PROGRAMS.find((program) => !existsSync(program));
  if (missing)
    throw new Error(`${missing} is missing: install Debian's slurmctld, slurmd, slurm-client and munge`);
  const dir = mkdtempSync(join(tmpdir(), 'pitcher-slurm-'));
  // munged refuses a socket that others cannot reach.
  chmodSync(dir, 0o755);
  for (const name of ['state', 'spool']) mkdirSync(join(dir, name));
  writeFileSync(join(dir, 'munge.key'), randomBytes(128), { mode: 0o600 });
  const [port, nodePort] = [await freePort(), await freePort()];
  const [host] = hostname().split('.');
  const { username } = userInfo();

  /** The environment of a client that looks for the controller on this port. */
  function envFor(controllerPort = port, messageTimeout = 10) {
    const file = join(dir, `slurm-${controllerPort}-${messageTimeout}.conf`);
    writeFileSync(
      file,
      `ClusterName=test
       SlurmctldHost=${host}(127.0.0.1)
       SlurmctldPort=${controllerPort}
       SlurmdPort=${nodePort}
       CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
       MessageTimeout=${messageTimeout}
       SlurmUser=${username}
       SlurmdUser=${username}
       AuthType=auth/munge
       AuthInfo=socket=${dir}/munge.sock
       StateSaveLocation=${dir}/state
       SlurmdSpoolDir=${dir}/spool
       SlurmctldPidFile=${dir}/slurmctld.pid
       SlurmdPidFile=${dir}/slurmd.pid
       ProctrackType=proctrack/linuxproc
       TaskPlugin=task/none
       JobAcctGatherType=jobacct_gather/none
       MpiDefault=none
       MailProg=/bin/true
       SelectType=select/cons_tres
       SelectTypeParameters=CR_CPU
       SchedulerParameters=batch_sched_delay=0,sched_interval=1
       SlurmdParameters=config_overrides
       ReturnToService=2
       NodeName=${host} NodeAddr=127.0.0.1 CPUs=16 State=UNKNOWN
       PartitionName=main Nodes=ALL Default=YES State=UP
       PartitionName=short Nodes=ALL State=UP\n`.replaceAll(/^ +/gm, ''),
    );
    return { ...process.env, SLURM_CONF: file };
  }

  const env = envFor();
  const children = [];
  function launch(...words) {
    // setpriv has the kernel end the server when this process ends, however that happens.
    const child = spawn('setpriv', ['--pdeathsig=KILL', ...words], { env, cwd: dir });
    children.push({ child, ended: once(child, 'exit') });
    return children.at(-1);
  }
  const run = (program, ...args) => execFileSync(program, args, { env, encoding: 'utf8' }).trim();

  const files = ['key-file', 'socket', 'pid-file', 'seed-file'];
  const paths = ['munge.key', 'munge.sock', 'munge.pid', 'munge.seed'].map((name) => join(dir, name));
  const munge = launch(PROGRAMS[0], '-F', '-f', ...files.map((flag, index) => `--${flag}=${paths[index]}`));
  munge.child.stderr.resume();
  await until("munge's socket", () => existsSync(paths[1]));
  let controller = launch(PROGRAMS[1], '-D', '-c');
  await waitForPort(port, controller.child);
  await waitForPort(nodePort, launch(PROGRAMS[2], '-D').child);
  await until('an idle node', () => /idle/.test(spawnSync('sinfo', ['-h', '-o', '%T'], { env }).stdout));

  return {
    env,
    envFor,
    run,
    /** Every job that Slurm remembers. */
    jobs: () =>
      [...run('squeue', '-h', '-t', 'all', '-o', '%i %T %j').matchAll(/^(\S+) (\S+) (\S+)$/gm)].map(
        ([, id, state, name]) => ({ id, state, name }),
      ),
    /** Stops the controller, and returns the function that starts it again with its saved state. */
    async interrupt() {
      controller.child.kill('SIGTERM');
      await controller.ended;
      return () => waitForPort(port, (controller = launch(PROGRAMS[1], '-D')).child);
    },
    async stop() {
      spawnSync('scancel', ['--me'], { env });
      for (const { child, ended } of children.toReversed()) {
        child.kill('SIGKILL');
        await ended;
      }
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
