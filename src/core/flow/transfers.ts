import type { Announcement } from '../message/announcement.ts';
import { type Progress, progressAt } from '../tracking/progress.ts';

const RATE_MS = 3000;
const REPORT_MS = 2000;

export interface TransferStatus extends Progress {
  readonly relPath: string;
  /** The local file. */
  readonly path: string;
  readonly direction: 'receiving' | 'sending';
}

interface Mark {
  readonly at: number;
  readonly bytes: number;
}

/** Counts the bytes of one file. It is listed until it is disposed of. */
export class Transfer implements Disposable {
  bytes: number;
  readonly #end: () => void;
  readonly #subject: Pick<TransferStatus, 'relPath' | 'path' | 'direction' | 'size'>;
  readonly #tell: (progress: Progress) => void;
  #marks: readonly [older: Mark, newer: Mark];
  #toldAt = performance.now();

  constructor(
    subject: Pick<TransferStatus, 'relPath' | 'path' | 'direction' | 'size' | 'bytes'>,
    tell: (progress: Progress) => void,
    end: () => void,
  ) {
    const start = { at: this.#toldAt, bytes: subject.bytes };
    this.bytes = subject.bytes;
    this.#end = end;
    this.#subject = subject;
    this.#tell = tell;
    this.#marks = [start, start];
  }

  /** A range that failed is taken back with a number below zero. */
  add(bytes: number): void {
    const now = this.#now();
    this.bytes += bytes;
    if (bytes <= 0 || now - this.#toldAt < REPORT_MS) return;
    this.#toldAt = now;
    this.#tell(this.status());
  }

  status(): TransferStatus {
    const now = this.#now();
    const [since] = this.#marks;
    const bytesPerSecond = (Math.max(0, this.bytes - since.bytes) * 1000) / Math.max(now - since.at, 1);
    return { ...this.#subject, ...progressAt(this.bytes, this.#subject.size, bytesPerSecond) };
  }

  [Symbol.dispose](): void {
    this.#end();
  }

  #now(): number {
    const now = performance.now();
    const [, newer] = this.#marks;
    if (now - newer.at > RATE_MS) this.#marks = [newer, { at: now, bytes: this.bytes }];
    return now;
  }
}

/** The large files that a flow is moving just now. */
export class Transfers {
  /** Told every few seconds how much of a file has been received. */
  onProgress: (message: Announcement, progress: Progress) => void = () => {};
  readonly #current = new Set<Transfer>();

  begin(direction: TransferStatus['direction'], message: Announcement, path: string, bytes = 0): Transfer {
    const transfer: Transfer = new Transfer(
      { relPath: message.relPath, path, direction, size: message.size ?? 0, bytes },
      (progress) => direction === 'receiving' && this.onProgress(message, progress),
      () => this.#current.delete(transfer),
    );
    this.#current.add(transfer);
    return transfer;
  }

  /** Those of known size that have begun to move. */
  list(): TransferStatus[] {
    return [...this.#current]
      .filter(({ bytes }) => bytes > 0)
      .map((transfer) => transfer.status())
      .filter(({ size }) => size > 0);
  }
}
