import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { SMALL_FILE_BYTES } from '../../src/core/disk/entry.ts';
import { asFailure } from '../../src/core/errors.ts';
import { Putter } from '../../src/core/transport/store.ts';
import { folderAt } from '../../src/core/transport/servers.ts';
import { filesIn, Site, until, write } from './pitcher.js';

const NAMES = ['a b', 'a%20b', 'a+b', '100%', '#1', 'what?x=1&y', 'semi;colon', 'météo/雪 🌧', 'x/y/z.gz'];
const isRetried = (error) => asFailure(error).policy === 'retry';

async function streamed(transport, file) {
  let bytes;
  await transport.stream(file, new AbortController().signal, async (chunks) => {
    bytes = await buffer(chunks);
  });
  return bytes;
}

function onDisk(folder) {
  return {
    write: (relPath, bytes) => write(join(folder, relPath), bytes),
    read: (relPath) => readFileSync(join(folder, relPath)),
    namesIn: (relPath) => filesIn(join(folder, relPath)),
  };
}

async function* inChunks(bytes, failure) {
  const end = failure ? bytes.length - 1 : bytes.length;
  for (let at = 0; at < end; at += 700_001) yield bytes.subarray(at, Math.min(at + 700_001, end));
  if (failure) throw failure;
}

/**
 * Declares the tests that every Transport must pass. `open(t)` resolves with `{ transport, baseUrl, folder }`,
 * where `baseUrl` serves the local `folder`, and leaves its cleaning up to `t.after`. A server with no such
 * folder gives `backDoor` in its place, another way to its files. One that takes files gives a `readOnlyUrl` for
 * the same place, and one with no index pages gives `lists: false`.
 */
export function transportConformance(name, open) {
  test(`the ${name} transport`, async (suite) => {
    const {
      transport,
      baseUrl,
      folder,
      readOnlyUrl,
      lists = transport.list,
      backDoor = onDisk(folder),
    } = await open(suite);
    const put = async (relPath, bytes) => {
      await backDoor.write(relPath, bytes);
      return { baseUrl, relPath, size: bytes.length };
    };
    const assertFetches = async (file, bytes) => {
      assert.ok(bytes.equals(await streamed(transport, file)), file.relPath);
      if (bytes.length > SMALL_FILE_BYTES) return;
      for (const proof of [undefined, { accepts: (some) => bytes.equals(some) }]) {
        assert.deepEqual(Buffer.from(await transport.read(file, proof)), bytes);
      }
    };
    const large = randomBytes(17 * 2 ** 20 + 1);

    await suite.test('gives the bytes of a file of any size', async () => {
      for (const size of [0, 1, SMALL_FILE_BYTES, SMALL_FILE_BYTES + 1, large.length]) {
        await assertFetches(await put(`size-${size}`, large.subarray(0, size)), large.subarray(0, size));
      }
    });

    await suite.test('streams a file of unknown size', async () => {
      assert.deepEqual(
        await streamed(transport, { ...(await put('unknown', large)), size: undefined }),
        large,
      );
    });

    await suite.test('keeps odd names apart, with or without a leading slash', async () => {
      for (const relPath of NAMES) {
        const file = await put(relPath, Buffer.from(relPath));
        await assertFetches(file, Buffer.from(file.relPath));
        await assertFetches({ ...file, relPath: `/${file.relPath}` }, Buffer.from(file.relPath));
      }
    });

    await suite.test('gives each of many requests its own answer, missing files among them', async () => {
      const names = Array.from({ length: 300 }, (_, index) => `many/${1000 + index}`);
      const isThere = (index) => index % 7 !== 0;
      const answers = names.map(async (relPath, index) => {
        const bytes = Buffer.from(relPath);
        const file = isThere(index) ? await put(relPath, bytes) : { baseUrl, relPath, size: bytes.length };
        return Buffer.from(await transport.read(file, { accepts: () => true })).toString();
      });
      assert.deepEqual(
        (await Promise.allSettled(answers)).map(({ value }) => value),
        names.map((relPath, index) => (isThere(index) ? relPath : undefined)),
      );
    });

    await suite.test('has a missing file retried, and finds it once it is there', async () => {
      const file = { baseUrl, relPath: 'late/file', size: 4 };
      await assert.rejects(transport.read(file), isRetried);
      await assert.rejects(streamed(transport, file), isRetried);
      await assertFetches(await put(file.relPath, Buffer.from('text')), Buffer.from('text'));
    });

    await suite.test('does not read a large file that was announced as small', async () => {
      await assert.rejects(
        transport.read({ ...(await put('grown', large)), size: 4 }, { accepts: () => true }),
        isRetried,
      );
    });

    await suite.test('ends a stream on an abort or a failed reader, and keeps no slot for it', async () => {
      const file = await put('interrupted', large.subarray(0, 5 * 2 ** 20));
      const cause = new Error('the reader failed');
      await assert.rejects(transport.stream(file, AbortSignal.abort(), buffer));
      for (let round = 0; round < 20; round++) {
        const abort = new AbortController();
        await assert.rejects(
          transport.stream(file, abort.signal, () => Promise.reject(cause)),
          cause,
        );
        await assert.rejects(
          transport.stream(file, abort.signal, async (chunks) => {
            for await (const _ of chunks) abort.abort();
          }),
        );
      }
      await assertFetches(file, large.subarray(0, file.size));
    });

    if (transport.range) {
      await suite.test('gives any range of a file, several at once, and no byte past its end', async () => {
        const file = await put('ranged', large);
        const ranges = [
          [0, 1],
          [0, large.length],
          [1, 2 ** 20],
          [3_000_001, 700_000],
          [large.length - 1, 1],
          [large.length - 5, 100],
        ];
        await Promise.all(
          ranges.map(async ([offset, size]) => {
            let bytes;
            await transport.range(file, { offset, size }, new AbortController().signal, async (chunks) => {
              bytes = await buffer(chunks);
            });
            assert.ok(bytes.equals(large.subarray(offset, offset + size)), `${size} bytes at ${offset}`);
          }),
        );
      });
    }

    if (lists) {
      await suite.test(
        'lists a folder with odd names, and tells the exact size and time of each',
        async () => {
          const names = [...NAMES, '<b>&amp;', "it's", '-rf', '*', 'empty'];
          const sizeOf = (name) => (name === 'empty' ? 0 : 3000 + name.length);
          for (const name of names) await put(`to list [1]/${name}`, Buffer.alloc(sizeOf(name)));
          const entries = await transport.list({ baseUrl, relPath: 'to list [1]' });
          assert.deepEqual(
            entries.map(({ name, kind }) => `${kind} ${name}`).sort(),
            names
              .map((name) => (name.includes('/') ? `folder ${name.split('/')[0]}` : `file ${name}`))
              .sort(),
          );
          for (const entry of entries.filter(({ kind }) => kind === 'file')) {
            const exact = await transport.stat({ baseUrl, relPath: `to list [1]/${entry.name}` });
            // Apache gives no length for an empty file.
            assert.equal(exact.size ?? 0, sizeOf(entry.name));
            assert.ok(Math.abs(exact.mtime - Date.now()) < 600_000);
            assert.equal(entry.size ?? exact.size, sizeOf(entry.name));
            assert.ok(Math.abs(entry.mtime - exact.mtime) <= (entry.rough === undefined ? 1000 : 60_000));
          }
          assert.equal(await transport.stat({ baseUrl, relPath: 'to list [1]/absent' }), undefined);
        },
      );

      await suite.test('lists more names than one answer holds', async () => {
        const names = Array.from({ length: 1100 }, (_, index) => String(10_000 + index));
        for (const name of names) await put(`long/${name}`, Buffer.alloc(0));
        const entries = await transport.list({ baseUrl, relPath: 'long' });
        assert.deepEqual(entries.map(({ name }) => name).sort(), names);
      });
    }

    if (readOnlyUrl) {
      const send = (url, relPath, content) => {
        const path = `${folderAt(url)}/${relPath}`.replace('//', '/');
        const upload = { path, temporary: `${path}.part`, folderMode: 0o775 };
        return new Putter(transport.storeAt(url)).put(upload, content, { mode: 0o644 }, suite.signal);
      };

      await suite.test('puts files of any size and name in new folders, and replaces them', async () => {
        const sent = new Map(NAMES.map((name) => [name, Buffer.from(name)]));
        for (const size of [0, SMALL_FILE_BYTES]) sent.set(`size-${size}`, large.subarray(0, size));
        await Promise.all(
          sent.keys().map((name) => send(baseUrl, `new/in/${name}`, Buffer.from('the first version'))),
        );
        await Promise.all(sent.entries().map(([name, bytes]) => send(baseUrl, `new/in/${name}`, bytes)));
        for (const [size, known] of [
          [0, true],
          [200_000, false],
          [16 * 2 ** 20, true],
          [large.length, true],
          [large.length - 1, false],
        ]) {
          const bytes = large.subarray(0, size);
          sent.set(`streamed-${size}`, bytes);
          await send(baseUrl, `new/in/streamed-${size}`, {
            size: known ? size : undefined,
            chunks: inChunks(bytes),
          });
        }
        assert.deepEqual(await backDoor.namesIn('new/in'), [...sent.keys()].sort());
        for (const [name, bytes] of sent)
          assert.ok(bytes.equals(await backDoor.read(`new/in/${name}`)), name);
      });

      await suite.test('keeps the old file, and nothing else, if the new one breaks off', async () => {
        await put('kept/file', Buffer.from('old'));
        for (const bytes of [large.subarray(0, 200_000), large]) {
          const content = { size: bytes.length, chunks: inChunks(bytes, new Error('wrong checksum')) };
          await assert.rejects(send(baseUrl, 'kept/file', content), /wrong checksum/);
          await until('no debris', async () => (await backDoor.namesIn('kept')).join() === 'file');
          assert.equal(String(await backDoor.read('kept/file')), 'old');
        }
      });

      await suite.test('fails an upload or a removal that is denied', async () => {
        await put('denied/old', Buffer.from('old'));
        for (const content of [Buffer.from('new'), { size: large.length, chunks: inChunks(large) }])
          await assert.rejects(send(readOnlyUrl, 'denied/new', content), isRetried);
        const old = `${folderAt(readOnlyUrl)}/denied/old`.replace('//', '/');
        await assert.rejects(transport.storeAt(readOnlyUrl).remove(old), isRetried);
        assert.deepEqual(await backDoor.namesIn('denied'), ['old']);
      });

      await suite.test('removes a file from its store, twice without complaint', async () => {
        await put('removed/file', Buffer.from('old'));
        for (const _ of [1, 2])
          await transport.storeAt(baseUrl).remove(`${folderAt(baseUrl)}/removed/file`.replace('//', '/'));
        assert.deepEqual(await backDoor.namesIn('removed'), []);
      });
    }

    if (!transport.remove) return;
    await suite.test('removes an original only for a true copy', async () => {
      const file = await put('moved/original', Buffer.from('text'));
      const copy = new Site(suite).path('original');
      if (folder) await transport.remove(file, join(folder, file.relPath));
      await assert.rejects(transport.remove(file, write(copy, 'tent')));
      assert.deepEqual(await backDoor.namesIn('moved'), ['original']);
      await transport.remove(file, write(copy, 'text'));
      assert.deepEqual(await backDoor.namesIn('moved'), []);
    });
  });
}
