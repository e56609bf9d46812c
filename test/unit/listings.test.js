import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readIndexPage } from '../../src/core/transport/http-listing.ts';
import { ListingClock } from '../../src/core/transport/listing-time.ts';
import { readXml } from '../../src/core/transport/s3-bucket.ts';
import { Putter } from '../../src/core/transport/store.ts';

test('listing times are read in each usual form, year and time zone', () => {
  const now = Date.parse('2027-01-01T00:30Z');
  for (const [text, zone, expected] of [
    ['2026-07-04 09:05', 'UTC', '2026-07-04T09:05Z'],
    ['04-Jul-2026 09:05', 'America/Toronto', '2026-07-04T13:05Z'],
    ['2026-Dec-04 09:05:59', 'America/Toronto', '2026-12-04T14:05Z'],
    ['07-04-26 12:05AM', 'Asia/Kolkata', '2026-07-03T18:35Z'],
    ['12-31-99 12:05PM', 'UTC', '1999-12-31T12:05Z'],
    ['Dec 31 23:59', 'UTC', '2026-12-31T23:59Z'],
    ['Jan  1 09:00', 'Asia/Tokyo', '2027-01-01T00:00Z'],
    ['Mar 10 2019', 'UTC', '2019-03-10T00:00Z'],
    ['Foo 10 2019', 'UTC', undefined],
  ]) {
    assert.equal(new ListingClock(zone, now).read(text), expected && Date.parse(expected), text);
  }
});

test('an index page gives only the links that lead straight into its folder', async () => {
  const links = [
    'plain',
    './dotted',
    '/a%20b/absolute',
    'http://127.0.0.1/a b/full/',
    'x&amp;y',
    '.hidden',
    '100%',
    'météo',
  ];
  const others = [
    '../',
    '/',
    '?C=N;O=D',
    '#top',
    'deep/er',
    'a%2Fb',
    '/elsewhere/x',
    'http://127.0.0.2/a%20b/x',
    'mailto:x',
    'x?y',
  ];
  const page = Buffer.from([...links, ...others].map((link) => `<A HREF="${link}">text</A>`).join('\n'));
  const bytes = Array.from(page, (byte) => Uint8Array.of(byte));
  const entries = await readIndexPage(new URL('http://127.0.0.1/a%20b/'), 'text/html', bytes, undefined);
  assert.deepEqual(
    entries.map(({ name, kind }) => (kind === 'folder' ? `${name}/` : name)),
    ['plain', 'dotted', 'absolute', 'full/', 'x&y', '.hidden', '100%', 'météo'],
  );
});

test('an XML answer that was cut short has no root', async () => {
  const text = '<Result><Item><Key>a&amp;b</Key></Item><More>false</More></Result>';
  const whole = await readXml(text);
  assert.deepEqual([whole.get('Result'), whole.get('Item')], [[{ More: 'false' }], [{ Key: 'a&b' }]]);
  assert.equal((await readXml(text.replace('</Result>', ''))).get('Result'), undefined);
});

test('where the new file cannot take its name, the old one keeps it', async () => {
  const files = new Map([['/file', 'old']]);
  const store = {
    write: async (path, text) => void files.set(path, text),
    stat: async (path) => files.has(path) && { kind: 'file' },
    remove: async (path) => void files.delete(path),
    async rename(from, to) {
      if (files.get(from) === 'new') throw new Error('denied');
      files.set(to, files.get(from)).delete(from);
    },
  };
  await assert.rejects(new Putter(store).put({ path: '/file', temporary: '/part' }, 'new', {}), /denied/);
  assert.deepEqual([...files], [['/file', 'old']]);
});
