import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { SMALL_FILE_BYTES } from '../../src/core/disk/entry.ts';
import { asFailure } from '../../src/core/errors.ts';
import { write } from './pitcher.js';

const NAMES = ['a b', 'a%20b', 'a+b', '100%', '#1', 'what?x=1&y', 'semi;colon', 'météo/雪 🌧', 'x/y/z.gz'];
const isRetried = (error) => asFailure(error).policy === 'retry';

async function streamed(transport, file) {
  let bytes;
  await transport.stream(file, new AbortController().signal, async (chunks) => {
    bytes = await buffer(chunks);
  });
  return bytes;
}

/**
 * Declares the tests that every Transport must pass. `open(t)` resolves with `{ transport, baseUrl, folder }`,
 * where `baseUrl` serves the local `folder`, and leaves its cleaning up to `t.after`.
 */
export function transportConformance(name, open) {
  test(`the ${name} transport`, async (suite) => {
    const { transport, baseUrl, folder } = await open(suite);
    const put = (relPath, bytes) => {
      write(join(folder, relPath), bytes);
      return { baseUrl, relPath, size: bytes.length };
    };
    const assertFetches = async (file, bytes) => {
      assert.deepEqual(await streamed(transport, file), bytes);
      if (bytes.length > SMALL_FILE_BYTES) return;
      for (const proof of [undefined, { accepts: (some) => bytes.equals(some) }]) {
        assert.deepEqual(Buffer.from(await transport.read(file, proof)), bytes);
      }
    };
    const large = randomBytes(5 * 2 ** 20 + 1);

    await suite.test('gives the bytes of a file of any size', async () => {
      for (const size of [0, 1, SMALL_FILE_BYTES, SMALL_FILE_BYTES + 1, large.length]) {
        await assertFetches(put(`size-${size}`, large.subarray(0, size)), large.subarray(0, size));
      }
    });

    await suite.test('streams a file of unknown size', async () => {
      assert.deepEqual(await streamed(transport, { ...put('unknown', large), size: undefined }), large);
    });

    await suite.test('keeps odd names apart, with or without a leading slash', async () => {
      for (const file of NAMES.map((relPath) => put(relPath, Buffer.from(relPath)))) {
        await assertFetches(file, Buffer.from(file.relPath));
        await assertFetches({ ...file, relPath: `/${file.relPath}` }, Buffer.from(file.relPath));
      }
    });

    await suite.test('gives each of many requests its own answer, missing files among them', async () => {
      const names = Array.from({ length: 300 }, (_, index) => `many/${1000 + index}`);
      const isThere = (index) => index % 7 !== 0;
      const answers = names.map(async (relPath, index) => {
        const bytes = Buffer.from(relPath);
        const file = isThere(index) ? put(relPath, bytes) : { baseUrl, relPath, size: bytes.length };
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
      await assertFetches(put(file.relPath, Buffer.from('text')), Buffer.from('text'));
    });

    await suite.test('does not read a large file that was announced as small', async () => {
      await assert.rejects(
        transport.read({ ...put('grown', large), size: 4 }, { accepts: () => true }),
        isRetried,
      );
    });

    await suite.test('ends a stream on an abort or a failed reader, and keeps no slot for it', async () => {
      const file = put('interrupted', large);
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
      await assertFetches(file, large);
    });

    if (transport.range) {
      await suite.test('gives any range of a file, several at once, and no byte past its end', async () => {
        const file = put('ranged', large);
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

    if (!transport.remove) return;
    await suite.test('removes an original only for a true copy', async () => {
      const file = put('original', Buffer.from('text'));
      const original = join(folder, 'original');
      await transport.remove(file, original);
      await assert.rejects(transport.remove(file, write(join(folder, 'copy'), 'tent')));
      assert.ok(existsSync(original));
      await transport.remove(file, write(join(folder, 'copy'), 'text'));
      assert.ok(!existsSync(original));
    });
  });
}
