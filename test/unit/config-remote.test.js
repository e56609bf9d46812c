import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeConfig } from '../../src/core/config/show.ts';
import { BROKER, loadLines, POST_BROKER } from './config-tree.js';

const SEND_TO = 'sendTo sftp://alice@localhost/';
const POLL_URL = 'pollUrl https://localhost/';

for (const [component, lines, cause] of [
  ['sender', [SEND_TO], /needs a broker line.* or a path line/],
  ['sender', [BROKER, 'sendTo am://localhost:5005'], /x.conf:2: sendTo takes an sftp, .* not am/],
  ['sender', [BROKER, 'sendTo sftp://localhost:port/'], /x.conf:2: sendTo is not a/],
  ['sender', [BROKER, SEND_TO, 'subtopic #', 'path /out'], /watches a path or reads a queue/],
  ['sender', [BROKER, SEND_TO, 'delete on'], /delete_source, not delete/],
  ['sender', [BROKER, SEND_TO, 'directory ../up'], /absolute path on the server/],
  ['sender', [BROKER, SEND_TO, 'job local true', 'accept .*'], /no file on this host for a job/],
  ['sender', ['path /out', SEND_TO, POST_BROKER], /needs a post_baseUrl/],
  ['sender', ['path /out', SEND_TO, 'fileEvents all', 'delete_source on'], /remove the sent copies too/],
  ['sender', ['path /out', 'sendTo file:/out/sent'], /sent in a loop/],
  ['poll', [POST_BROKER], /needs a pollUrl line/],
  ['poll', [POLL_URL], /needs a post_broker line.* or "download on"/],
  ['poll', [POLL_URL, POST_BROKER, 'directory /data'], /with path, not directory/],
  ['poll', [`${POLL_URL}?format=csv`, POST_BROKER], /takes no query/],
  ['poll', [POLL_URL, POST_BROKER, 'timezone Mars/Olympus'], /x.conf:3: timezone takes a time zone/],
]) {
  test(`a ${String(component)} with "${lines.at(-1)}" is refused: ${cause.source}`, () => {
    assert.throws(() => loadLines(component, lines), { message: cause });
  });
}

test("a poll reads sr3's older spellings", () => {
  const { input, output, options } = loadLines('poll', ['destination ftp://localhost/', BROKER]);
  assert.deepEqual(
    [input, output.broker.user, options.pollUrl],
    [undefined, 'anonymous', 'ftp://localhost/'],
  );
  assert.equal(loadLines('poll', [POLL_URL, BROKER, POST_BROKER]).output.broker.user, 'tfeed');
});

test('a password in sendTo is for that user, host and port alone, and is never shown', () => {
  const config = loadLines('sender', [BROKER, 'sendTo sftp://alice:p@ss#1@localhost:2222/']);
  const passwordAt = (url) => config.loginFor(new URL(url))?.password;
  assert.equal(passwordAt('sftp://alice@localhost:2222/x'), 'p@ss#1');
  for (const url of ['sftp://alice@localhost/', 'ftp://alice@localhost:2222/', 'sftp://bob@localhost:2222/'])
    assert.equal(passwordAt(url), undefined);
  assert.doesNotMatch(JSON.stringify(describeConfig(config)), /ss#1/);
});
