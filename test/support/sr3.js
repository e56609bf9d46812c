import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

// Debian's own Python is the one that sees the python3-* packages.
const PYTHON = '/usr/bin/python3';
const LOGIN = /\b((?:amqp|mqtt)s?:\/\/[^\s:@/]+):[^\s@]+(@\S+)/g;

/** Writes the config, moving broker passwords to credentials.conf, where sr3 wants them. */
function writeConfig(home, name, text) {
  const root = join(home, 'config', 'sr3');
  const file = join(root, `${name}.conf`);
  mkdirSync(dirname(file), { recursive: true });
  mkdirSync(join(home, 'cache', 'sr3', 'log'), { recursive: true });
  mkdirSync(join(home, 'cache', 'sr3', name), { recursive: true });
  appendFileSync(join(root, 'credentials.conf'), (text.match(LOGIN) ?? []).map((url) => `${url}\n`).join(''));
  writeFileSync(file, `${text.replaceAll(LOGIN, '$1$2')}\n`);
}

/**
 * The command and environment that run one of sr3's scripts with folders of its own under `home`.
 * @returns {{ command: string[], env: Record<string, string | undefined> }}
 */
function invocation(checkout, home, script, args) {
  const path = join(checkout, 'sarracenia', script);
  if (!existsSync(path))
    throw new Error(`${checkout} is not an sr3 checkout: it has no sarracenia/${script}`);
  if (!existsSync(PYTHON)) throw new Error(`${PYTHON} is missing: install Debian's python3`);
  const env = {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    USER: 'tester',
    HOME: home,
    PYTHONPATH: [checkout, process.env.PYTHONPATH].filter(Boolean).join(':'),
    XDG_CONFIG_HOME: join(home, 'config'),
    XDG_CACHE_HOME: join(home, 'cache'),
  };
  return { command: [PYTHON, path, ...args], env };
}

function launch({ command, env }) {
  // setpriv has the kernel end sr3 when this process ends, however that happens.
  const child = spawn('setpriv', ['--pdeathsig=KILL', ...command], {
    env,
    cwd: env.HOME,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let output = '';
  child.stderr.on('data', (chunk) => (output = (output + chunk).slice(-8000)));
  return { child, ended: once(child, 'close'), output: () => output };
}

/**
 * Runs one flow, such as `subscribe/name`, as one process. sr3 gives no sign of being ready, so wait for its
 * queue or its first effect.
 * @param {string} checkout
 * @param {string} home
 * @param {string} name
 * @param {string} configText
 */
export function startSr3(checkout, home, name, configText) {
  writeConfig(home, name, configText);
  const { child, ended, output } = launch(
    invocation(checkout, home, 'instance.py', ['--no', '1', 'start', name]),
  );
  const logFile = join(home, 'cache', 'sr3', 'log', `${name.replace('/', '_')}_01.log`);
  return {
    child,
    log: () => output() + (existsSync(logFile) ? readFileSync(logFile, 'utf8') : ''),
    async stop() {
      // On SIGTERM sr3 first finishes its sleep, and tests need nothing from its shutdown.
      child.kill('SIGKILL');
      await ended;
    },
  };
}

/**
 * Announces files and folders once, with a config named like `post/name`.
 * @param {string} checkout
 * @param {string} home
 * @param {string} name
 * @param {string} configText
 * @param {string[]} paths
 */
export async function postWithSr3(checkout, home, name, configText, paths) {
  writeConfig(home, name, configText);
  const args = ['--config', name.replace('post/', ''), '--path', ...paths];
  const { ended, output } = launch(invocation(checkout, home, 'sr_post.py', args));
  const [code] = await ended;
  if (code !== 0) throw new Error(`sr3's post failed:\n${output()}`);
  return output();
}
