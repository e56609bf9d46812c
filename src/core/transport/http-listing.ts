import { unescape } from 'node:querystring';
import { Failure } from '../errors.ts';
import { ListingClock } from './listing-time.ts';
import type { Listed } from './transport.ts';

const PAGE_BYTES_MAX = 256 * 2 ** 20;
const PLAIN_LINK = /^[^:/?#\\.\s][^:/?#\\]*\/?$/;
const DETAILS = /^\s*(\d[\w/-]+[ T]+\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?)\s+(\S+)/;
const DETAILS_LENGTH_MAX = 200;

/** The last segment of a link that leads straight into the page's folder, with its slash if it has one. */
function childOf(page: URL, link: string): string | undefined {
  if (PLAIN_LINK.test(link)) return unescape(link);
  const url = URL.parse(link, page.href);
  if (url?.origin !== page.origin || url.search !== '') return undefined;
  const [folder, path] = [unescape(new URL('.', page).pathname), unescape(url.pathname)];
  return path.startsWith(folder) && path.length > folder.length ? path.slice(folder.length) : undefined;
}

async function* textOf(page: URL, chunks: AsyncIterable<Uint8Array>): AsyncIterable<string> {
  const decoder = new TextDecoder();
  let length = 0;
  for await (const chunk of chunks) {
    if ((length += chunk.length) > PAGE_BYTES_MAX)
      throw new Failure('retry', `${page.href} is longer than 256 MiB`);
    yield decoder.decode(chunk, { stream: true });
  }
}

/** nginx's `autoindex_format json`. */
function fromJson(page: URL, text: string): Listed[] {
  const items: unknown = JSON.parse(text);
  if (!Array.isArray(items)) throw new Failure('retry', `${page.href} is not an index page`);
  return (items as Record<string, unknown>[]).map(({ name, type, size, mtime }) => ({
    name: typeof name === 'string' ? name : '',
    kind: type === 'directory' ? 'folder' : 'file',
    size: typeof size === 'number' ? size : undefined,
    mtime: Date.parse(String(mtime)) || undefined,
  }));
}

/** Reads the links of an index page, with the time and size that Apache and nginx write after each. */
export async function readIndexPage(
  page: URL,
  contentType: string,
  chunks: AsyncIterable<Uint8Array>,
  timeZone: string | undefined,
): Promise<Listed[]> {
  const texts = textOf(page, chunks);
  if (/json/i.test(contentType)) return fromJson(page, (await Array.fromAsync(texts)).join(''));

  const clock = new ListingClock(timeZone);
  const found = new Map<string, Listed>();
  let child: string | undefined;
  let details = '';
  let inLink = false;
  const endRow = (): void => {
    if (child === undefined) return;
    const [, time = '', size = ''] = DETAILS.exec(details) ?? [];
    const isFolder = child.endsWith('/');
    const name = isFolder ? child.slice(0, -1) : child;
    // An icon may link to the same file.
    if (!name.includes('/') && (time !== '' || !found.has(name))) {
      found.set(name, {
        name,
        kind: isFolder ? 'folder' : 'file',
        size: /^\d+$/.test(size) ? Number(size) : undefined,
        mtime: clock.read(time),
        rough: time && `${time} ${size}`,
      });
    }
    child = undefined;
  };
  const { Parser } = await import('htmlparser2');
  const parser = new Parser({
    onopentag(tag, { href }) {
      if (tag !== 'a') return void (details += ' ');
      endRow();
      [child, details, inLink] = [href ? childOf(page, href) : undefined, '', true];
    },
    onclosetag: (tag) => void (inLink &&= tag !== 'a'),
    ontext(text) {
      if (!inLink && details.length < DETAILS_LENGTH_MAX) details += text.replace(/\s{2,}/g, ' ');
    },
    onend: endRow,
  });
  for await (const text of texts) parser.write(text);
  parser.end();
  return [...found.values()];
}
