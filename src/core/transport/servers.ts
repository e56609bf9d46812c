import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, posix } from 'node:path';
import { unescape } from 'node:querystring';
import type { Login } from '../config/flow-config.ts';
import { hideSecrets } from '../config/secrets.ts';
import { urlPath } from '../config/url-path.ts';
import { refusal } from '../errors.ts';
import { HOME, type Store } from './store.ts';
import {
  type ByteRange,
  type ChunkReader,
  type Listed,
  type RemoteFile,
  type Transport,
  type TransportSettings,
} from './transport.ts';

const IDLE_SERVERS_MAX = 1000;

/** One account on one SFTP, FTP or S3 server. */
export interface FileServer extends Store {
  read(path: string, size: number): Promise<Uint8Array>;
  get(path: string, range: ByteRange | undefined, signal: AbortSignal, reader: ChunkReader): Promise<void>;
  list(path: string): Promise<Listed[]>;
  close(): void;
}

export interface Account extends Login {
  readonly scheme: string;
  /** An IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number | undefined;
  /** For messages. It has no secret. */
  readonly label: string;
  /** Whether the user named this server, rather than only an announcement. */
  readonly isNamed: boolean;
}

/** The folder that a URL names. With no path at all, that is the login directory. */
export function folderAt(url: string): string {
  return unescape(urlPath(url)) || (/^s?ftps?:/i.test(url) ? HOME : '/');
}

async function digestOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const hasher = createHash('sha256');
  for await (const chunk of chunks) hasher.update(chunk);
  return hasher.digest('base64');
}

/** The transport of a protocol whose URLs name an account and a path. */
export class ServerTransport implements Transport {
  readonly #settings: TransportSettings;
  readonly #open: (account: Account) => FileServer;
  readonly #servers = new Map<string, FileServer>();
  #latest: { readonly url: string; readonly server: FileServer; readonly folder: string } | undefined;

  constructor(settings: TransportSettings, open: (account: Account) => FileServer) {
    this.#settings = settings;
    this.#open = open;
  }

  async read(file: RemoteFile): Promise<Uint8Array> {
    const [server, path] = this.#locate(file);
    return server.read(path, file.size ?? 0);
  }

  stream(file: RemoteFile, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.range(file, undefined, signal, reader);
  }

  readonly range = async (
    file: RemoteFile,
    range: ByteRange | undefined,
    signal: AbortSignal,
    reader: ChunkReader,
  ): Promise<void> => {
    const [server, path] = this.#locate(file);
    return server.get(path, range, signal, reader);
  };

  readonly list = async (folder: RemoteFile): Promise<Listed[]> => {
    const [server, path] = this.#locate(folder);
    return server.list(path);
  };

  readonly stat = async (file: RemoteFile): Promise<Listed | undefined> => {
    const [server, path] = this.#locate(file);
    return server.stat(path);
  };

  readonly storeAt = (url: string): Store => this.#locate({ baseUrl: url, relPath: '' })[0];

  readonly remove = async (file: RemoteFile, copy: string): Promise<void> => {
    const [server, path] = this.#locate(file);
    const before = await server.stat(path);
    if (!before || (await isSameFile(server, path, copy))) return;
    // The source may have written a new version since the one that was announced.
    let digest = '';
    await server.get(path, undefined, new AbortController().signal, async (chunks) => {
      digest = await digestOf(chunks);
    });
    const isCopied = digest === (await digestOf(createReadStream(copy)));
    if (!isCopied || JSON.stringify(before) !== JSON.stringify(await server.stat(path)))
      throw new Error(`${path} has changed since it was announced`);
    await server.remove(path);
  };

  close(): void {
    for (const server of this.#servers.values()) server.close();
  }

  #locate({ baseUrl: url, relPath, retrievePath }: RemoteFile): [server: FileServer, path: string] {
    if (this.#latest?.url !== url) this.#latest = { url, server: this.#serverAt(url), folder: folderAt(url) };
    const path = posix.join(this.#latest.folder, retrievePath ?? relPath);
    if (path.includes('\0')) throw refusal('its path holds a NUL character');
    return [this.#latest.server, path];
  }

  #serverAt(text: string): FileServer {
    const url = URL.parse(text);
    if (!url?.hostname) throw refusal(`${hideSecrets(text)} is not a valid URL`);
    const key = `${url.protocol}//${url.username}:${url.password}@${url.host}`;
    let server = this.#servers.get(key);
    if (server) return server;
    const login = this.#settings.loginFor(url);
    const account: Account = {
      ...login,
      scheme: url.protocol.slice(0, -1),
      host: url.hostname.replace(/^\[(.*)\]$/, '$1'),
      port: Number(url.port) || undefined,
      user: unescape(url.username) || login?.user,
      password: unescape(url.password) || login?.password,
      label: `${url.protocol}//${url.host}`,
      isNamed: login !== undefined,
    };
    server = this.#open(account);
    // Their connections end by themselves when idle.
    if (this.#servers.size >= IDLE_SERVERS_MAX) this.#servers.clear();
    this.#servers.set(key, server);
    return server;
  }
}

/** A server may export the very folder that holds the copy. A marker put beside the copy shows that. */
async function isSameFile(server: FileServer, path: string, copy: string): Promise<boolean> {
  if (basename(copy).toLowerCase() !== posix.basename(path).toLowerCase()) return false;
  const name = `.pitcher-${randomUUID()}`;
  const marker = join(dirname(copy), name);
  await writeFile(marker, '');
  try {
    return (await server.stat(posix.join(posix.dirname(path), name))) !== undefined;
  } finally {
    await rm(marker, { force: true });
  }
}
