import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { freePort } from '../support/ports.js';
import { arrives, Sender, sharedPump } from '../support/source.js';

const pump = await sharedPump(after);

describe('the command line', { concurrency: 3 }, () => {
  for (const signal of ['SIGINT', 'SIGTERM']) {
    test(`each running command prints one ready line, and stops cleanly on ${signal}`, async (t) => {
      const { home, link, outbox, site, pump: own } = await Sender.create(t);
      const commands = await Promise.all([
        home.start('watch', outbox, '--via', link),
        home.start('subscribe', site.path('inbox'), '--via', link),
      ]);
      for (const command of [...commands, own.process]) {
        const { code, stdout, stderr } = await command.stop(signal);
        assert.equal(code, 0);
        assert.match(stdout, /^ready: .*\n$/);
        assert.doesNotMatch(stderr, /error|warning/i);
      }
    });
  }

  test('a flow whose pump is away is not ready, and still stops cleanly', async (t) => {
    const site = new Site(t);
    const link = `pitcher://u:s@127.0.0.1:${await freePort()}/`;
    const subscriber = site.home('home').spawn(['subscribe', 'inbox', '--via', link]);
    await subscriber.logged(/offline/);
    const { code, stdout } = await subscriber.stop();
    assert.deepEqual([code, stdout], [0, '']);
  });

  test('a failure exits non-zero with its cause, no stack and no secret', async (t) => {
    const source = await Sender.create(t, pump);
    const { home, link } = source;
    await source.watch();
    home.config('subscribe/typo', `broker ${link}`, 'directroy /x');
    home.config('post/out', `post_broker ${link}`);
    const rival = source.site.home('rival');
    rival.config('pump', `listen 127.0.0.1:${pump.port}`);
    const failures = [
      [home, ['frobnicate'], /unknown command/],
      [home, [link], /unknown command/],
      [home, ['watch', 'absent', '--via', link], /cannot watch .*absent: there is no such folder/],
      [home, ['watch', '.', '--via', link.replace('pitcher:', 'http:')], /--via/],
      [home, ['foreground', 'subscribe/typo'], /typo\.conf:2.*"directory"/],
      [home, ['foreground', 'watch/outt'], /did you mean "watch\/out"/],
      [home, ['foreground', 'watch/out'], /already running/],
      [home, ['post', '-c', 'out'], /nothing to post/],
      [pump.home, ['user', 'add', source.user, '--role', 'source'], /exists/],
      [pump.home, ['user', 'remove', 'nobody'], /no user nobody/],
      [rival, ['--server'], /cannot listen on .*has that port/],
    ];
    for (const [where, args, cause] of failures) {
      const { code, stdout, stderr } = await where.run(...args);
      assert.deepEqual([code, stdout], [1, ''], stderr);
      assert.match(stderr.trimEnd().split('\n').at(-1), cause);
      assert.doesNotMatch(stderr, new RegExp(`^\\s+at |${new URL(link).password}`, 'm'));
    }
  });

  test('check, show and status print text or JSON alone, and no secret', async (t) => {
    const source = await Sender.create(t, pump);
    const { home, link } = source;
    source.configure('logStdout on');
    const watch = home.spawn(['--json', '--debug', 'foreground', 'watch/out']);
    await until('a ready line', () => watch.stdout.endsWith('\n'));
    await source.mark();
    home.config('subscribe/bad', `broker ${link} extra`, `brokr ${link}`);
    const printed = [];
    const run = async (...args) => {
      const [text, json] = await Promise.all([home.run(...args), home.run(...args, '--json')]);
      printed.push(text.stdout, text.stderr, json.stdout, json.stderr);
      assert.equal(text.code, json.code);
      return { code: text.code, text: text.stdout, json: JSON.parse(json.stdout) };
    };

    const checked = await run('check');
    assert.equal(checked.code, 1);
    assert.deepEqual(
      checked.json.map(({ config, ok }) => `${config} ${ok}`),
      ['subscribe/bad false', 'watch/out true'],
    );
    assert.match(checked.text, /bad\.conf:2/);
    assert.equal((await run('check', 'watch/out')).code, 0);
    const shown = await run('show', 'watch/out');
    assert.deepEqual(shown.json.options.path, [source.outbox]);
    assert.match(shown.text, /^recursive +true$/m);
    assert.match((await run('show', 'subscribe/bad')).json.error, /bad\.conf/);
    const status = await run('status');
    assert.deepEqual(
      status.json.flows.map(({ state }) => state),
      ['stopped', 'running'],
    );
    assert.match(status.text, /^watch\/out +running +[\d.]+ +\S+ B +\S+ m?s +0 +1 /m);

    await watch.kill();
    assert.deepEqual(JSON.parse(watch.stdout), { ready: 'watch/out' });
    assert.equal((await home.status('watch/out')).state, 'stopped');
    printed.push(watch.stderr, textOf(join(home.dir, 'state/log/watch_out.log')));
    assert.ok(!printed.join().includes(new URL(link).password));
  });

  test('a rotated link ends the old one, and a subscriber resumes its queue with the new', async (t) => {
    const source = await Sender.create(t, pump);
    const old = await pump.link('rotating', 'subscriber');
    const inbox = source.site.path('inbox');
    await (await source.home.start('subscribe', inbox, '--via', old)).stop();
    await source.watch();
    await source.mark();
    const link = await pump.home.ok('user', 'rotate', 'rotating');
    assert.equal((await source.home.run('subscribe', inbox, '--via', old)).code, 1);
    await source.home.start('subscribe', inbox, '--via', link);
    await arrives(join(inbox, source.user, 'mark-0'), 'mark-0');
  });

  test('--server runs many flows in one process, past a bad config', async (t) => {
    const source = await Sender.create(t, pump);
    const { home, link, site } = source;
    const names = Array.from({ length: 12 }, (_, index) => `s${index}`);
    for (const name of names)
      home.config(
        `subscribe/${name}`,
        `broker ${link}`,
        `subtopic ${source.user}.#`,
        `directory ${site.path(name)}`,
      );
    home.config('subscribe/bad', 'nonsense 1');
    source.configure();
    const server = await home.start('--server');
    assert.equal(server.stdout, 'ready: 13 flows; subscribe/bad failed\n');
    source.write('file');
    for (const name of names) await arrives(site.path(name, 'file'), 'file');
    const { flows } = JSON.parse(await home.ok('status', '--json'));
    assert.deepEqual(new Set(flows.map(({ pid }) => pid)), new Set([server.child.pid]));
    assert.match(flows.find(({ state }) => state === 'failed').reason, /bad\.conf:1/);
    assert.doesNotMatch((await server.stop()).stderr, /Warning/);
  });

  test('--server fails if no flow can run', async (t) => {
    const home = new Site(t).home('home');
    home.config('subscribe/bad', 'nonsense 1');
    const { code, stderr } = await home.run('--server');
    assert.equal(code, 1);
    assert.match(stderr, /no flow in .* can run/);
  });

  test('--server with no config is a pump on the default port', async (t) => {
    const server = new Site(t).home('home').spawn(['--server']);
    // Another program may have that port, and the attempt is proof enough.
    await until('a pump', () =>
      /(ready: pump .*|cannot listen on )127\.0\.0\.1:8480/.test(server.stdout + server.stderr),
    );
  });

  test('logs are JSON on request, and rotate by size', async (t) => {
    const source = await Sender.create(t, pump);
    const folder = join(source.home.dir, 'state/log');
    for (const name of ['watch_out.log', 'watch_out1.log']) write(join(folder, name), name);
    fs.truncateSync(join(folder, 'watch_out.log'), 21 << 20);
    const watch = await source.watch('logJson on', 'logRotateCount 1');
    source.write('line\nbreak');
    await watch.logged(/announced/);
    const { stderr } = await watch.stop();
    const entries = stderr
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.ok(
      entries.some(
        ({ level, flow, message }) =>
          `${level} ${flow} ${message}` === 'info watch/out announced line\nbreak',
      ),
    );
    assert.deepEqual(filesIn(folder), ['watch_out.log', 'watch_out1.log']);
    assert.equal(fs.statSync(join(folder, 'watch_out1.log')).size, 21 << 20);
    assert.equal(textOf(join(folder, 'watch_out.log')), stderr);
  });
});
