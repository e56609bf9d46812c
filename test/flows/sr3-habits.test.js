import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { encode, fromV03 } from '../../src/core/message/codec.ts';
import { describing } from '../support/data-server.js';
import { Site, textOf, until, write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';
import { Sender, sharedPump } from '../support/source.js';
import { BROKER, configTree, loadLines, POST_BROKER } from '../unit/config-tree.js';

const pump = await sharedPump(after);
const onPosix = { skip: process.platform === 'win32' && 'it needs sh and file modes' };

/** `run_…` lines whose commands note their stage and argument in `file`. */
function noting(file, ...stages) {
  const script = write(`${file}.sh`, `echo "$@" >> '${file}'`);
  return ['callback run', ...stages.map((stage) => `run_${stage} sh ${script} ${stage}`)];
}

describe('what sr3 sites rely on', { concurrency: 3 }, () => {
  test("default.conf governs the node's log file, unless pump.conf does", onPosix, async (t) => {
    const source = await Sender.create(t, pump);
    source.configure();
    source.home.config('default', 'permLog 640');
    await source.home.start('run');
    const log = join(source.home.dir, 'state/log/server.log');
    await until('the log', () => textOf(log) !== undefined);
    assert.equal(statSync(log).mode & 0o777, 0o640);

    const dir = configTree({ 'default.conf': 'permLog 640\nlogdays 9', 'pump.conf': 'permLog 644' });
    assert.partialDeepStrictEqual(loadPumpConfig(dir, dir), { permLog: 0o644, logRotateCount: 9 });
    const bad = configTree({ 'default.conf': 'logRotateCount many' });
    assert.equal(loadPumpConfig(bad, bad).logRotateCount, 5);
  });

  test("post takes sr3_post's --path", async (t) => {
    const site = new Site(t);
    const home = site.home('poster');
    home.config('post/p', `post_broker ${await pump.link('poster', 'source')}`);
    const [a, b, c] = ['a', 'b', 'c'].map((name) => write(site.path(name), name));
    assert.match(await home.ok('post', a, '-c', 'p', '-p', b, '--path', c), /\b3\b/);
  });

  test('the run_… commands of a flow that downloads', onPosix, async (t) => {
    const stages = ['gather', 'accept', 'accept_item', 'post', 'housekeeping'];
    const flow = await Receiving.start(t, (it) => [...noting(it.path('ran'), ...stages), 'housekeeping 0.2']);
    await flow.send(flow.web.offer('a', 'text'));
    const wanted = ['gather', 'accept', `accept_item ${flow.inbox}/a`, 'post', 'housekeeping'];
    const ran = () => (textOf(flow.path('ran')) ?? '').split('\n');
    await flow.until(wanted.join(), () => wanted.every((line) => ran().includes(line)));
  });

  test('run_work_item gets the files of a watch', onPosix, async (t) => {
    const source = await Sender.create(t, pump);
    const ran = source.site.path('ran');
    source.configure(...noting(ran, 'work_item'));
    await source.home.start('run');
    source.moveIn('a');
    await until('the command', () => textOf(ran) === `work_item ${source.outbox}/a\n`);
  });

  test('a flow with no file of its own says that nothing will get a path', () => {
    const lines = ['callback run', 'run_work_item true', 'callback work.rxpipe', 'rxpipe_name /pipe'];
    const { notices } = loadLines('shovel', [BROKER, POST_BROKER, ...lines]);
    assert.match(notices.join('\n'), /run_work_item has no effect.*\n.*rxpipe_name has no effect/);
    assert.deepEqual(loadLines('subscribe', [BROKER, ...lines]).notices, []);
  });

  test('nodupe_basis path_only passes one version of each path', async (t) => {
    const flow = await Receiving.start(t, ['nodupe_ttl 1h', 'nodupe_basis path_only'], {
      component: 'winnow',
    });
    for (const [path, text] of [
      ['x/a', 'one'],
      ['x/a', 'two'],
      ['y/a', 'one'],
    ])
      await flow.send(flow.web.offer(path, text));
    assert.deepEqual(flow.announced, ['x/a', 'y/a']);
  });

  test('accept.sftp_absolute gives a path only to an SFTP URL that has none', async (t) => {
    const lines = (it) => {
      const plugin = `export default ({ log }) => ({ accept: ({ baseUrl }) => log.info(baseUrl) });`;
      return ['callback accept.sftp_absolute', `callback ${write(it.path('note.mjs'), plugin)}`];
    };
    const flow = await Receiving.start(t, lines, { component: 'shovel' });
    for (const baseUrl of ['sftp://ann@127.0.0.1', 'sftp://127.0.0.1/data', 'http://127.0.0.1'])
      await flow.send(flow.web.message('a', { baseUrl }));
    assert.deepEqual(flow.log.join(' ').match(/\w+:\/\/\S+/g), [
      'sftp://ann@127.0.0.1/',
      'sftp://127.0.0.1/data',
      'http://127.0.0.1',
    ]);
  });

  test('report_exchangeSplit spreads reports over numbered exchanges', () => {
    const { reportOutput } = loadLines('subscribe', [BROKER, 'report_exchange xr', 'report_exchangeSplit 2']);
    const exchanges = Array.from({ length: 20 }, (_, index) => {
      const members = { pubTime: '20260101T000000', baseUrl: 'http://127.0.0.1/', relPath: `${index}` };
      const message = fromV03(JSON.stringify({ ...members, ...describing(`${index}`) }));
      return encode(message, reportOutput).exchange;
    });
    assert.deepEqual(new Set(exchanges), new Set(['xr00', 'xr01']));
  });

  test('retryEmptyBeforeExit keeps a post waiting for a pump that is away', async (t) => {
    const site = new Site(t);
    const away = await site.pump();
    const home = site.home('poster');
    const common = [`post_broker ${await away.link('alice', 'source')}`, 'timeout 0.5'];
    home.config('post/patient', ...common, 'retryEmptyBeforeExit on');
    home.config('post/hasty', ...common);
    await away.process.stop();
    const patient = home.spawn(['post', '-c', 'patient', write(site.path('a'), 'a')]);
    await patient.logged(/offline/);
    assert.equal((await home.run('post', '-c', 'hasty', write(site.path('b'), 'b'))).code, 1);
    assert.equal(patient.child.exitCode, null);
    await away.restart();
    assert.equal((await patient.exited).code, 0);
  });
});
