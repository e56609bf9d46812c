import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { describing, nextTime, timeAgo } from '../support/data-server.js';
import { filesIn, Site, textOf, until, write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';
import { Sender } from '../support/source.js';

const onPosix = { skip: process.platform === 'win32' && 'it needs sh and mkfifo' };

/** Writes a file in the flow's `upstream` folder, and announces it at a URL that serves nothing. */
function local(flow, relPath, text = relPath) {
  write(flow.path('upstream', relPath), text);
  return flow.web.message(relPath, describing(text));
}

const fromUpstream =
  (...lines) =>
  (flow) => [`baseDir ${flow.path('upstream')}`, 'callback accept.tolocalfile', ...lines];

function load(t, name, ...lines) {
  const home = new Site(t).home('home');
  home.config(name, ...lines);
  return loadFlowConfig(name, { configDir: `${home.dir}/config` });
}

describe("sr3's callbacks", { concurrency: 3 }, () => {
  test('accept.pathreplace moves files and links, the directory too, but never out of it', async (t) => {
    const pairs = ['inbox,other', 'site5,site6', '.raw,.dat', 'up,..'].map((pair) => `pathReplace ${pair}`);
    const flow = await Receiving.start(t, [
      'callback sarracenia.flowcb.accept.pathreplace.Pathreplace',
      ...pairs,
    ]);
    await flow.send(flow.web.offer('site5/a.raw', 'a'), flow.web.offer('up/b', 'b'));
    await flow.send(flow.web.message('link', { fileOp: { link: 'site5/a.raw' } }));
    assert.deepEqual(filesIn(flow.path('other')), ['link', 'site6/a.dat']);
    assert.equal(textOf(flow.path('other/link')), 'a');
    assert.deepEqual(flow.announced, ['site6/a.dat', 'link']);
    assert.match(flow.givenUp.join(), /pathReplace would lead to .* outside/);
  });

  test('accept.tolocalfile reads below baseDir only, and trim_legacy_fields thins what is sent on', async (t) => {
    const flow = await Receiving.start(t, fromUpstream('callback accept.trim_legacy_fields'));
    write(flow.path('secret'), 'secret');
    const legacy = { mtime: nextTime(), source: 'lab', to_clusters: 'ALL', station: 'YOW' };
    await flow.send(
      { ...local(flow, 'd/a'), ...legacy },
      flow.web.message('../secret', describing('secret')),
    );
    assert.deepEqual([flow.files, flow.web.requests, flow.givenUp.length], [['d/a'], [], 1]);
    assert.deepEqual(
      Object.keys(legacy).filter((name) => name in flow.onward[0]),
      ['station'],
    );
  });

  test('filter.fdelay keeps a young announcement in the ledger, and drops removals', async (t) => {
    const flow = await Receiving.start(t, ['callback filter.fdelay', 'fdelay 1h']);
    const old = { pubTime: timeAgo(7_200_000) };
    await flow.send(flow.web.offer('old', 'x', old), flow.web.offer('young', 'x'));
    await flow.send(flow.web.message('old', { pubTime: timeAgo(7_000_000), fileOp: { remove: '' } }));
    assert.deepEqual([flow.files, flow.waiting], [['old'], 1]);
    await flow.restart(['on_message msg_fdelay', 'msg_fdelay 0.01']);
    await flow.settled();
    assert.deepEqual(flow.files, ['old', 'young']);
  });

  test('work.delete removes the announced version of a file, below baseDir and nowhere else', async (t) => {
    const lines = (flow) => [`baseDir ${flow.path('upstream')}`, 'callback work.delete'];
    const flow = await Receiving.start(t, lines, { component: 'shovel' });
    const at = (folder) => ({ baseUrl: pathToFileURL(flow.path(folder)).href });
    const messages = ['done', 'rewritten'].map((name) => ({ ...local(flow, name), ...at('upstream') }));
    write(flow.path('upstream/rewritten'), 'REWRITTEN');
    fs.symlinkSync(flow.path('outside'), flow.path('upstream/link'));
    const outside = { ...describing(textOf(write(flow.path('outside/file'), 'x'))) };
    await flow.send(
      ...messages,
      flow.web.message('file', { ...outside, ...at('outside') }),
      flow.web.message('link/file', { ...outside, ...at('upstream') }),
    );
    assert.deepEqual(fs.readdirSync(flow.path('upstream')), ['link', 'rewritten']);
    assert.equal(textOf(flow.path('outside/file')), 'x');
    assert.equal(flow.log.filter((line) => line.includes('not deleting')).length, 3);
  });

  test('delete_source leaves a file that failed, and discard leaves no download', async (t) => {
    const flow = await Receiving.start(t, fromUpstream('delete_source on', 'discard', 'post_baseUrl None'));
    await flow.send(local(flow, 'good'), { ...local(flow, 'bad'), ...describing('BAD') });
    assert.deepEqual([filesIn(flow.path('upstream')), flow.files, flow.announced], [['bad'], [], ['good']]);
  });

  test(
    'work.rxpipe holds the flow until the pipe is read, and gives each new file once',
    onPosix,
    async (t) => {
      const flow = await Receiving.start(
        t,
        (it) => ['callback work.rxpipe', `rxpipe_name ${it.path('pipe')}`],
        {
          prepare: (it) => execFileSync('mkfifo', [it.path('pipe')]),
        },
      );
      await flow.publish(flow.web.offer('a', 'a'));
      await flow.until('a hold', () => flow.flow.status().state === 'held');
      const pipe = fs.openSync(flow.path('pipe'), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
      t.after(() => fs.closeSync(pipe));
      await flow.settled();
      await flow.send(flow.web.offer('a', 'a'), flow.web.offer('b', 'b'), flow.web.offer('c\netc', 'c'));
      const buffer = Buffer.alloc(4096);
      assert.equal(
        buffer.toString('utf8', 0, fs.readSync(pipe, buffer)),
        `${flow.inbox}/a\n${flow.inbox}/b\n`,
      );
      assert.match(flow.givenUp.join(), /line break/);
    },
  );

  test('run gives commands a path as one word, and only logs a failure', onPosix, async (t) => {
    const lines = (flow) => {
      const script = write(flow.path('my script'), `echo "$1 $2" >> '${flow.path('ran')}'; test -z "$2"`);
      return [
        'callback run',
        ...['start', 'work_item', 'work', 'stop'].map((each) => `run_${each} sh "${script}" ${each}`),
      ];
    };
    const flow = await Receiving.start(t, lines);
    await flow.send(flow.web.offer('a b;$(c)', 'a'));
    await flow.until('run_work', () => textOf(flow.path('ran')).includes('work \n'));
    await flow.flow.stop();
    assert.equal(textOf(flow.path('ran')), `start \nwork_item ${flow.inbox}/a b;$(c)\nwork \nstop \n`);
    assert.deepEqual(flow.announced, ['a b;$(c)']);
    assert.match(flow.log.join(), /error.*work_item .* failed, as it ended with 1/);
  });

  test('accept.httptohttps changes how a file is fetched', async (t) => {
    const flow = await Receiving.start(t, ['callback accept.httptohttps', 'retryCountMax 1']);
    await flow.send(flow.web.offer('a', 'a'));
    await flow.settled();
    assert.deepEqual(flow.web.requests, []);
    assert.match(flow.log.join(), /abandoned after 2 tries.*(?:SSL|TLS)/is);
  });

  test('the report component logs each report, and sends it on', async (t) => {
    const flow = await Receiving.start(t, [], { component: 'report' });
    await flow.send(
      flow.web.message('a', { report: { code: 201, message: 'Download successful', user: 'bob' } }),
    );
    assert.match(flow.log.join(), /report 201 on a from bob: Download successful/);
    assert.deepEqual([flow.onward[0].report.code, flow.web.requests], [201, []]);
  });

  test('thresholds show in status and the log, as metrics do in the log', async (t) => {
    const lines = [
      'runStateThreshold_lag 1m',
      'runStateThreshold_retry 1',
      'runStateThreshold_idle 1h',
      'logMetrics on',
    ];
    const flow = await Receiving.start(t, lines);
    await flow.send(
      flow.web.offer('late', 'x', { pubTime: timeAgo(600_000) }),
      flow.web.message('a'),
      flow.web.message('b'),
    );
    await flow.until('concerns', () => flow.flow.status().concerns.join() === 'lagging,retrying');
    await flow.flow.stop();
    assert.match(flow.log.join(), /warning .*the flow is lagging.*metrics \{"delivered":1/);
  });

  test('a dry run logs its plan, and takes nothing from the real queue or ledger', async (t) => {
    const flow = await Receiving.start(t, ['nodupe_ttl 1h']);
    await flow.restart(['nodupe_ttl 1h', 'dry_run on']);
    await flow.publish(flow.web.offer('d/a', 'a'));
    await flow.until('the plan', () =>
      /dry run: d\/a would go to .*inbox.d.a and be announced as d\/a/.test(flow.log.join()),
    );
    assert.deepEqual([flow.files, flow.onward, flow.web.requests], [[], [], []]);
    await flow.restart(['nodupe_ttl 1h']);
    await flow.until('the real run', () => flow.text('d/a') === 'a');
  });
});

describe('at a source', { concurrency: 2 }, () => {
  test('a sender that watches moves files with delete_source', async (t) => {
    const site = new Site(t);
    const home = site.home('home');
    const lines = [
      `path ${site.folder('out')}`,
      `sendTo ${pathToFileURL(site.folder('in')).href}`,
      'post_on_start on',
    ];
    write(site.path('out/d/file'), 'text');
    home.config('sender/move', ...lines, 'fileAgeMin 0.1', 'delete_source on', 'fileEvents create,modify');
    await home.start('foreground', 'sender/move');
    await until('the original to go', () => filesIn(site.path('out')).length === 0);
    assert.equal(textOf(site.path('in/d/file')), 'text');
  });

  test('a dry run of a watch or a post sends nothing, and leaves it all to the real run', async (t) => {
    const source = await Sender.create(t);
    const { home } = source;
    source.write('watched');
    const dry = await source.watch('post_on_start on', 'dry_run on');
    await dry.logged(/dry run: watched would be announced/);
    await dry.stop();
    const file = write(source.site.path('posted'), 'text');
    home.config('post/out', `post_broker ${source.link}`, 'dry_run on');
    assert.equal(await home.ok('post', '-c', 'out', '--id', 'k', file), 'announced 0, skipped 1');
    assert.deepEqual(filesIn(source.stored), []);

    home.config('post/out', `post_broker ${source.link}`);
    await home.ok('post', '-c', 'out', '--id', 'k', file);
    await source.watch('post_on_start on');
    await source.hears('posted', 'watched');
  });
});

describe('callbacks in a config', () => {
  const [reads, posts] = ['broker amqp://localhost/', 'post_broker amqp://localhost/'];

  test('Python that is not built in is refused by name, and so is what would lose files', (t) => {
    const refused = [
      [
        'subscribe/x',
        [reads, 'callback poll.nasa_cmr'],
        /x\.conf:2: callback poll\.nasa_cmr is not built in.*plug-ins\.md/,
      ],
      ['subscribe/x', [reads, 'do_download mine.py'], /mine\.py is not built in/],
      ['subscribe/x', [reads, 'callback work.delte'], /did you mean "work\.delete"/],
      ['subscribe/x', [reads, 'callback ./absent.js'], /cannot find \.\/absent\.js/],
      ['subscribe/x', [reads, 'delete_source on'], /needs a baseDir/],
      ['sarra/x', [reads, 'post_broker pitcher://u:s@localhost/', 'discard'], /before anyone has fetched/],
      ['watch/x', [posts, 'post_baseUrl http://h/', 'path /d', 'delete_source'], /before anyone has fetched/],
      ['flow/x', [posts], /needs flowMain, or a callback that gathers/],
      ['flow/x', [posts, 'flowMain subscriber'], /flowMain takes a component/],
    ];
    for (const [name, lines, cause] of refused) assert.throws(() => load(t, name, ...[lines].flat()), cause);
    assert.match(
      load(t, 'subscribe/x', reads, 'fdelay 3').notices[0],
      /no effect without "callback filter\.fdelay"/,
    );
  });

  test("a flow config borrows a component's behaviour, and keeps its own name, queue and defaults", (t) => {
    const flow = load(t, 'flow/x', reads, 'flowMain subscribe', 'queueShare ${PROGRAM}', 'download on');
    assert.deepEqual(
      [flow.name, flow.component, flow.input.queueTemplate, flow.options.mirror],
      ['flow/x', 'subscribe', 'q_anonymous.flow.x.flow', true],
    );
    const files = [posts, 'post_baseUrl file:', 'path /d'];
    assert.equal(load(t, 'flow/x', ...files, 'callback gather.file').component, 'watch');
    assert.equal(load(t, 'flow/x', ...files, 'callback gather.file', 'sleep -1').component, 'post');
    assert.equal(load(t, 'flow/x', reads, posts, 'callback gather.message').options.download, false);
    assert.equal(load(t, 'cpost/x', ...files).name, 'cpost/x');
  });

  test('callback_prepend goes first', (t) => {
    const { callbacks } = load(
      t,
      'subscribe/x',
      reads,
      'callback run',
      'callback_prepend filter.fdelay',
      'callback run',
    );
    assert.deepEqual(callbacks, ['filter.fdelay', 'run']);
  });
});
