import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { promisify } from 'node:util';
import { DataServer } from '../support/data-server.js';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';
import { arrives, Sender, sharedPump } from '../support/source.js';

const EXAMPLES = join(import.meta.dirname, '../../examples');
const pump = await sharedPump(after);

function withPlugin(t, hooks, preamble = '') {
  return Receiving.start(t, ['callback mine.mjs'], {
    prepare: (flow) =>
      write(
        flow.path('config/plugins/mine.mjs'),
        `${preamble}\nexport default ({ log, refusal }) => ({ ${hooks} });`,
      ),
  });
}

describe('plug-ins', { concurrency: 3 }, () => {
  test('the example skips empty files and lists each new version once', async (t) => {
    const flow = await Receiving.start(t, (it) => [
      `callback "${EXAMPLES}/plug-in/manifest.js" "${it.path('my list')}"`,
    ]);
    for (const text of ['one', 'one', 'other'])
      await flow.send(flow.web.offer('a', text), flow.web.offer('empty', ''));
    const lines = textOf(flow.path('my list'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      lines.map(({ path, size }) => [path, size]),
      [3, 5].map((size) => [join(flow.inbox, 'a'), size]),
    );
    assert.deepEqual(flow.files, ['a']);
  });

  test('hooks rename a file within its directory, and change or withhold its announcement', async (t) => {
    const flow = await withPlugin(
      t,
      `accept: async (file) => ({ ...file, rename: file.extra.as }),
       announce: (file) => file.relPath !== 'quiet' && { ...file, extra: { checked: true } }`,
    );
    await flow.send(
      ...['new/name', 'quiet', '../out'].map((as, index) => flow.web.offer(`f${index}`, 'x', { as })),
    );
    assert.deepEqual([flow.files, flow.givenUp.length], [['new/name', 'quiet'], 1]);
    assert.deepEqual(
      flow.onward.map(({ relPath, checked }) => [relPath, checked]),
      [['new/name', true]],
    );
  });

  test('a hook that throws fails that file alone: for now, or for good with a refusal', async (t) => {
    const flow = await withPlugin(
      t,
      `accept: (file) => (file.relPath === 'wrong' ? { ...file, size: 'large' } : undefined),
       received({ relPath }) {
         if (relPath === 'never') throw refusal('not this one');
         if (relPath === 'later' && tries++ === 0) throw new Error('not yet');
         log.info('hooked ' + relPath);
       }`,
      'let tries = 0;',
    );
    await flow.send(...['later', 'never', 'wrong', 'fine'].map((name) => flow.web.offer(name, 'x')));
    await flow.settled();
    assert.deepEqual(flow.announced.sort(), ['fine', 'later']);
    assert.match(flow.log.join(), /will retry later: mine\.mjs: not yet.*hooked later/);
    assert.match(flow.givenUp.sort().join(), /^mine\.mjs: not this one,mine\.mjs: .*size/);
    assert.equal(flow.web.hits('later'), 1);
  });

  test('one that cannot start fails its flow alone, and an edit takes effect in a running node', async (t) => {
    const source = await Sender.create(t, pump);
    const { home } = source;
    const plugin = (hooks) =>
      write(join(home.dir, 'config/watch/only.ts'), `export default (): object => ({ ${hooks} });`);
    plugin('acept() {}');
    source.configure('callback ./only.ts');
    home.config('subscribe/in', `broker ${source.link}`, 'subtopic none', 'directory in');
    await home.start('--server');
    assert.match((await home.status('watch/out')).reason, /cannot start only\.ts: .*did you mean "accept"/);
    plugin("accept: (_: unknown, path: string) => !path.endsWith('.no')");
    await until('the watch to run', async () => {
      const { state, firstAttempt } = await home.status('watch/out');
      return state === 'running' && !firstAttempt;
    });
    for (const name of ['a.no', 'a.yes']) source.write(name);
    assert.deepEqual(await source.settled(), ['a.yes']);
  });

  test('hooks see a file that travels in segments once, and whole', async (t) => {
    const source = await Sender.create(t);
    const { home, link, site } = source;
    const plugin = (name, hooks) =>
      write(join(home.dir, 'config/plugins', name), `export default ({ log }) => ({ ${hooks} });`);
    plugin(
      'label.js',
      'announce: (file) => ({ ...file, extra: { ...file.extra, as: `new-${file.relPath}` } })',
    );
    plugin(
      'take.js',
      `accept: (file) => !file.relPath.endsWith('unwanted') && { ...file, rename: file.extra.as },
       received: ({ size }, path) => log.info('hooked ' + size + ' ' + path)`,
    );
    home.config('subscribe/in', `broker ${link}`, `directory ${site.path('in')}`, 'callback take.js');
    home.config('post/out', `post_broker ${link}`, 'segmentSize 1MiB', 'callback label.js');
    const subscriber = await home.start('foreground', 'subscribe/in');
    const text = 'large'.repeat(2 ** 20);
    await home.ok(
      'post',
      '-c',
      'out',
      '--wait',
      source.write('wanted', text),
      source.write('unwanted', text),
    );
    const { stderr } = await subscriber.stop();
    assert.deepEqual(stderr.match(/hooked.*/g), [`hooked ${text.length} ${site.path('in/new-wanted')}`]);
    assert.deepEqual(filesIn(site.path('in')), ['new-wanted']);
    assert.ok(textOf(site.path('in/new-wanted')) === text);
  });

  test('a flow fetches what scheduled and a gather hook name, at each turn', async (t) => {
    const site = new Site(t);
    const [home, web] = [site.home('home'), await DataServer.start(t)];
    for (const name of ['feed.xml', 'found']) web.files.set(name, 'first');
    write(
      join(home.dir, 'config/flow/find.js'),
      `export default () => ({ async *gather() { yield { relPath: 'found' }; throw new Error('then it broke'); } });`,
    );
    const lines = ['callback find.js', 'callback scheduled', 'path /feed.xml', 'scheduled_interval 0.2'];
    home.config(
      'flow/feed',
      ...lines,
      `post_baseUrl ${web.url}`,
      'download on',
      `directory ${site.path('in')}`,
    );
    const running = await home.start('foreground', 'flow/feed');
    await arrives(site.path('in/feed.xml'), 'first');
    web.files.set('feed.xml', 'second');
    await arrives(site.path('in/feed.xml'), 'second');
    const { code, stderr } = await running.stop();
    assert.deepEqual([code, filesIn(site.path('in'))], [0, ['feed.xml', 'found']]);
    assert.match(stderr, /gathering: find\.js: then it broke/);
  });

  test("the library's example sends a file, receives it, and ends by itself", async (t) => {
    const source = await Sender.create(t);
    const inbox = source.site.path('inbox');
    const args = [join(EXAMPLES, 'library/round-trip.js'), source.link, source.write('file'), inbox];
    const env = { ...process.env, PITCHER_HOME: source.home.dir };
    const { stdout } = await promisify(execFile)(process.execPath, args, { env, timeout: 60_000 });
    assert.equal(stdout.trim(), join(inbox, 'file'));
    assert.equal(textOf(join(inbox, 'file')), 'file');
  });
});
