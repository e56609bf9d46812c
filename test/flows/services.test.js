import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { delimiter, join } from 'node:path';
import { after, describe, test } from 'node:test';
import { filesIn, PITCHER, Site, textOf, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { arrives, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);
const onPosix = { skip: process.platform === 'win32' && 'it needs sh' };

// A supervisor ends by itself once its state folder has gone, as it has after each test.

/** A home with `watch/out` and `subscribe/in`, which receives what the watch sends. */
async function pair(t) {
  const source = await Sender.create(t, pump);
  const inbox = source.site.path('inbox');
  source.configure();
  source.home.config(
    'subscribe/in',
    `broker ${source.link}`,
    `subtopic ${source.user}.#`,
    `directory ${inbox}`,
  );
  const passes = (name) => {
    source.moveIn(name);
    return arrives(join(inbox, name), name);
  };
  return { source, home: source.home, inbox, passes };
}

async function states(home) {
  const { flows } = JSON.parse(await home.ok('status', '--json'));
  return flows.map(({ name, state }) => `${name} ${state}`);
}

function supervisorOf(home) {
  return JSON.parse(textOf(join(home.dir, 'state/background.json'))).supervisorPid;
}

function ends(pid) {
  return until(`process ${pid} to end`, () => {
    try {
      // Where nothing adopts orphans, an ended process lingers as a zombie.
      return !process.kill(pid, 0) || / Z /.test(textOf(`/proc/${pid}/stat`) ?? '');
    } catch {
      return true;
    }
  });
}

describe('the background node', { concurrency: 3 }, () => {
  test('starts and stops flows one by one in one process, keeps their backlog, and ends with the last', async (t) => {
    const { source, home, inbox, passes } = await pair(t);
    assert.equal(await home.ok('start'), 'subscribe/in: started\nwatch/out: started');
    await passes('first');
    const { pid } = await home.status('watch/out');
    assert.equal((await home.status('subscribe/in')).pid, pid);
    assert.equal(await home.ok('start', 'in'), `subscribe/in: already running, in process ${pid}`);

    assert.equal(await home.ok('stop', 'subscribe/*'), 'subscribe/in: stopped');
    assert.deepEqual(await states(home), ['subscribe/in stopped', 'watch/out running']);
    await source.mark();
    await home.ok('restart', 'subscribe/in.conf');
    await arrives(join(inbox, 'mark-0'), 'mark-0');
    assert.equal((await home.status('subscribe/in')).pid, pid);

    const lines = JSON.parse(await home.ok('log', 'subscribe/in', '--json'));
    assert.deepEqual(new Set(lines.map(({ flow }) => flow)), new Set(['subscribe/in']));
    assert.match(lines.map(({ message }) => message).join(), /delivered .*first.*stopping, as asked/);
    const following = home.spawn(['log', '-n', '1', 'watch/out']);
    await until('an earlier line', () => following.stdout.includes('mark-0'));
    await passes('live');
    await until('a new line', () => following.stdout.includes('announced live'));
    assert.doesNotMatch(following.stdout, /first|subscribe/);

    const supervisor = supervisorOf(home);
    assert.equal(await home.ok('stop'), 'subscribe/in: stopped\nwatch/out: stopped');
    await Promise.all([ends(pid), ends(supervisor)]);
    assert.equal(await home.ok('stop'), 'nothing was running');
  });

  test('comes back after it is killed, and by sanity after its supervisor is', async (t) => {
    const { home, passes } = await pair(t);
    await home.ok('start');
    process.kill((await home.status('watch/out')).pid, 'SIGKILL');
    await passes('after a kill');
    assert.match(await home.ok('log', '--no-follow'), /supervisor: restarting the node, since it/);
    assert.equal(await home.ok('sanity'), 'nothing is missing');

    await until('a running watch', async () => (await home.status('watch/out')).state === 'running');
    const { pid } = await home.status('watch/out');
    process.kill(supervisorOf(home), 'SIGKILL');
    await ends(pid);
    assert.equal(await home.ok('sanity'), 'subscribe/in: started\nwatch/out: started');
    await passes('after sanity');
    await home.ok('stop');
  });

  test('names what cannot start, starts the rest, and does not restart into a bad config', async (t) => {
    const { source, home, passes } = await pair(t);
    home.config('subscribe/typo', 'brokr x');
    home.config('subscribe/denied', `broker ${source.link.replace(/:\w+@/, ':wrong@')}`, 'directory denied');
    home.config('post/once', `post_broker ${source.link}`);
    const { code, stdout } = await home.run('start', '--json');
    const results = Object.fromEntries(
      JSON.parse(stdout).map(({ config, ok, result }) => [config, `${ok} ${result}`]),
    );
    assert.equal(code, 1);
    assert.match(results['subscribe/typo'], /^false .*typo\.conf:1/);
    assert.match(results['subscribe/denied'], /^false .*does not accept the login/);
    assert.match(results['post/once'], /^true makes a single pass/);
    assert.match((await home.run('start', 'watch/outt')).stderr, /did you mean "watch\/out"/);
    const other = source.site.home('other');
    other.config('subscribe/x', `broker ${source.link}`);
    const foreign = await home.run('--config-dir', join(other.dir, 'config'), 'start');
    assert.match(foreign.stderr, /the background node runs the configs in/);

    source.configure('nonsense 1');
    assert.match((await home.run('restart', 'watch/out')).stdout, /out\.conf:4/);
    await passes('still');
    await home.ok('stop');
  });

  test('runs a pump, and says why if its port is taken', async (t) => {
    const home = new Site(t).home('home');
    home.config('pump', `listen 127.0.0.1:${pump.port}`);
    const refused = await home.run('start');
    assert.equal(refused.code, 1);
    assert.match(refused.stdout, /pump: the node did not start, since .*cannot listen on/);
    await ends(supervisorOf(home));

    const port = await freePort();
    home.config('pump', `listen 127.0.0.1:${port}`);
    assert.equal(await home.ok('start'), 'pump: started');
    assert.equal((await fetch(`http://127.0.0.1:${port}/`)).status, 200);
    assert.equal(await home.ok('stop', 'pump'), 'pump: stopped');
    await assert.rejects(fetch(`http://127.0.0.1:${port}/`));
  });

  test('lets go of a flow that has come to its end, so that it can start again', async (t) => {
    const { source, home } = await pair(t);
    source.configure('messageCountMax 1');
    for (const name of ['one', 'two']) {
      await home.ok('start', 'watch/out');
      source.moveIn(name);
      await source.hears(name);
      await ends(supervisorOf(home));
    }
  });

  test('a disabled flow stops, and stays out of start and run until it is enabled', async (t) => {
    const { home, passes } = await pair(t);
    await home.ok('start');
    await home.ok('disable', 'subscribe/in');
    assert.deepEqual(await states(home), ['subscribe/in disabled', 'watch/out running']);
    assert.match(await home.ok('list'), /^subscribe\/in +disabled .*\nwatch\/out +enabled /);
    assert.equal((await home.run('start', 'subscribe/in')).code, 1);
    await home.ok('stop');

    const running = await home.start('run');
    assert.equal(running.stdout, 'ready: 1 flow\n');
    assert.match((await home.run('stop', 'watch/out')).stdout, /runs in the foreground/);
    await home.ok('enable', 'subscribe');
    await passes('enabled');
    assert.equal((await running.stop()).code, 0);
    assert.equal((await home.start('run', 'watch/*')).stdout, 'ready: 1 flow\n');
  });
});

describe('queues at a pump', { concurrency: 2 }, () => {
  test('declare keeps files for a flow that has never run, and cleanup drops them', async (t) => {
    const { source, home, inbox, passes } = await pair(t);
    assert.match(await home.ok('declare'), /^subscribe\/in: declared the queue q_\w+\.subscribe\.in\./);
    await home.ok('start', 'watch/out');
    await source.mark();
    await home.ok('start');
    await arrives(join(inbox, 'mark-0'), 'mark-0');
    assert.match((await home.run('cleanup', 'in')).stdout, /is running; stop it first/);

    await home.ok('stop', 'in');
    await source.mark();
    assert.match(await home.ok('cleanup', 'in'), /deleted the queue .*, its state$/);
    const { readers } = (await pump.home.status('pump')).pump;
    assert.deepEqual(
      readers.filter(({ user }) => user === source.user),
      [],
    );
    await home.ok('start');
    await passes('later');
    assert.deepEqual(filesIn(inbox), ['later', 'mark-0']);
    await home.ok('stop');
  });

  test('remove wants the count of several, and a reachable broker for a queue that exists', async (t) => {
    const { home, link, pump: own } = await Sender.create(t);
    home.config('subscribe/ran', `broker ${link}`);
    await home.ok('declare');
    await own.process.stop();
    home.config('subscribe/new', `broker ${link}`);
    home.config('subscribe/bad', 'nonsense');
    assert.match((await home.run('remove', 'subscribe')).stderr, /means 3 configs .*--count 3/);
    const { code, stdout } = await home.run('remove', 'subscribe', '--dangerWillRobinson', '3');
    assert.equal(code, 1);
    assert.match(stdout, /ran: cannot delete its queue \(--offline/);
    assert.deepEqual(await states(home), ['subscribe/ran stopped']);
    await home.ok('remove', 'ran', '--offline');
    assert.deepEqual(await states(home), []);
  });
});

describe('config files', { concurrency: 3 }, () => {
  test('every example can be added, and passes check', async (t) => {
    const home = new Site(t).home('home');
    const examples = JSON.parse(await home.ok('list', 'examples', '--json'));
    assert.ok(examples.length > 4 && examples.every(({ about }) => about !== ''));
    await home.ok('add', ...examples.map(({ name }) => name));
    const logins = examples.flatMap(({ name }) => [
      ...textOf(join(home.dir, 'config', `${name}.conf`)).matchAll(/^# {3}(\w+:\/\/\S+)$/gm),
    ]);
    write(join(home.dir, 'config/credentials.conf'), logins.map(([, login]) => login).join('\n'));
    const verdicts = JSON.parse((await home.run('check', '--json')).stdout);
    assert.deepEqual(
      verdicts,
      examples.map(({ name }) => ({ config: name, ok: true, problems: [], notices: [] })),
    );
  });

  test('add copies a file or makes an empty one, and overwrites nothing; list hides secrets', async (t) => {
    const site = new Site(t);
    const home = site.home('home');
    const file = write(site.path('given/subscribe/a b.conf'), 'broker amqp://me:hush@localhost/\n');
    await home.ok('add', file, 'watch/new');
    assert.equal(textOf(join(home.dir, 'config/watch/new.conf')), '');
    assert.equal(await home.ok('list', 'subscribe/a b'), 'broker amqp://me:***@localhost/');
    write(file, 'other');
    const { code, stdout } = await home.run('add', file, 'nowhere/x', site.path('given/subscribe/absent'));
    assert.equal(code, 1);
    assert.match(stdout, /exists already\n.*component\/name.*\n.*no such file/);
    assert.match(textOf(join(home.dir, 'config/subscribe/a b.conf')), /hush/);
    assert.match(await home.ok('list', 'callbacks'), /^work\.delete /m);
  });

  test('edit runs the editor on any name, and checks the outcome', onPosix, async (t) => {
    const site = new Site(t);
    const home = site.home('home');
    const edit = (name, line) => home.spawn(['edit', name], { env: { VISUAL: `echo '${line}' >>` } }).exited;
    const name = 'subscribe/$(touch ran) "x"';
    assert.equal((await edit(name, 'broker amqp://me@localhost/')).code, 1);
    assert.equal((await edit('credentials', 'amqp://me:hush@localhost/')).stdout, `${name}: ok\n`);
    assert.equal(statSync(join(home.dir, 'config/credentials.conf')).mode & 0o077, 0);
    assert.ok(!existsSync(site.path('ran')));
  });

  test('bash completes commands, flags and configs', onPosix, (t) => {
    const site = new Site(t);
    const home = site.home('home');
    for (const name of ['subscribe/radar', 'subscribe/rain fall', 'watch/out']) home.config(name);
    chmodSync(
      write(site.path('bin/pitcher'), `#!/bin/sh\nexec '${process.execPath}' '${PITCHER}' "$@"\n`),
      0o755,
    );
    const env = { PITCHER_HOME: home.dir, PATH: site.path('bin') + delimiter + process.env.PATH };
    const script = `eval "$(pitcher completion bash)"; COMP_WORDS=(pitcher "$@"); COMP_CWORD=$#
      _pitcher pitcher "\${!#}"; printf '%s\\n' "\${COMPREPLY[@]}"`;
    const offers = (...words) =>
      execFileSync('bash', ['--norc', '-c', script, 'bash', ...words], { env, encoding: 'utf8' }).trim();
    assert.equal(offers('sta'), 'status\nstart');
    assert.equal(offers('user', 'add', 'x', '--role', 'f'), 'feeder');
    assert.equal(offers('log', '--no'), '--no-follow');
    assert.equal(offers('start', 'sub'), 'subscribe/radar\nsubscribe/rain\\ fall');
  });

  test('statehost in default.conf gives this host a state folder of its own', async (t) => {
    const home = new Site(t).home('home');
    home.config('subscribe/in', 'broker amqp://localhost/', 'statehost on');
    assert.match((await home.run('check')).stdout, /in\.conf:2: statehost belongs in default\.conf/);
    rmSync(join(home.dir, 'state'), { recursive: true, force: true });
    home.config('default', 'statehost on');
    await home.ok('check');
    await home.ok('disable', 'in');
    assert.ok(existsSync(join(home.dir, 'state/hosts', hostname(), 'disabled')));
  });
});
