import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readlinkSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { describing, LARGE } from '../support/data-server.js';
import { textOf, write } from '../support/pitcher.js';
import { Receiving } from '../support/receiving.js';

/** A flow with a folder beside its inbox, and a check that nothing there was changed, linked or copied. */
async function besideASecret(t, lines) {
  const flow = await Receiving.start(t, lines);
  const outside = flow.path('inbox-outside');
  const secret = write(join(outside, 'secret'), 'secret');
  mkdirSync(join(outside, 'empty'));
  mkdirSync(flow.inbox, { recursive: true });
  const snapshot = () => [
    readdirSync(flow.dir),
    readdirSync(outside, { recursive: true }),
    textOf(secret),
    statSync(secret).nlink,
  ];
  const before = snapshot();
  return {
    flow,
    web: flow.web,
    outside,
    secret,
    assertUntouched: () => assert.deepEqual(snapshot(), before),
  };
}

/** Every operation that a message can aim at what is in `folder`. */
function operationsIn(web, folder) {
  return [
    web.offer(`${folder}/new`, 'text'),
    web.offer(`${folder}/sub/large`, 'x'.repeat(LARGE)),
    web.offer(`${folder}/secret`, 'text', { content: { encoding: 'utf-8', value: 'text' } }),
    web.offer(`${folder}/secret`, 'secret'),
    web.offer('plain', 'text', { rename: `${folder}/renamed` }),
    web.message(`${folder}/secret`, { fileOp: { remove: '' } }),
    web.message(`${folder}/empty`, { fileOp: { remove: '', directory: '' } }),
    web.message(`${folder}/made`, { fileOp: { directory: '' } }),
    web.message(`${folder}/link`, { fileOp: { link: 'secret' } }),
    web.message('soft', { fileOp: { link: `${folder}/secret` } }),
    web.message('hard', { fileOp: { hlink: `${folder}/secret` } }),
  ];
}

describe('nothing reaches outside the directory', { concurrency: true }, () => {
  for (const folder of ['../inbox-outside', 'a/../../inbox-outside', '/../inbox-outside']) {
    test(`by ${folder}`, async (t) => {
      const { flow, web, assertUntouched } = await besideASecret(t);
      const messages = operationsIn(web, folder);
      await flow.send(...messages);
      assertUntouched();
      assert.deepEqual([flow.givenUp.length, flow.files, flow.onward], [messages.length, [], []]);
    });
  }

  test('by an absolute path', async (t) => {
    const { flow, web, outside, assertUntouched } = await besideASecret(t);
    const absolute = (message) => {
      web.files.set(message.relPath.replace(/^\//, ''), web.files.get(message.relPath));
      return message;
    };
    for (const message of operationsIn(web, outside)) await flow.send(absolute(message));
    assertUntouched();
    assert.ok(flow.files.includes(`${outside.slice(1)}/new`));
    assert.ok(!flow.files.includes('soft') && !flow.files.includes('hard'));
  });

  test('by a link to a folder that was there before', async (t) => {
    const { flow, web, outside, assertUntouched } = await besideASecret(t);
    symlinkSync(outside, join(flow.inbox, 'door'));
    const messages = [
      ...operationsIn(web, 'door'),
      web.message('second-door', { fileOp: { link: 'door' } }),
      web.message('taken', { fileOp: { rename: 'door/secret' } }),
      web.message('taken-folder', { fileOp: { rename: 'door/empty', directory: '' } }),
    ];
    for (const message of messages) await flow.send(message);
    assertUntouched();
    assert.deepEqual(
      [flow.givenUp.length, readdirSync(flow.inbox), flow.onward],
      [messages.length, ['door'], []],
    );
  });

  test('by a link to a file that was there before: the link itself is replaced or removed', async (t) => {
    const { flow, web, outside, secret, assertUntouched } = await besideASecret(t);
    for (const name of ['small', 'large', 'removed']) symlinkSync(secret, join(flow.inbox, name));
    symlinkSync(join(outside, 'absent'), join(flow.inbox, 'dangling'));
    await flow.send(
      web.offer('small', 'text'),
      web.offer('large', 'x'.repeat(LARGE)),
      web.offer('dangling', 'text'),
      web.message('removed', { fileOp: { remove: '' } }),
    );
    assertUntouched();
    assert.deepEqual([flow.files, flow.text('small')], [['dangling', 'large', 'small'], 'text']);
  });

  test('by the old name of a rename', async (t) => {
    const { flow, web, secret, outside, assertUntouched } = await besideASecret(t);
    await flow.send(
      ...['../inbox-outside/secret', secret].flatMap((from, index) => [
        web.message(`file${index}`, { ...describing('secret'), fileOp: { rename: from } }),
        web.message(`folder${index}`, {
          fileOp: { rename: index ? outside : '../inbox-outside', directory: '' },
        }),
      ]),
    );
    assertUntouched();
    assert.deepEqual(flow.files, []);
  });

  test('by a chain of links that each look harmless', async (t) => {
    const { flow, web, assertUntouched } = await besideASecret(t);
    await flow.send(web.offer('top/file', 'text'));
    await flow.send(web.message('a/b/up', { fileOp: { link: '../../top' } }));
    // As text this stays inside; on disk it would be made in top, two levels higher.
    await flow.send(web.message('a/b/up/out', { fileOp: { link: '../../inbox-outside' } }));
    assert.equal(readlinkSync(join(flow.inbox, 'top/out')), '../a/inbox-outside');
    await flow.send(web.message('b', { fileOp: { rename: 'a/b', directory: '' } }));
    assert.match(flow.givenUp.join(), /holds links/);
    await flow.send(web.offer('top/out/secret', 'text'), web.offer('a/b/up/inside', 'text'));
    assertUntouched();
    assert.equal(flow.text('top/inside'), 'text');
  });

  test('by a variable in a name, or the value of one', async (t) => {
    const { flow, web, assertUntouched } = await besideASecret(t, (it) => [
      'sourceFromMessage on',
      `directory ${it.inbox}/\${SOURCE}`,
    ]);
    await flow.send(
      web.offer('${HOME}/${YYYYMMDD}', 'text', { source: '${PBD}' }),
      web.offer('secret', 'text', { source: '../inbox-outside' }),
      web.offer('inbox-outside/secret', 'text', { source: '..' }),
    );
    assertUntouched();
    assert.deepEqual([flow.files, flow.givenUp.length], [['${PBD}/${HOME}/${YYYYMMDD}'], 2]);
  });

  test('by a file: URL, which is read only below baseDir', async (t) => {
    const prepare = (it) => write(it.path('inbox-out', 'open'), 'open');
    const flow = await Receiving.start(t, (it) => [`baseDir ${it.path('inbox-out')}`, 'delete on'], {
      prepare,
    });
    const base = flow.path('inbox-out');
    const secret = write(flow.path('inbox-outside', 'secret'), 'secret');
    symlinkSync(secret, join(base, 'link'));
    const messages = [
      ['file:/', secret],
      [`file:${flow.path('inbox-outside')}`, 'secret'],
      [`file:${base}/../inbox-outside`, 'secret'],
      [`file:${base}/%2e%2e/inbox-outside`, 'secret'],
      [`file:${base}`, 'other', '../inbox-outside/secret'],
      [`file:${base}`, 'link'],
      [`file://elsewhere.invalid${base}`, 'open'],
    ].flatMap(([baseUrl, relPath, retrievePath]) =>
      [6, undefined].map((size) => flow.web.message(relPath, { baseUrl, retrievePath, size })),
    );
    for (const message of messages) await flow.send(message);
    assert.deepEqual([flow.files, flow.givenUp.length, textOf(secret)], [[], messages.length, 'secret']);
    await flow.send(flow.web.message('open', { baseUrl: `file:${base}` }));
    assert.equal(flow.text('open'), 'open');
  });

  test('by a file: URL in a flow that names no baseDir', async (t) => {
    const { flow, web, outside } = await besideASecret(t);
    await flow.send(web.message('secret', { baseUrl: `file:${outside}` }));
    assert.deepEqual([flow.files, flow.givenUp.length], [[], 1]);
  });
});

test('set-uid, set-gid and sticky bits are dropped', async (t) => {
  const flow = await Receiving.start(t);
  await flow.send(
    flow.web.offer('a', 'text', { mode: '7755' }),
    flow.web.offer('b', 'x'.repeat(LARGE), { mode: '4755' }),
  );
  assert.deepEqual(
    flow.files.map((name) => statSync(join(flow.inbox, name)).mode & 0o7777),
    [0o755, 0o755],
  );
});

test('no message can touch a partial file, or give it a name', async (t) => {
  const flow = await Receiving.start(t);
  const { web } = flow;
  const answer = Promise.withResolvers();
  await flow.publish(web.offerBy('a', 'text', answer.resolve, { size: undefined }));
  const response = await answer.promise;
  response.write('te');
  const partial = await flow.until('a partial file', () => flow.files[0]);
  await flow.publish(
    web.offer(partial, 'other'),
    web.message(partial, { fileOp: { remove: '' } }),
    ...['rename', 'hlink', 'link'].map((kind) => web.message(kind, { fileOp: { [kind]: partial } })),
  );
  await flow.until('five refusals', () => flow.givenUp.length === 5);
  response.end('xt');
  await flow.settled();
  assert.deepEqual([flow.files, flow.text('a')], [['a'], 'text']);
});
