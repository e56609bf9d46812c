import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { readTrust, tryChange } from '../../src/core/bundles/trial.ts';
import { vetLines } from '../../src/core/bundles/vetting.ts';
import { write } from '../support/pitcher.js';

const dir = realpathSync(mkdtempSync(join(tmpdir(), 'pitcher-limits-')));
const [configDir, stateDir, data] = ['config', 'state', 'data'].map((name) => join(dir, name));
const [LINK, started] = ['pitcher://bob@127.0.0.1:1/', process.cwd()];
const [inside, sendTo] = [`directory ${data}/in`, `sendTo file:${data}/out`];
const host = {
  'credentials.conf': ['pitcher://bob:secret@127.0.0.1:1/', 'amqp://bob:secret@127.0.0.1:2/'],
  'admin.conf': ['admin amqp://root:hunter2@127.0.0.1:2/'],
  'default.conf': [
    `broker ${LINK}`,
    `trustConfigKey ${'k'.repeat(43)}`,
    `trustConfigFolder ${data}`,
    `trustConfigLine ${sendTo}`,
    'trustConfigLine broker amqp://127.0.0.1:3/',
  ],
  'subscribe/main.conf': [inside, 'include job.inc'],
  'job.inc': ['job local true'],
  'wider.inc': [`trustConfigFolder ${dir}/elsewhere`],
  'plain.inc': ['mirror on'],
};
for (const [name, lines] of Object.entries(host)) write(join(configDir, name), lines.join('\n'));
for (const folder of [stateDir, data]) mkdirSync(folder);
process.chdir(data);
after(() => {
  process.chdir(started);
  rmSync(dir, { recursive: true });
});

function offer(name, lines) {
  const [files, trust] = [{ [`${name}.conf`]: lines.join('\n') }, readTrust(configDir)];
  vetLines({ files }, trust);
  tryChange({ configDir, stateDir }, { files, undo: {} }, trust);
}

for (const [what, name, lines, cause] of [
  [
    'send to a local folder that is not allowed',
    'sender/x',
    [sendTo, `directory ${dir}/elsewhere`],
    /does not allow .*elsewhere/,
  ],
  ['send into the config folder', 'sender/x', [sendTo, `directory ${configDir}`], /overlaps Pitcher's own/],
  ['keep partial files elsewhere', 'subscribe/x', [inside, `inflight ${dir}/elsewhere/`], /does not allow/],
  ['name a relative folder', 'subscribe/x', ['directory in'], /depends on where the node starts/],
  ['name no folder', 'subscribe/x', [], /having no directory depends/],
  ["read the host's admin login", 'subscribe/x', [inside, 'header x=${ADMIN}'], /reads \$\{ADMIN\}/],
  ["include the host's job", 'subscribe/x', [inside, 'include job.inc'], /job\.inc:1: it has a job line/],
  [
    'include trust that the host has put aside',
    'subscribe/x',
    [inside, 'include wider.inc'],
    /only the host says/,
  ],
  ['read from a strange broker', 'subscribe/x', ['broker amqp://127.0.0.1:4/', inside], /reading from .*:4/],
  [
    'add a strange broker',
    'subscribe/x',
    ['broker amqp://127.0.0.1:3/', 'subtopic #', 'broker mqtt://127.0.0.1:4/', 'subtopic #', inside],
    /reading from .*:4/,
  ],
  ['accept any certificate', 'subscribe/x', [inside, 'tlsRigour lax'], /a tlsRigour line/],
  ['delete on other hosts', 'subscribe/x', [inside, 'delete'], /a delete line/],
  ['make set-uid files', 'subscribe/x', [inside, 'permDefault 4755'], /a permDefault line/],
  [
    'watch what a flow fills',
    'watch/x',
    [`post_broker ${LINK}`, `path ${data}`],
    /watch\/x and subscribe\/main .* loop/,
  ],
]) {
  test(`a bundle may not ${String(what)}`, () => assert.throws(() => offer(name, lines), cause));
}

for (const [what, name, lines] of [
  ["send below the host's sendTo", 'sender/x', [sendTo, 'directory sub']],
  ['keep what its config included', 'subscribe/main', [`${inside}2`, 'include job.inc']],
  ['include a harmless file', 'subscribe/x', [inside, 'include plain.inc', 'delete off', 'permDefault 644']],
  ['read from a broker with a login here', 'subscribe/x', ['broker amqp://bob@127.0.0.1:2/', inside]],
  ['read from a trusted broker', 'subscribe/x', ['broker amqp://127.0.0.1:3/', inside]],
  ['watch another folder', 'watch/x', [`post_broker ${LINK}`, `path ${data}/out`]],
]) {
  test(`a bundle may ${String(what)}`, () => assert.doesNotThrow(() => offer(name, lines)));
}
