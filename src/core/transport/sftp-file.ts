import type { InputAttributes, OpenMode, Stats } from 'ssh2';
import type { SftpPool } from './sftp-pool.ts';
import type { SftpSession } from './sftp-session.ts';

/** A file that is open in one session. */
export class SftpFile {
  readonly session: SftpSession;
  readonly #path: string;
  readonly #handle: Buffer;
  #closed: Promise<void> | undefined;

  static async open(
    session: SftpSession,
    path: string,
    flags: OpenMode,
    attributes: InputAttributes = {},
  ): Promise<SftpFile> {
    const verb = flags === 'r' ? 'read' : 'write';
    return new SftpFile(
      session,
      path,
      await session.ask<Buffer>(verb, path, (sftp, done) => sftp.open(path, flags, attributes, done)),
    );
  }

  private constructor(session: SftpSession, path: string, handle: Buffer) {
    this.session = session;
    this.#path = path;
    this.#handle = handle;
  }

  /** Reads up to `most` bytes, and fewer than `least` only at the file's end. */
  async read(offset: number, most: number, least = most): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(most);
    let length = 0;
    for (let more = true; more;) {
      const read = await this.session.ask<number>('read', this.#path, (sftp, done) =>
        sftp.read(this.#handle, bytes, length, most - length, offset + length, done),
      );
      length += read;
      more = read > 0 && length < least;
    }
    return bytes.subarray(0, length);
  }

  write(offset: number, { buffer, byteOffset, length }: Uint8Array): Promise<void> {
    return this.session.ask('write', this.#path, (sftp, done) =>
      sftp.write(this.#handle, Buffer.from(buffer, byteOffset, length), 0, length, offset, done),
    );
  }

  stat(): Promise<Stats> {
    return this.session.ask('read', this.#path, (sftp, done) => sftp.fstat(this.#handle, done));
  }

  /** Many servers forbid this, and the file is no less delivered. */
  async tryToSet(attributes: InputAttributes): Promise<void> {
    await this.session
      .ask('set up', this.#path, (sftp, done) => sftp.fsetstat(this.#handle, attributes, done))
      .catch(() => {});
  }

  async sync(): Promise<void> {
    if (this.session.offers('fsync'))
      await this.session.ask('sync', this.#path, (sftp, done) => sftp.ext_openssh_fsync(this.#handle, done));
  }

  close(): Promise<void> {
    return (this.#closed ??= this.session.ask('close', this.#path, (sftp, done) =>
      sftp.close(this.#handle, done),
    ));
  }

  /** Closes it without waiting, when nothing depends on the outcome. */
  [Symbol.dispose](): void {
    this.close().catch(() => {});
  }
}

/** One large file, open in each session of a pool as they come. */
export class Stripes {
  readonly #pool: SftpPool;
  readonly #files: SftpFile[];
  readonly #tried: Set<SftpSession>;
  readonly #join: ((session: SftpSession) => Promise<SftpFile>) | undefined;
  #isEnded = false;

  /** Without `join`, which opens the file in another session, `first` does all the work. */
  constructor(pool: SftpPool, first: SftpFile, join?: (session: SftpSession) => Promise<SftpFile>) {
    this.#pool = pool;
    this.#files = [first];
    this.#tried = new Set([first.session]);
    this.#join = join;
    if (join) pool.grow();
  }

  get count(): number {
    return this.#files.length;
  }

  /** The one to take the next piece. */
  next(): SftpFile {
    for (const session of this.#pool.sessions) {
      if (!this.#join || this.#tried.has(session)) continue;
      this.#tried.add(session);
      this.#join(session).then(
        (file) => (this.#isEnded ? file[Symbol.dispose]() : this.#files.push(file)),
        () => {},
      );
    }
    return this.#files.reduce((best, each) => (each.session.pending < best.session.pending ? each : best));
  }

  /** Closes all but the first. */
  async end(): Promise<void> {
    this.#isEnded = true;
    await Promise.all(this.#files.slice(1).map((file) => file.close()));
  }

  [Symbol.dispose](): void {
    this.end().catch(() => {});
  }
}
