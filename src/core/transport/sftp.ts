import { posix } from 'node:path';
import type { FileEntryWithStats, Stats } from 'ssh2';
import { Failure } from '../errors.ts';
import { Gate } from './gate.ts';
import type { Account, FileServer } from './servers.ts';
import { SftpFile, Stripes } from './sftp-file.ts';
import { SftpPool } from './sftp-pool.ts';
import { hasStatus, type SftpRequest, type SftpSession, STATUS } from './sftp-session.ts';
import { type Content, HOME, type Streamed, type WriteAttributes } from './store.ts';
import {
  type ByteRange,
  type ChunkReader,
  type Listed,
  tooLong,
  type TransportSettings,
} from './transport.ts';

const MIB = 2 ** 20;
const SMALL_REQUESTS = 256;
const STREAMS = 32;
const STREAMS_BEFORE_GROWING = 4;
const STRIPED_BYTES_MIN = 8 * MIB;
/** A little over SSH's window. */
const BYTES_AHEAD_PER_STRIPE = 2.5 * MIB;
const BYTES_AHEAD_IN_ALL = 32 * MIB;
const LISTING_REQUESTS_MAX = 64;

/** SFTP takes a relative path to start in the login directory. */
function native(path: string): string {
  return `${path}/`.startsWith(`${HOME}/`) ? `.${path.slice(HOME.length)}` : path;
}

function listed(name: string, stats: Stats): Listed | undefined {
  if (stats.isSymbolicLink()) return { name, kind: 'file', rough: '' };
  if (!stats.isFile() && !stats.isDirectory()) return undefined;
  const { size, mtime, mode } = stats;
  return {
    name,
    kind: stats.isFile() ? 'file' : 'folder',
    size,
    mtime: mtime * 1000 || undefined,
    mode: mode & 0o777,
  };
}

function isSameState(one: Stats, other: Stats): boolean {
  return one.size === other.size && one.mtime === other.mtime;
}

/** For a promise that is awaited only after others. */
function later<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

/** An SFTP account. Requests never wait for each other unless they must, since each wait is a round trip. */
export class SftpServer implements FileServer {
  readonly #pool: SftpPool;
  readonly #small: Gate;
  readonly #downloads: Gate;
  readonly #uploads: Gate;
  #streaming = 0;

  constructor(account: Account, { timeoutMs }: TransportSettings) {
    this.#pool = new SftpPool(account, timeoutMs);
    this.#small = new Gate(account.label, SMALL_REQUESTS);
    this.#downloads = new Gate(account.label, STREAMS);
    this.#uploads = new Gate(account.label, STREAMS);
  }

  read(path: string, size: number): Promise<Uint8Array> {
    return this.#quickly(async (session) => {
      using file = await SftpFile.open(session, native(path), 'r');
      const bytes = await file.read(0, size + 1, size);
      if (bytes.length > size) throw tooLong(size);
      return bytes;
    });
  }

  get(path: string, range: ByteRange | undefined, signal: AbortSignal, reader: ChunkReader): Promise<void> {
    return this.#streamed(this.#downloads, signal, async (session) => {
      using file = await SftpFile.open(session, native(path), 'r');
      const before = await file.stat();
      if (!Number.isInteger(before.size)) throw new Failure('retry', `the server gives no size for ${path}`);
      const start = range?.offset ?? 0;
      const end = Math.min(start + (range?.size ?? Infinity), before.size);
      const join = async (other: SftpSession): Promise<SftpFile> => {
        const twin = await SftpFile.open(other, native(path), 'r');
        if (isSameState(before, await twin.stat())) return twin;
        await twin.close();
        throw new Error('the name leads to another file by now');
      };
      using stripes = new Stripes(this.#pool, file, end - start >= STRIPED_BYTES_MIN ? join : undefined);
      await reader(this.#downloads.watch(this.#pieces(stripes, session.pieceBytes, start, end, signal)));
      if (!range && !isSameState(before, await file.stat()))
        throw new Failure('retry', `${path} changed while it was read`);
    });
  }

  write(
    path: string,
    content: Content,
    { mode, mtime, atime = mtime, masked }: WriteAttributes,
    signal: AbortSignal,
  ): Promise<void> {
    const work = async (session: SftpSession): Promise<void> => {
      const { pieceBytes, isOpenSsh } = session;
      using file = await SftpFile.open(
        session,
        native(path),
        'w',
        masked ? { mode: 0 } : mode === undefined ? {} : { mode: mode | 0o600 },
      );
      const steps: Promise<void>[] = [];
      if (masked) await file.tryToSet({ mode: 0 });
      if (content instanceof Uint8Array) {
        for (let at = 0; at < content.length; at += pieceBytes)
          steps.push(file.write(at, content.subarray(at, at + pieceBytes)));
      } else {
        await this.#pour(file, native(path), content, signal);
      }
      // OpenSSH works through requests in order; others may not.
      if (!isOpenSsh || masked) await Promise.all(steps);
      const finalMode = mode ?? (masked ? 0o644 : undefined);
      const attributes = {
        ...(finalMode !== undefined && { mode: finalMode }),
        ...(mtime !== undefined && atime !== undefined && { mtime: new Date(mtime), atime: new Date(atime) }),
      };
      if (Object.keys(attributes).length > 0) steps.push(file.tryToSet(attributes));
      steps.push(file.sync());
      if (!isOpenSsh) await Promise.all(steps);
      await Promise.all([...steps, file.close()]);
    };
    return content instanceof Uint8Array
      ? this.#quickly(work, signal)
      : this.#streamed(this.#uploads, signal, work);
  }

  list(path: string): Promise<Listed[]> {
    return this.#quickly(async (session) => {
      const handle = await session.ask<Buffer>('list', path, (sftp, done) =>
        sftp.opendir(native(path), done),
      );
      const found: Listed[] = [];
      let isEnded = false;
      const readMore = async (): Promise<void> => {
        try {
          for (const { filename, attrs } of await session.ask<FileEntryWithStats[]>(
            'list',
            path,
            (sftp, done) => sftp.readdir(handle, done),
          )) {
            const entry = listed(filename, attrs);
            if (entry) found.push(entry);
          }
          this.#small.progress();
        } catch (error) {
          isEnded = true;
          if (!hasStatus(error, STATUS.endOfFile)) throw error;
        }
      };
      try {
        const asked: Promise<void>[] = [];
        for (let depth = 2; !isEnded || asked.length > 0; depth++) {
          while (!isEnded && asked.length < (session.isOpenSsh ? Math.min(depth, LISTING_REQUESTS_MAX) : 1))
            asked.push(later(readMore()));
          await asked.shift();
        }
        return found;
      } finally {
        void later(session.ask('close', path, (sftp, done) => sftp.close(handle, done)));
      }
    });
  }

  async stat(path: string): Promise<Listed | undefined> {
    try {
      return listed(
        posix.basename(path),
        await this.#ask<Stats>('look at', path, (sftp, done) => sftp.stat(native(path), done)),
      );
    } catch (error) {
      if (hasStatus(error, STATUS.missing, STATUS.denied)) return undefined;
      throw error;
    }
  }

  async remove(path: string): Promise<void> {
    try {
      await this.#ask('remove', path, (sftp, done) => sftp.unlink(native(path), done));
    } catch (error) {
      if (!hasStatus(error, STATUS.missing)) throw error;
    }
  }

  /** It finishes work that is under way, so it does not queue behind new work. */
  readonly rename = (from: string, to: string): Promise<void> =>
    this.#pool.use((session) =>
      session.ask('rename a file to', to, (sftp, done) =>
        sftp[session.offers('posix-rename') ? 'ext_openssh_rename' : 'rename'](
          native(from),
          native(to),
          done,
        ),
      ),
    );

  readonly makeFolder = (path: string, mode: number): Promise<void> =>
    this.#ask('make the folder', path, (sftp, done) => sftp.mkdir(native(path), { mode }, done));

  readonly removeFolder = (path: string): Promise<void> =>
    this.#ask('remove the folder', path, (sftp, done) => sftp.rmdir(native(path), done));

  readonly symlink = (path: string, target: string): Promise<void> =>
    this.#ask('make the link', path, (sftp, done) => sftp.symlink(target, native(path), done));

  close(): void {
    this.#pool.close();
  }

  async *#pieces(
    stripes: Stripes,
    pieceBytes: number,
    start: number,
    end: number,
    signal: AbortSignal,
  ): AsyncIterable<Uint8Array> {
    const asked: Promise<Buffer>[] = [];
    for (let next = start, given = start; given < end;) {
      for (; next < end && next - given < this.#bytesAhead(stripes); next += pieceBytes)
        asked.push(later(stripes.next().read(next, Math.min(pieceBytes, end - next))));
      const piece = await asked.shift();
      signal.throwIfAborted();
      if (piece?.length !== Math.min(pieceBytes, end - given))
        throw new Failure('retry', 'the file shrank while it was read');
      given += piece.length;
      yield piece;
    }
  }

  async #pour(
    file: SftpFile,
    path: string,
    { size = 0, chunks }: Streamed,
    signal: AbortSignal,
  ): Promise<void> {
    const { pieceBytes, isOpenSsh } = file.session;
    const join = (other: SftpSession): Promise<SftpFile> => SftpFile.open(other, path, 'r+');
    using stripes = new Stripes(this.#pool, file, isOpenSsh && size >= STRIPED_BYTES_MIN ? join : undefined);
    const asked: [written: Promise<void>, start: number][] = [];
    let offset = 0;
    try {
      for await (const chunk of chunks) {
        for (let at = 0; at < chunk.length; at += pieceBytes) {
          const piece = chunk.subarray(at, at + pieceBytes);
          asked.push([later(stripes.next().write(offset, piece)), offset]);
          offset += piece.length;
          while (asked[0] && offset - asked[0][1] >= this.#bytesAhead(stripes)) await asked.shift()?.[0];
          this.#uploads.progress();
          signal.throwIfAborted();
        }
      }
      await Promise.all(asked.map(([written]) => written));
    } finally {
      // A late write must not land in the file of the next try.
      await Promise.allSettled(asked.map(([written]) => written));
    }
    await stripes.end();
  }

  #bytesAhead(stripes: Stripes): number {
    return Math.min(stripes.count * BYTES_AHEAD_PER_STRIPE, BYTES_AHEAD_IN_ALL / this.#streaming);
  }

  #ask<Result = void>(verb: string, path: string, send: SftpRequest<Result>): Promise<Result> {
    return this.#quickly((session) => session.ask(verb, path, send));
  }

  #quickly<Result>(work: (session: SftpSession) => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return this.#small.run(() => this.#pool.use(work), signal);
  }

  #streamed(gate: Gate, signal: AbortSignal, work: (session: SftpSession) => Promise<void>): Promise<void> {
    return gate.run(async () => {
      this.#streaming++;
      try {
        await this.#pool.use((session) => {
          if (this.#streaming >= STREAMS_BEFORE_GROWING) this.#pool.grow();
          return work(session);
        });
      } finally {
        this.#streaming--;
      }
    }, signal);
  }
}
