import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, relative, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.js';

export const PITCHER = join(import.meta.dirname, '../../dist/bin/pitcher.js');

/** Polls until `probe` gives something truthy, and returns that. The limit only bounds a failure. */
export async function until(what, probe, limitMs = Number(process.env.PATIENCE_MS ?? 60_000)) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(25)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
}

export function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

/** The file's text, or undefined if it is not there. */
export function textOf(path) {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT') return undefined;
    throw error;
  }
}

/** Every file and link below a folder, hidden ones too, as sorted paths with `/`. */
export function filesIn(folder) {
  mkdirSync(folder, { recursive: true });
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)).replaceAll(sep, '/'))
    .sort();
}

/** A running `pitcher` command. */
class Running {
  stdout = '';
  stderr = '';

  constructor(args, { wrapper = [], ...options }) {
    const [program, ...rest] = [...wrapper, process.execPath, PITCHER, ...args];
    this.child = spawn(program, rest, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.exited = once(this.child, 'close').then(([code]) => ({
      code,
      stdout: this.stdout,
      stderr: this.stderr,
    }));
  }

  async ready() {
    await until(
      () => `a ready line:\n${this.stderr}`,
      () => {
        if (/^ready/m.test(this.stdout)) return true;
        if (this.child.exitCode !== null) throw new Error(`exited before it was ready:\n${this.stderr}`);
        return false;
      },
    );
    return this;
  }

  logged(pattern) {
    return until(
      () => `${pattern} in the log:\n${this.stderr}`,
      () => pattern.test(this.stderr),
    );
  }

  stop(signal = 'SIGTERM') {
    this.child.kill(signal);
    return this.exited;
  }

  kill() {
    return this.stop('SIGKILL');
  }
}

/** One `PITCHER_HOME`, as on one computer. */
class Home {
  constructor(site, name) {
    this.site = site;
    this.dir = site.path(name);
    mkdirSync(this.dir, { recursive: true });
  }

  /** Writes `config/<name>.conf`. */
  config(name, ...lines) {
    return write(join(this.dir, 'config', `${name}.conf`), `${lines.join('\n')}\n`);
  }

  spawn(args, options = {}) {
    const env = { ...process.env, PITCHER_HOME: this.dir, ...options.env };
    const running = new Running(args, { cwd: this.site.dir, ...options, env });
    this.site.processes.push(running);
    return running;
  }

  start(...args) {
    return this.spawn(args).ready();
  }

  run(...args) {
    return this.spawn(args).exited;
  }

  /** Runs a command that must succeed, and returns its output. */
  async ok(...args) {
    const { code, stdout, stderr } = await this.run(...args);
    if (code !== 0) throw new Error(`pitcher ${args[0]} exited with ${code}:\n${stderr}`);
    return stdout.trim();
  }

  async status(name) {
    const { flows } = JSON.parse(await this.ok('status', '--json'));
    return flows.find((flow) => flow.name.startsWith(name));
  }
}

/** A scratch folder whose processes are killed, and which is removed, when the test ends. */
export class Site {
  processes = [];

  constructor(t) {
    this.dir = realpathSync(mkdtempSync(join(tmpdir(), 'pitcher-test-')));
    t.after(async () => {
      await Promise.all(this.processes.map((each) => each.kill()));
      // Other tests' connections would go silent while a large tree was removed in one go.
      await rm(this.dir, { recursive: true, force: true, maxRetries: 3 });
    });
  }

  path(...parts) {
    return join(this.dir, ...parts);
  }

  folder(...parts) {
    mkdirSync(this.path(...parts), { recursive: true });
    return this.path(...parts);
  }

  home(name) {
    return new Home(this, name);
  }

  /** Starts a pump on a free port. `lines` are added to its pump.conf. */
  async pump(name = 'hub', ...lines) {
    const home = this.home(name);
    const port = await freePort();
    const tree = join(home.dir, 'public');
    home.config('pump', `name ${name}`, `listen 127.0.0.1:${port}`, `directory ${tree}`, ...lines);
    const pump = {
      home,
      port,
      tree,
      url: `http://127.0.0.1:${port}/`,
      link: (user, role, ...flags) => home.ok('user', 'add', user, '--role', role, ...flags),
      restart: async () => (pump.process = await home.start('--server')),
    };
    await pump.restart();
    return pump;
  }
}
