import { spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { makeCertificate } from './certificates.js';
import { freePort, waitForPort } from './ports.js';

const SERVER = '/usr/lib/rabbitmq/bin/rabbitmq-server';
const FULL_RIGHTS = { configure: '.*', write: '.*', read: '.*' };
const RIGHTS = {
  guest: FULL_RIGHTS,
  alice: FULL_RIGHTS,
  bob: FULL_RIGHTS,
  feeder: FULL_RIGHTS,
  // The rights that sr3 gives a subscriber.
  reader: {
    configure: '^q_reader.*',
    write: '^q_reader.*|^xs_reader$',
    read: '^q_reader.*|^x[lrs]_reader.*|^x.*public$',
  },
};

function passwordOf(user) {
  return user === 'guest' ? 'guest' : `${user}-secret`;
}

function definitions(vhosts) {
  const salt = 'salt';
  const users = Object.keys(RIGHTS).map((name) => ({
    name,
    tags: name === 'guest' ? ['administrator'] : [],
    hashing_algorithm: 'rabbit_password_hashing_sha256',
    password_hash: Buffer.concat([
      Buffer.from(salt),
      hash('sha256', salt + passwordOf(name), 'buffer'),
    ]).toString('base64'),
  }));
  return {
    vhosts: vhosts.map((name) => ({ name })),
    users,
    permissions: vhosts.flatMap((vhost) =>
      Object.entries(RIGHTS).map(([user, rights]) => ({ user, vhost, ...rights })),
    ),
    exchanges: [
      { name: 'xpublic', vhost: '/', type: 'topic', durable: true, auto_delete: false, arguments: {} },
    ],
  };
}

async function writeSettings(dir, port, tlsPort, certificate, { settings, vhosts, managementPort, amq1 }) {
  const lines = [
    ...settings,
    `listeners.tcp.1 = 127.0.0.1:${port}`,
    `load_definitions = ${join(dir, 'definitions.json')}`,
  ];
  if (managementPort) lines.push('management.tcp.ip = 127.0.0.1', `management.tcp.port = ${managementPort}`);
  if (certificate) {
    lines.push(
      `listeners.ssl.1 = 127.0.0.1:${tlsPort}`,
      `ssl_options.certfile = ${certificate.certFile}`,
      `ssl_options.keyfile = ${certificate.keyFile}`,
      'ssl_options.verify = verify_none',
    );
  }
  await writeFile(join(dir, 'rabbitmq.conf'), `${lines.join('\n')}\n`);
  await writeFile(join(dir, 'definitions.json'), JSON.stringify(definitions(['/', ...vhosts])));
  const plugins = [managementPort && 'rabbitmq_management', amq1 && 'rabbitmq_amqp1_0'].filter(Boolean);
  await writeFile(join(dir, 'plugins'), `[${plugins.join()}].\n`);
  await writeFile(join(dir, 'env.conf'), '');
}

async function environment(dir, { name, mapperPort, home }) {
  return {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: home ?? dir,
    ERL_EPMD_PORT: String(mapperPort ?? (await freePort())),
    RABBITMQ_NODENAME: `${name}@localhost`,
    RABBITMQ_DIST_PORT: String(await freePort()),
    RABBITMQ_CONFIG_FILE: join(dir, 'rabbitmq.conf'),
    RABBITMQ_CONF_ENV_FILE: join(dir, 'env.conf'),
    RABBITMQ_MNESIA_BASE: join(dir, 'data'),
    RABBITMQ_LOG_BASE: join(dir, 'log'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(dir, 'plugins'),
    RABBITMQ_PID_FILE: join(dir, 'pid'),
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-kernel inet_dist_use_interface {127,0,0,1} -start_epmd false',
    // The start script then becomes the broker instead of forking it, so signals reach the broker itself.
    RUNNING_UNDER_SYSTEMD: 'true',
  };
}

async function launch(command, env, port) {
  // setpriv has the kernel end the server when this process ends, however that happens.
  const child = spawn('setpriv', ['--pdeathsig=KILL', ...command], { env, cwd: env.HOME });
  const ended = once(child, 'exit');
  await waitForPort(port, child);
  return {
    pid: child.pid,
    async end(signal) {
      child.kill(signal);
      await ended;
    },
  };
}

function startMapper(env) {
  return launch(['epmd', '-address', '127.0.0.1'], env, Number(env.ERL_EPMD_PORT));
}

/**
 * Starts a broker of its own on 127.0.0.1, with the `xpublic` exchange and the users in RIGHTS.
 * Its data lasts until this process exits, so `restart` works after `stop` and `kill` alike.
 */
export async function startRabbit({
  tls = false,
  management = false,
  amq1 = false,
  vhosts = [],
  member = { name: 'rabbit', settings: [] },
} = {}) {
  if (!existsSync(SERVER)) throw new Error(`${SERVER} is missing: install Debian's rabbitmq-server`);
  const dir = await mkdtemp(join(tmpdir(), 'pitcher-rabbitmq-'));
  process.once('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  const port = await freePort();
  const tlsPort = tls ? await freePort() : undefined;
  const certificate = tls ? await makeCertificate(dir) : undefined;
  const managementPort = management ? await freePort() : undefined;
  await writeSettings(dir, port, tlsPort, certificate, {
    settings: member.settings,
    vhosts,
    managementPort,
    amq1,
  });
  const env = await environment(dir, member);
  let mapper;
  let broker;

  async function start() {
    mapper = member.mapperPort ? undefined : await startMapper(env);
    try {
      // The TLS listener is the last to open.
      broker = await launch([SERVER], env, tlsPort ?? port);
    } catch (error) {
      await mapper?.end('SIGKILL');
      throw error;
    }
  }

  async function end(signal) {
    await broker.end(signal);
    await mapper?.end('SIGKILL');
  }

  await start();
  return {
    port,
    tlsPort,
    managementUrl: managementPort && `http://127.0.0.1:${managementPort}/`,
    caFile: certificate?.caFile,
    get pid() {
      return broker.pid;
    },
    url: (user = 'guest') => `amqp://${user}:${passwordOf(user)}@127.0.0.1:${port}/`,
    tlsUrl: (user = 'guest') => `amqps://${user}:${passwordOf(user)}@127.0.0.1:${tlsPort}/`,
    stop: () => end('SIGTERM'),
    kill: () => end('SIGKILL'),
    async restart() {
      await end('SIGTERM');
      await start();
    },
  };
}

/** Starts brokers that form one cluster. They share a port mapper, and the cookie in their home folder. */
export async function startCluster(size) {
  const home = await mkdtemp(join(tmpdir(), 'pitcher-cluster-'));
  const mapperPort = await freePort();
  const mapper = await startMapper({ PATH: process.env.PATH, HOME: home, ERL_EPMD_PORT: String(mapperPort) });
  const nodes = [];
  const settings = [
    'cluster_formation.peer_discovery_backend = classic_config',
    'cluster_formation.classic_config.nodes.1 = rabbit0@localhost',
  ];
  for (let index = 0; index < size; index++)
    nodes.push(await startRabbit({ member: { name: `rabbit${index}`, mapperPort, home, settings } }));
  return {
    nodes,
    async kill() {
      await Promise.all([...nodes.map((node) => node.kill()), mapper.end('SIGKILL')]);
      rmSync(home, { recursive: true, force: true });
    },
  };
}
