import { addAbortListener, once } from 'node:events';
import { posix } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import type { Client } from 'basic-ftp';
import { describe, Failure, refusal } from '../errors.ts';
import { formatTime } from '../message/time.ts';
import { FTP_CONNECTIONS, FtpPool } from './ftp-pool.ts';
import { Gate } from './gate.ts';
import { ListingClock } from './listing-time.ts';
import type { Account, FileServer } from './servers.ts';
import { type Content, HOME, type WriteAttributes } from './store.ts';
import {
  type ByteRange,
  type ChunkReader,
  collectSmall,
  type Listed,
  NoRanges,
  type TransportSettings,
} from './transport.ts';

const NOT_IMPLEMENTED = [500, 501, 502, 504];

/** The code of a server's refusal; nothing for any other error. */
function replyCode(error: unknown): number | undefined {
  return error instanceof Error && error.name === 'FTPError'
    ? (error as Error & { code: number }).code
    : undefined;
}

async function unlessRefused<Result>(asked: Promise<Result>): Promise<Result | undefined> {
  try {
    return await asked;
  } catch (error) {
    if ((replyCode(error) ?? 0) >= 500) return undefined;
    throw error;
  }
}

/** An FTP or FTPS account. */
export class FtpServer implements FileServer {
  readonly #label: string;
  readonly #settings: TransportSettings;
  readonly #pool: FtpPool;
  readonly #gate: Gate;

  constructor(account: Account, settings: TransportSettings) {
    this.#label = account.label;
    this.#settings = settings;
    this.#pool = new FtpPool(account, settings);
    this.#gate = new Gate(account.label, FTP_CONNECTIONS);
  }

  async read(path: string, size: number): Promise<Uint8Array> {
    let bytes: Uint8Array = new Uint8Array();
    await this.get(path, undefined, undefined, async (chunks) => {
      bytes = await collectSmall(chunks, size);
    });
    return bytes;
  }

  get(
    path: string,
    range: ByteRange | undefined,
    signal: AbortSignal | undefined,
    reader: ChunkReader,
  ): Promise<void> {
    const work = async (client: Client, native: string): Promise<void> => {
      const through = new PassThrough().on('error', () => {});
      const begun = Promise.withResolvers<void>();
      // The library ends its destination even on a failure, so only the server's last word ends `through`.
      const destination = new Writable({
        write(chunk, _, done) {
          begun.resolve();
          through.write(chunk, done);
        },
      }).on('error', () => {});
      let isComplete = false;
      const transfer = client.downloadTo(destination, native, range?.offset).then(
        () => {
          isComplete = true;
          through.end();
        },
        (error: Error) => {
          const cause =
            range && NOT_IMPLEMENTED.includes(replyCode(error) ?? 0) ? new NoRanges(this.#label) : error;
          isComplete = replyCode(error) !== undefined;
          through.destroy(cause);
          throw cause;
        },
      );
      try {
        using _ = signal && addAbortListener(signal, () => through.destroy(signal.reason as Error));
        await Promise.race([begun.promise, transfer]);
        await reader(this.#gate.watch(firstBytes(through, range?.size ?? Infinity)));
      } finally {
        // FTP has no end to a range, and no sure way to break off but this.
        if (!isComplete) client.close();
      }
    };
    return this.#gate.run(() => this.#with('read', path, work, signal), signal);
  }

  write(
    path: string,
    content: Content,
    { mode, mtime }: WriteAttributes,
    signal: AbortSignal,
  ): Promise<void> {
    const work = async (client: Client, native: string): Promise<void> => {
      const chunks = content instanceof Uint8Array ? [content] : this.#gate.watch(content.chunks);
      await client.uploadFrom(
        Readable.from(onceSecure(client, chunks), { objectMode: false }).on('error', () => {}),
        native,
      );
      // Many servers forbid these, and the file is no less delivered.
      if (mode !== undefined)
        await client.sendIgnoringError(`SITE CHMOD ${mode.toString(8).padStart(3, '0')} ${native}`);
      if (mtime !== undefined)
        await client.sendIgnoringError(
          `MFMT ${formatTime(mtime * 1000)
            .replace('T', '')
            .slice(0, 14)} ${native}`,
        );
    };
    return this.#gate.run(() => this.#with('write', path, work, signal), signal);
  }

  list(path: string): Promise<Listed[]> {
    return this.#command('list', path, async (client, native) => {
      // Given a path, LIST would expand wildcards, and show a missing folder as empty.
      await client.cd(native);
      const clock = new ListingClock(this.#settings.timeZone);
      return (await client.list()).map(
        ({ name, isDirectory, isSymbolicLink, size, modifiedAt, rawModifiedAt, permissions }): Listed => {
          if (isSymbolicLink) return { name, kind: 'file', rough: '' };
          return {
            name,
            kind: isDirectory ? 'folder' : 'file',
            size,
            mtime: modifiedAt?.getTime() ?? clock.read(rawModifiedAt),
            mode: permissions && (permissions.user << 6) | (permissions.group << 3) | permissions.world,
            rough: modifiedAt ? undefined : `${rawModifiedAt} ${size}`,
          };
        },
      );
    });
  }

  stat(path: string): Promise<Listed | undefined> {
    const name = posix.basename(path);
    return this.#command('look at', path, async (client, native) => {
      if (await unlessRefused(client.cd(native))) return { name, kind: 'folder' };
      const size = await unlessRefused(client.size(native));
      return size === undefined
        ? undefined
        : { name, kind: 'file', size, mtime: (await unlessRefused(client.lastMod(native)))?.getTime() };
    });
  }

  remove(path: string): Promise<void> {
    return this.#command('remove', path, async (client, native) => {
      try {
        await client.remove(native);
      } catch (error) {
        // One code means both missing and denied.
        if (replyCode(error) !== 550 || (await unlessRefused(client.size(native))) !== undefined) throw error;
      }
    });
  }

  /** It finishes work that is under way, so it does not queue behind new work. */
  readonly rename = (from: string, to: string): Promise<void> =>
    this.#with('rename a file to', to, async (client, native, home) => {
      await client.rename(this.#native(from, home), native);
    });

  readonly makeFolder = (path: string): Promise<void> =>
    this.#command('make the folder', path, async (client, native) => {
      await client.send(`MKD ${native}`);
    });

  readonly removeFolder = (path: string): Promise<void> =>
    this.#command('remove the folder', path, async (client, native) => {
      await client.send(`RMD ${native}`);
    });

  close(): void {
    this.#pool.close();
  }

  #command<Result>(
    verb: string,
    path: string,
    work: (client: Client, native: string) => Promise<Result>,
  ): Promise<Result> {
    return this.#gate.run(() => this.#with(verb, path, work));
  }

  #with<Result>(
    verb: string,
    path: string,
    work: (client: Client, native: string, home: string) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    return this.#pool.use(async ({ client, home }) => {
      signal?.throwIfAborted();
      using _ = signal && addAbortListener(signal, () => client.close());
      try {
        return await work(client, this.#native(path, home), home);
      } catch (error) {
        signal?.throwIfAborted();
        if (replyCode(error) === undefined) throw error;
        throw new Failure('retry', `${this.#label} cannot ${verb} ${path}: ${describe(error)}`);
      }
    });
  }

  #native(path: string, home: string): string {
    if (/[\r\n]/.test(path)) throw refusal('FTP cannot carry a name that holds a line break');
    if (this.#settings.ftpEncoding === 'latin1' && /[\u0100-\uffff]/.test(path))
      throw refusal(`${path} cannot be written in ftpFilenameEncoding latin1`);
    return `${path}/`.startsWith(`${HOME}/`) ? posix.join(home, path.slice(HOME.length)) : path;
  }
}

async function* firstBytes(chunks: AsyncIterable<Uint8Array>, count: number): AsyncIterable<Uint8Array> {
  for await (const chunk of chunks) {
    yield chunk.subarray(0, count);
    if ((count -= chunk.length) <= 0) return;
  }
}

/** On a resumed TLS session the library does not wait for the handshake, and an empty file would end it early. */
async function* onceSecure(
  client: Client,
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
): AsyncIterable<Uint8Array> {
  const socket = client.ftp.dataSocket;
  if (socket instanceof TLSSocket && !socket.getFinished()) await once(socket, 'secureConnect');
  yield* chunks;
}
