import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import { filesIn, Site, until, write } from '../support/pitcher.js';
import { contentsOf } from '../support/source.js';

const LONG_FOLDER = ['a', 'é', 'c'].map((letter) => letter.repeat(110)).join('/');
const NAMES = [
  'a b.csv',
  'a%20b.csv',
  'a+b.csv',
  '#1',
  'x#y/z',
  'what?x=1&y',
  '100%',
  '%2e%2e/up',
  '*',
  ' edge ',
  'été/données.nc',
  '気象/🌧.txt',
  '.hidden',
  '.config/file',
  'dots.in.folder/f',
  '${HOME}',
  "it's",
  `${LONG_FOLDER}/file`,
  'n'.repeat(255),
];

test('every name and content is kept over two pumps', async (t) => {
  const site = new Site(t);
  const [first, second] = await Promise.all([site.pump('first'), site.pump('second')]);
  const [sourceLink, relayFrom, relayTo, readerLink] = await Promise.all([
    first.link('lab', 'source'),
    first.link('relay', 'subscriber'),
    second.link('first', 'feeder'),
    second.link('reader', 'subscriber'),
  ]);
  const [outbox, spool, inbox] = ['outbox', 'spool', 'inbox'].map((name) => site.folder(name));
  const relay = site.home('relay');
  relay.config(
    'subscribe/on',
    `broker ${relayFrom}`,
    `post_broker ${relayTo}`,
    `directory ${spool}`,
    `post_baseDir ${spool}`,
    'mirror on',
  );
  const running = await Promise.all([
    relay.start('foreground', 'subscribe/on'),
    site.home('reader').start('subscribe', inbox, '--via', readerLink),
  ]);

  for (const name of NAMES) {
    write(join(outbox, 'small', name), name);
    write(join(outbox, 'large', name), randomBytes(200_000));
  }
  write(join(outbox, 'empty'), '');
  write(join(outbox, 'huge'), randomBytes(20 << 20));
  running.push(await site.home('lab').start('watch', outbox, '--via', sourceLink));

  const sent = filesIn(outbox).map((name) => `lab/${name}`);
  const missing = () => [...new Set(sent).difference(new Set(filesIn(inbox)))];
  await until(
    () => `${missing().join('\n')}\n${running.map(({ stderr }) => stderr).join('')}`,
    () => missing().length === 0,
  );
  for (const copy of [first.tree, spool, second.tree, inbox]) {
    assert.deepEqual(filesIn(copy), sent);
    assert.deepEqual(contentsOf(join(copy, 'lab')), contentsOf(outbox));
  }
});
