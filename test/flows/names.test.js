import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LARGE } from '../support/data-server.js';
import { foldNames, sameThreadDisk } from '../support/file-systems.js';
import { Receiving } from '../support/receiving.js';

const ODD_NAMES = [
  'a b.csv',
  'a%20b.csv',
  'a+b.csv',
  '100%',
  '#1',
  'what?x=1&y',
  'semi;colon',
  'back\\slash',
  'two\nlines',
  ' spaces ',
  '-rf',
  '.hidden',
  '...',
  '%2e%2e/x',
  't:1',
  't_1',
  'CON',
  'Montréal/météo 雪 🌧.txt',
  'n'.repeat(255),
  `${'folder-name/'.repeat(30)}deep`,
];
const LOOKALIKES = [
  ['Run.nc', 'run.nc'],
  ['\u00e9', 'e\u0301'],
  ['Data/x', 'data/x'],
];

async function foldingFlow(t, lines = []) {
  const flow = await Receiving.start(t, lines, { disk: sameThreadDisk });
  foldNames(t, flow.inbox);
  return flow;
}

test('odd names and their contents are kept over two hops', async (t) => {
  const relay = await Receiving.start(t);
  const end = await Receiving.start(t);
  await relay.send(
    ...ODD_NAMES.flatMap((name) => [
      relay.web.offer(name, name),
      relay.web.offer(`streamed/${name}`, name, { size: undefined }),
    ]),
  );
  for (const name of relay.files) end.web.files.set(name, readFileSync(join(relay.inbox, name)));
  await end.send(...relay.onward.map((message) => ({ ...message, baseUrl: end.web.url })));
  assert.equal(end.files.length, 2 * ODD_NAMES.length);
  for (const name of ODD_NAMES)
    assert.deepEqual([end.text(name), end.text(`streamed/${name}`)], [name, name]);
});

test('a name too long for the file system is refused at once', async (t) => {
  const flow = await Receiving.start(t);
  await flow.send(flow.web.offer('n'.repeat(300), 'text'), flow.web.offer(`new/${'n'.repeat(300)}`, 'text'));
  assert.deepEqual([flow.files, flow.waiting], [[], 0]);
  assert.equal(flow.givenUp.filter((cause) => cause.includes('cannot store that name')).length, 2);
});

test('a file and a folder never replace each other, and the later arrives once the way is clear', async (t) => {
  const flow = await Receiving.start(t);
  const { web } = flow;
  await flow.send(web.offer('file', 'one'), web.offer('folder/inside', 'two'));
  const removals = [
    web.message('file', { fileOp: { remove: '' } }),
    web.message('folder/inside', { fileOp: { remove: '' } }),
    web.message('folder', { fileOp: { remove: '', directory: '' } }),
  ];
  await flow.send(web.offer('file/inside', 'three'), web.offer('folder', 'four'));
  assert.deepEqual([flow.text('file'), flow.text('folder/inside'), flow.waiting], ['one', 'two', 2]);
  assert.equal(web.hits('folder'), 0);
  await flow.send(...removals);
  await flow.settled();
  assert.deepEqual([flow.text('file/inside'), flow.text('folder')], ['three', 'four']);
});

for (const [first, second] of LOOKALIKES) {
  test(`where ${first} and ${second} are one name, nothing done to one touches the other`, async (t) => {
    const flow = await foldingFlow(t);
    const { web } = flow;
    await flow.send(web.offer(first, 'mine'), web.offer('spare', 'spare'));
    const attempts = [
      () => web.offer(second, 'other'),
      () => web.offer(second, 'x'.repeat(LARGE)),
      () => web.offer(second, 'mine'),
      () => web.message(second, { fileOp: { link: 'spare' } }),
      () =>
        web.offer(second, 'spare', {
          fileOp: { rename: `${'../'.repeat(second.split('/').length - 1) || './'}spare` },
        }),
      () => web.message('taken', { fileOp: { rename: second } }),
    ];
    for (const attempt of attempts) await flow.send(attempt());
    assert.equal(flow.givenUp.filter((cause) => cause.includes('another file')).length, attempts.length);
    await flow.send(web.message(second, { fileOp: { remove: '' } }));
    assert.deepEqual([flow.files, flow.text(first)], [[first, 'spare'].sort(), 'mine']);
    await flow.send(web.offer(first, 'newer'));
    assert.equal(flow.text(first), 'newer');
  });
}

test('of two lookalikes that come together, one is refused', async (t) => {
  const flow = await foldingFlow(t);
  await flow.send(flow.web.offer('Run.nc', 'Run.nc'), flow.web.offer('run.nc', 'run.nc'));
  assert.deepEqual([flow.files.map((name) => flow.text(name)), flow.givenUp.length], [flow.announced, 1]);
});

test('with overwrite off, a skipped lookalike gains no right to remove the other', async (t) => {
  const flow = await foldingFlow(t, ['overwrite off']);
  await flow.send(flow.web.offer('Run.nc', 'mine'));
  await flow.send(flow.web.offer('run.nc', 'other'));
  await flow.send(flow.web.message('run.nc', { fileOp: { remove: '' } }));
  assert.equal(flow.text('Run.nc'), 'mine');
});

test('a rename that changes only the letter case keeps the file', async (t) => {
  const flow = await foldingFlow(t);
  await flow.send(flow.web.offer('run.nc', 'text'));
  await flow.send(flow.web.offer('Run.nc', 'text', { fileOp: { rename: 'run.nc' } }));
  assert.deepEqual([flow.files, flow.givenUp], [['Run.nc'], []]);
});
