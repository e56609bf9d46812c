import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { PAGE_HEADERS } from './contract.ts';

const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
};

export interface PageFile {
  readonly body: Uint8Array<ArrayBuffer>;
  readonly headers: Readonly<Record<string, string>>;
}

/** One of the window's built files, and nothing else on the disk. */
export async function pageFile(packageRoot: string, pathname: string): Promise<PageFile | undefined> {
  const name = pathname === '/' ? 'index.html' : /^\/(assets\/[\w-]+\.\w+)$/.exec(pathname)?.[1];
  const type = name && TYPES[extname(name)];
  const body = type && (await readFile(join(packageRoot, 'dist', 'window', name)).catch(() => undefined));
  return body ? { body, headers: { ...PAGE_HEADERS, 'content-type': type } } : undefined;
}
