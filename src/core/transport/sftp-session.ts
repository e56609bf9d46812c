import type { SFTPWrapper } from 'ssh2';
import { describe, Failure } from '../errors.ts';
import type { Account } from './servers.ts';
import { packRequests } from './sftp-packing.ts';

export const STATUS = { endOfFile: 1, missing: 2, denied: 3 } as const;

const IDLE_MS = 120_000;
const CHECK_MS = 1000;
// OpenSSH takes packets of 256 KiB; the standard promises 32 KiB.
const OPENSSH_PIECE_BYTES = 240 * 1024;
const STANDARD_PIECE_BYTES = 31_744;

export type SftpRequest<Result> = (
  sftp: SFTPWrapper,
  done: (error?: Error | null, result?: Result) => void,
) => void;

/** The server's answer to one request. */
export class SftpFailure extends Failure {
  readonly status: unknown;

  constructor(message: string, status: unknown) {
    super('retry', message);
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof SftpFailure && statuses.includes(error.status as number);
}

/** One SSH connection with its SFTP channel. It ends when idle, or when the server stops answering. */
export class SftpSession {
  /** Requests not yet answered. */
  pending = 0;
  /** Files being worked on, as counted by the pool. */
  users = 0;
  readonly #sftp: SFTPWrapper;
  readonly #label: string;
  readonly #stop: AbortController;
  readonly #extensions: Readonly<Record<string, string>>;
  #quietMs = 0;

  /** Aborting `stop` closes the session, and closing it aborts `stop`. */
  static async open(account: Account, timeoutMs: number, stop: AbortController): Promise<SftpSession> {
    const { connectSsh } = await import('./ssh-connect.ts');
    const client = await connectSsh(account, timeoutMs, stop.signal);
    const lose = (error?: Error): void =>
      stop.abort(
        new Failure('retry', `lost the connection to ${account.label}${error ? `: ${describe(error)}` : ''}`),
      );
    client.on('error', lose).on('close', () => lose());
    const limit = setTimeout(lose, timeoutMs);
    try {
      const sftp = await new Promise<SFTPWrapper>((resolve, reject) =>
        client.sftp((error, channel) => (error ? reject(error) : resolve(channel))),
      );
      sftp.on('error', lose).on('end', () => lose());
      packRequests(sftp);
      return new SftpSession(sftp, account.label, timeoutMs, stop);
    } catch (error) {
      lose();
      throw error;
    } finally {
      clearTimeout(limit);
    }
  }

  private constructor(sftp: SFTPWrapper, label: string, timeoutMs: number, stop: AbortController) {
    this.#sftp = sftp;
    this.#label = label;
    this.#stop = stop;
    // ssh2 has no public way to ask.
    this.#extensions = (sftp as unknown as { _extensions: Record<string, string> })._extensions;
    const timer = setInterval(() => {
      if (stop.signal.aborted) return clearInterval(timer);
      this.#quietMs += CHECK_MS;
      if (this.pending > 0 ? this.#quietMs > timeoutMs : this.users === 0 && this.#quietMs > IDLE_MS)
        stop.abort(new Failure('retry', `${label} stopped answering`));
    }, CHECK_MS).unref();
  }

  get isOpen(): boolean {
    return !this.#stop.signal.aborted;
  }

  /** Other servers may front an object store, which takes only one writer, in order. */
  get isOpenSsh(): boolean {
    return (
      this.offers('limits') || (this.offers('fsync') && this.offers('hardlink') && this.offers('lsetstat'))
    );
  }

  /** The most that one read or write carries. */
  get pieceBytes(): number {
    return this.isOpenSsh ? OPENSSH_PIECE_BYTES : STANDARD_PIECE_BYTES;
  }

  offers(extension: string): boolean {
    return `${extension}@openssh.com` in this.#extensions;
  }

  /** Sends one request. `path` is only for the message if it fails. */
  ask<Result = void>(verb: string, path: string, send: SftpRequest<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#stop.signal.throwIfAborted();
      send(this.#sftp, (error, result) => {
        this.pending--;
        this.#quietMs = 0;
        if (!error) resolve(result as Result);
        else if (!this.isOpen) reject(this.#stop.signal.reason);
        else
          reject(
            new SftpFailure(
              `${this.#label} cannot ${verb} ${path}: ${error.message}`,
              (error as { code?: unknown }).code,
            ),
          );
      });
      if (this.pending++ === 0) this.#quietMs = 0;
    });
  }
}
