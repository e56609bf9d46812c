import { readdir, stat } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join, relative, sep } from 'node:path';
import escapeHtml from 'escape-html';
import send from 'send';
import { z } from 'zod';
import { Confinement } from '../../src/core/disk/confinement.ts';
import type { Disk } from '../../src/core/disk/disk.ts';
import { asFailure, refusal } from '../../src/core/errors.ts';
import type { PathRecords } from '../../src/core/ledger/paths.ts';
import { NO_BYTES, pack, type Parcel } from '../../src/core/link/parcels.ts';
import { CODE, MAX_BATCH_FILES, type Receipt } from '../../src/core/link/protocol.ts';
import type { Recipient } from '../../src/core/message/scope.ts';
import { encodePath } from '../../src/core/transport/transport.ts';
import { sendBytes } from './byte-ranges.ts';
import { type Holding, PUBLIC_SHELF } from './holdings.ts';
import { parsed, readBody, reply } from './replies.ts';
import type { Shelves } from './shelves.ts';

const NOT_FOUND = refusal('not found', 404);
const pathsSchema = z.array(z.string()).max(MAX_BATCH_FILES);

/** Told of each plain download that reached the end of its file. */
export type Pulled = (
  file: Pick<Holding, 'relPath' | 'shelf'>,
  address: string,
  user: string | undefined,
) => void;

function isHidden(name: string): boolean {
  return name.startsWith('.');
}

/** Serves the pump's files over plain GET, and to links by their own quicker ways. With no login, only the public tree. */
export class Tree {
  readonly #shelves: Shelves;
  readonly #disk: Disk;
  readonly #stored: PathRecords;
  readonly #pulled: Pulled;

  constructor(shelves: Shelves, disk: Disk, stored: PathRecords, pulled: Pulled) {
    this.#pulled = pulled;
    this.#shelves = shelves;
    this.#disk = disk;
    this.#stored = stored;
  }

  /** GET and HEAD, with ranges and index pages. Hidden names, and so partial files, are never served. */
  async servePlain(
    request: IncomingMessage,
    response: ServerResponse,
    pathname: string,
    recipient: Recipient | undefined,
  ): Promise<void> {
    const relPath = decodePath(pathname);
    if (relPath.split('/').some(isHidden)) throw NOT_FOUND;
    const shelf = this.#shelves.find(relPath.slice(1), recipient);
    const root = this.#shelves.folderOf(shelf);
    const { real, isFolder } = await this.#resolve(root, relPath);
    const inside = relative(new Confinement().resolve(root, root), real).split(sep);
    if (inside.some(isHidden)) throw NOT_FOUND;
    // What users upload must not run as a page of this origin.
    response.setHeader('content-security-policy', 'sandbox').setHeader('x-content-type-options', 'nosniff');
    if (shelf !== PUBLIC_SHELF) response.setHeader('cache-control', 'private, no-store');
    if (!isFolder) {
      const { remoteAddress = '' } = request.socket;
      const place = { relPath: inside.join('/'), shelf };
      this.#shelves.serving(place, response);
      response.once('finish', () => {
        if (request.method === 'GET' && reachedEnd(response))
          this.#pulled(place, remoteAddress, recipient?.user);
      });
      send(request, `/${encodePath(place.relPath)}`, { root, index: false }).pipe(response);
    } else if (pathname.endsWith('/')) {
      response
        .writeHead(200, { 'content-type': 'text/html; charset=utf-8' })
        .end(await indexPage(real, relPath));
    } else {
      reply(response.setHeader('location', `/${encodePath(relPath)}/`), 301, 'moved');
    }
  }

  async serveFile(
    response: ServerResponse,
    relPath: string,
    recipient: Recipient | undefined,
  ): Promise<void> {
    const { real, isFolder } = await this.#resolve(this.#rootFor(relPath, recipient), relPath);
    if (isFolder) throw NOT_FOUND;
    await sendBytes(response, real);
  }

  async serveBatch(
    request: IncomingMessage,
    response: ServerResponse,
    recipient: Recipient | undefined,
  ): Promise<void> {
    const paths = parsed(pathsSchema, await readBody(request));
    response.end(
      pack(
        await Promise.all(paths.map((relPath) => this.#parcel(this.#rootFor(relPath, recipient), relPath))),
      ),
    );
  }

  #rootFor(relPath: string, recipient: Recipient | undefined): string {
    return this.#shelves.folderOf(this.#shelves.find(relPath, recipient));
  }

  async #parcel(root: string, relPath: string): Promise<Parcel<Receipt>> {
    try {
      const bytes = await this.#disk.readSmall({ root, path: this.#pathOf(root, relPath) });
      if (bytes) return { label: { code: CODE.found }, bytes };
      return { label: { code: CODE.wrongBytes, message: 'the file is larger now' }, bytes: NO_BYTES };
    } catch (error) {
      const missing = asFailure(error).code !== undefined;
      const label = missing
        ? { code: CODE.notFound, message: 'not found' }
        : { code: CODE.tryAgain, message: 'cannot be read' };
      return { label, bytes: NO_BYTES };
    }
  }

  /** A hidden name is served only if a source sent that very file. */
  #pathOf(root: string, relPath: string): string {
    const names = relPath.split('/');
    if (relPath.includes('\0') || (sep !== '/' && relPath.includes(sep)) || names.includes('..'))
      throw NOT_FOUND;
    const path = join(root, relPath);
    if (names.some(isHidden) && !this.#stored.get(path)?.stamp) throw NOT_FOUND;
    return path;
  }

  async #resolve(root: string, relPath: string): Promise<{ real: string; isFolder: boolean }> {
    try {
      const real = new Confinement().resolve(root, this.#pathOf(root, relPath));
      const stats = await stat(real);
      if (stats.isFile() || stats.isDirectory()) return { real, isFolder: stats.isDirectory() };
    } catch {
      // Why a path cannot be had is none of the caller's business.
    }
    throw NOT_FOUND;
  }
}

function reachedEnd(response: ServerResponse): boolean {
  const [, last, size] = /-(\d+)\/(\d+)$/.exec(String(response.getHeader('content-range'))) ?? [];
  return response.statusCode === 200 || (response.statusCode === 206 && Number(last) + 1 === Number(size));
}

function decodePath(pathname: string): string {
  try {
    return decodeURIComponent(pathname);
  } catch {
    throw refusal('the path is not valid percent-encoded UTF-8', 400);
  }
}

async function indexPage(folder: string, relPath: string): Promise<string> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !isHidden(name));
  const links = entries.map((entry) => {
    const slash = entry.isDirectory() ? '/' : '';
    return `<a href="${escapeHtml(encodeURIComponent(entry.name))}${slash}">${escapeHtml(entry.name)}${slash}</a>`;
  });
  const title = `Index of ${escapeHtml(relPath)}`;
  return `<!doctype html>\n<title>${title}</title>\n<h1>${title}</h1>\n<pre>\n${links.join('\n')}\n</pre>\n`;
}
