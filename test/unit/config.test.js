import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { optionsPage } from '../../scripts/write-options-page.ts';
import {
  ConfigError,
  flowConfigFromSettings,
  listFlowConfigs,
  loadFlowConfig,
} from '../../src/core/config/load.ts';
import { flowOptions } from '../../src/core/config/options.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { describeConfig } from '../../src/core/config/show.ts';
import { Placer } from '../../src/core/placement/place.ts';
import { BROKER, configTree, loadLines, POST_BROKER } from './config-tree.js';

const LINK = 'pitcher://ann:hunter2@127.0.0.1:8480/';
const subscribe = (...lines) => loadLines('subscribe', [BROKER, ...lines]);
const failsWith = (load, message) => assert.throws(load, { name: 'ConfigError', message });

/** @type {Array<[line: string, option: string, value: unknown]>} */
const SETTINGS = [
  ['MIRROR Yes', 'mirror', true],
  ['mirror # why not', 'mirror', true],
  ['mirror=on', 'mirror', true],
  ['overwrite = False', 'overwrite', false],
  ['expire: 1h30m', 'expire', 5_400_000],
  ['expiry\t10 min  #long enough', 'expire', 600_000],
  ['timeout\u00a0500ms', 'timeout', 500],
  ['timeout 0', 'timeout', 300_000],
  ['sleep -1', 'sleep', -1000],
  ['cache on', 'nodupe_ttl', 300_000],
  ['fileSizeMax 1.1k', 'fileSizeMax', 1100],
  ['fileSizeMax 2 MiB', 'fileSizeMax', 2_097_152],
  ['chmod 0640', 'permDefault', 0o640],
  ['directory /data/My Files # here', 'directory', '/data/My Files'],
  ['directory "/data/Run  #3"', 'directory', '/data/Run  #3'],
  ['directory “/data/a b”', 'directory', '/data/a b'],
  ['directory C:\\data\\in', 'directory', 'C:\\data\\in'],
  ['directory ~/in', 'directory', `${homedir()}/in`],
  ['directory None', 'directory', undefined],
  ['events create|modify', 'fileEvents', new Set(['create', 'modify'])],
  ['fileEvents -delete, link,rmdir', 'fileEvents', new Set(['create', 'modify', 'mkdir'])],
  ['on_message msg_log', 'logEvents', new Set(['after_accept'])],
  ['callback log', 'logEvents', new Set(['after_accept'])],
  ['debug', 'logLevel', 'debug'],
  ['sum z,d', 'identity', { method: 'cod', value: 'md5' }],
  ['inflight .tmp', 'inflight', '.tmp'],
  ['inflight 30s', 'fileAgeMin', 30_000],
  ['to_clusters ALL', 'header', { to_clusters: 'ALL' }],
  ['post_baseUrl file:/srv/www', 'post_baseDir', '/srv/www'],
];

for (const [line, option, value] of SETTINGS) {
  test(`"${line}" sets ${option}`, () => assert.deepEqual(subscribe(line).options[option], value));
}

for (const [line, cause] of [
  ['directry /x', 'unknown option "directry"; did you mean "directory"?'],
  ['mirror ture', 'mirror takes on or off, not "ture"'],
  ['expire 5 fortnights', 'takes a duration'],
  ['expire 1h30', 'takes a duration'],
  ['expire -5m', 'cannot be negative'],
  ['fileSizeMax 1,5M', 'takes a size'],
  ['instances five', 'takes a whole number'],
  ['permDefault 648', 'octal'],
  ['directory', 'needs a value'],
  ['directory /data/Run #3', 'quote the path'],
  ['directory $HOME/in', 'write a variable as ${HOME}'],
  ['directory /data/${NO_SUCH_THING}', '${NO_SUCH_THING}'],
  ['directory ${PBD}/in', 'post_baseDir is not set'],
  ['directory /data/${2}\naccept (.*)', 'no such group'],
  ['queueName q_${NO_SUCH_THING}', '${NO_SUCH_THING}'],
  ['accept *.txt', '".*", not "*"'],
  ['accept .*my file', 'write a space as \\s'],
  ['subtopic a.# b.#', 'one pattern'],
  ['fileEvents create,modfy', 'did you mean "modify"?'],
  ['include absent.inc', 'cannot find absent.inc'],
  ['include x.conf', 'makes a loop'],
  ['inlineOnly on', 'inlineOnly is not available'],
  ['to ottawa/east', 'to takes names of pumps'],
  ['callback accept.mine', 'accept.mine is not built in'],
  ['post_broker stomp://localhost', 'not stomp://'],
  ['post_broker amqp://bob@localhost/', 'amqp://bob@localhost/ has no login in credentials.conf'],
]) {
  test(`"${line}" is an error with file and line`, () => {
    assert.throws(
      () => subscribe(line),
      (error) => /x\.conf:2: /.test(error.message) && error.message.includes(cause),
    );
  });
}

test('every problem is listed', () => {
  failsWith(() => subscribe('mirror maybe', '', 'nonsense 1'), /^.*x\.conf:2: .*\n.*x\.conf:4: .*$/);
});

test('a byte-order mark and CRLF change nothing, and UTF-16 is named', () => {
  const text = `\uFEFF${BROKER}\r\ndirectory /data\r\n`;
  assert.equal(loadLines('subscribe', text).options.directory, '/data');
  failsWith(() => loadLines('subscribe', Buffer.from(text, 'utf16le')), /save it as UTF-8/);
});

test('idle options get one notice, and inert values none', () => {
  const { notices } = subscribe(
    'instances 5',
    'instances 6',
    'inline off',
    'dry_run off',
    'tlsRigour strict',
    'feeder amqp://f@h',
    'declare source ann',
    'callback gather.message',
  );
  assert.equal(notices.length, 1);
  assert.match(notices[0], /x\.conf:2: instances has no effect/);
});

test('default.conf and includes are read in order, below what defines a component', () => {
  const files = {
    'default.conf': ['mirror on', 'expire 1h', 'timeout 5', 'declare env BOX=${YYYY}'],
    'subscribe/more.inc': ['expire 2h'],
  };
  const { options, files: read } = loadLines(
    'subscribe',
    [BROKER, 'include more.inc', 'directory /${BOX}'],
    files,
  );
  assert.deepEqual(
    [options.mirror, options.expire, options.timeout, options.directory],
    [false, 7_200_000, 5000, '/${YYYY}'],
  );
  assert.ok(read[0].endsWith('x.conf') && read.some((file) => file.endsWith('more.inc')));
});

test('components have defaults and needs of their own', () => {
  const posting = [POST_BROKER, 'post_baseUrl http://localhost/'];
  assert.equal(loadLines('watch', [...posting, 'path /a']).options.fileAgeMin, 2000);
  assert.ok(loadLines('post', posting).options.sleep < 0);
  assert.equal(loadLines('winnow', [BROKER, POST_BROKER]).options.nodupe_ttl, 300_000);
  failsWith(() => loadLines('watch', [POST_BROKER]), /needs a path line[^]*needs a post_baseUrl/);
  failsWith(() => loadLines('shovel', []), /needs a broker[^]*needs a post_broker/);
  failsWith(() => loadLines('sarra', [BROKER, POST_BROKER, 'post_baseUrl file:/']), /needs a directory/);
  failsWith(() => loadLines('sender', [BROKER]), /needs a sendTo line/);
});

test('each subtopic binds with the exchange and prefix before it', () => {
  const { input, notices } = subscribe(
    'subtopic # # all',
    'exchange xb',
    'topicPrefix v02.post',
    'subtopic a/*/#',
    'exchange late',
  );
  assert.deepEqual(input.bindings, [
    { exchange: 'xpublic', pattern: 'v03.#' },
    { exchange: 'xb', pattern: 'v02.post.a.*.#' },
  ]);
  assert.match(notices[0], /x\.conf:6: exchange binds nothing/);
  failsWith(() => subscribe('subtopic #', 'broker amqp://tfeed@localhost/'), /no subtopic line after it/);
});

test('a queue name keeps its random part for later, and may name a later broker', () => {
  assert.match(subscribe().input.queueTemplate, /^q_anonymous\.subscribe\.x\.[^$]+_\$\{RAND8\}$/);
  const { input } = loadLines('subscribe', ['queueName q_${BROKER_USER}.${CONFIG}.${RANDID}', BROKER]);
  assert.equal(input.queueTemplate, 'q_anonymous.x.${RANDID}');
});

test('output exchanges take a suffix and a split', () => {
  const { output } = subscribe(
    POST_BROKER,
    'post_exchangeSuffix a',
    'post_exchangeSplit 2',
    'post_format v02',
  );
  assert.deepEqual([output.exchanges, output.topicPrefix], [['xs_tfeed_a00', 'xs_tfeed_a01'], 'v02.post']);
});

test('modes, times and removals go to a link only if asked for', () => {
  const { options, output } = loadLines('watch', [
    'fileEvents +delete',
    `post_broker ${LINK}`,
    'path /a',
    'timeCopy on',
  ]);
  assert.deepEqual(
    [options.permCopy, options.timeCopy, [...options.fileEvents]],
    [false, true, ['create', 'modify', 'delete']],
  );
  assert.deepEqual(output.exchanges, ['xs_ann']);
  const reader = loadLines('subscribe', [`broker ${LINK}`]);
  assert.deepEqual([reader.options.permCopy, reader.input.bindings[0].exchange], [true, 'xpublic']);
});

test('a path outside the tree gets its component from its lines, and a name of its own', () => {
  const files = {
    'a/x.conf': [BROKER],
    'b/x.conf': [BROKER],
    'w.conf': [`post_broker ${LINK}`, 'path /a'],
    's.conf': [BROKER, POST_BROKER],
    'r.conf': [BROKER, POST_BROKER, 'directory /a'],
  };
  const configDir = configTree(files);
  const load = (file) => loadFlowConfig(join(configDir, file), { configDir });
  assert.deepEqual(
    Object.keys(files).map((file) => load(file).component),
    ['subscribe', 'subscribe', 'watch', 'shovel', 'sarra'],
  );
  assert.notEqual(load('a/x.conf').name, load('b/x.conf').name);
});

test('configs are listed, and found by name or path', () => {
  const configDir = configTree({
    'subscribe/radar.conf': [BROKER],
    'poll/p.conf': [],
    'subscribe/a.inc': [],
  });
  assert.deepEqual(listFlowConfigs(configDir), ['poll/p', 'subscribe/radar']);
  for (const name of ['radar', 'subscribe/radar.conf', join(configDir, 'subscribe', 'radar.conf')]) {
    assert.equal(loadFlowConfig(name, { configDir, defaultComponent: 'subscribe' }).name, 'subscribe/radar');
  }
  failsWith(() => loadFlowConfig('subscribe/radr', { configDir }), /did you mean "subscribe\/radar"/);
});

test('settings given without a file are literal', () => {
  const directory = resolve('/in/${HOME} #1/${YYYY}');
  const configDir = configTree({ 'default.conf': ['nonsense'] });
  const config = flowConfigFromSettings(
    'subscribe',
    'x',
    [
      ['broker', LINK],
      ['directory', directory],
    ],
    { configDir },
  );
  assert.equal(
    new Placer(config).place({ baseUrl: 'http://h/', relPath: 'f' }, '').path,
    join(directory, 'f'),
  );
});

test('secrets are neither shown nor put in errors', () => {
  const shown = JSON.stringify(
    describeConfig(subscribe(POST_BROKER, 'post_baseUrl https://u:hunter2@h/', 'accept .*')),
  );
  assert.doesNotMatch(shown, /hunter2/);
  assert.match(shown, /"fileEvents":\["create"/);
  for (const line of [
    'broker amqp://u:hunter2',
    'broker amqp://u:x hunter2@h',
    'amqp://u:hunter2@h',
    'brokr amqp://u:hunter2@h',
    'mirror amqp://u:hunter2@h',
    'broker u:hunter2@h',
  ]) {
    failsWith(() => subscribe(line), /^(?![^]*hunter2)/);
  }
});

test('pump.conf has defaults, and refuses what the pump cannot do', () => {
  const load = (lines) => loadPumpConfig(configTree(lines ? { 'pump.conf': lines } : {}), '/state');
  assert.deepEqual(
    [load().listen, load().directory],
    [{ host: '127.0.0.1', port: 8480 }, resolve('/state/public')],
  );
  const pump = load(['Name ottawa # here', 'listen [::1]:0', 'broker amqp://tfeed@localhost']);
  assert.deepEqual(
    [pump.name, pump.listen, pump.brokers[0].secret],
    ['ottawa', { host: '::1', port: 0 }, 'hunter2'],
  );
  failsWith(
    () => load(['retain soon', 'listen h:70000']),
    /pump\.conf:1: retain takes[^]*pump\.conf:2: listen takes/,
  );
  failsWith(() => load(['tlsKey k.pem']), /both or neither/);
  failsWith(() => load([`broker ${LINK}`]), /not a link/);
  failsWith(
    () => load([`upstream ${LINK}`, 'upstream amqp://tfeed@localhost']),
    /pump\.conf:2: upstream takes a pitcher/,
  );
});

test('no two options share a name, in any letter case', () => {
  const names = Object.entries(flowOptions)
    .flatMap(([name, { synonyms }]) => [name, ...synonyms])
    .map((name) => name.toLowerCase());
  assert.equal(new Set(names).size, names.length);
});

test('docs/options.md is current (npm run docs)', () => {
  assert.equal(readFileSync(new URL('../../docs/options.md', import.meta.url), 'utf8'), optionsPage());
});

test('any lines give a usable config or a ConfigError', async () => {
  const working = Object.keys(flowOptions).filter((name) =>
    ['works', 'directive'].includes(flowOptions[name].status),
  );
  const piece = fc.oneof(
    fc.string({ unit: 'binary', maxLength: 4 }),
    fc.constantFrom(
      ' ',
      '#',
      '"',
      '/',
      '${',
      '}',
      '${PBD}',
      '${1}',
      '${%Y}',
      'on',
      '5',
      'None',
      '(',
      '.*',
      'env a=',
      'file:',
      'amqp://',
      LINK,
      '__proto__',
    ),
  );
  const line = fc
    .tuple(fc.constantFrom(...working), fc.array(piece, { maxLength: 3 }))
    .map(([name, value]) => `${name} ${value.join('')}`);
  const property = fc.property(fc.array(line, { maxLength: 3 }), (lines) => {
    try {
      const config = subscribe(...lines);
      return new Placer(config) instanceof Placer && describeConfig(config).name === 'subscribe/x';
    } catch (error) {
      return error instanceof ConfigError && error.problems.every((problem) => problem.includes('.conf'));
    }
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 500) });
});
