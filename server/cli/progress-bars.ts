import { Writable } from 'node:stream';
import { printable } from '../../src/core/printable.ts';
import type { TransferStatus } from '../../src/core/flow/transfers.ts';
import type { PlaceProgress, Progress } from '../../src/core/tracking/progress.ts';
import { byteSize, timeSpan } from './figures.ts';

const BAR_CELLS = 16;
const BARS_SHOWN = 8;
const DRAW_MS = 200;

type LogUpdate = ReturnType<typeof import('log-update').createLogUpdate>;

export function bar({ bytes, size, bytesPerSecond, secondsLeft }: Progress, label: string): string {
  const share = bytes / size;
  const cells = '█'.repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, '░');
  const pace =
    secondsLeft === undefined
      ? 'waiting'
      : `${byteSize(Math.round(bytesPerSecond))}/s, ${timeSpan(Math.ceil(secondsLeft) * 1000)} left`;
  return `${cells} ${`${Math.floor(share * 100)}%`.padStart(4)} of ${byteSize(size)}, ${pace}  ${printable(label)}`;
}

export function placeBar(place: PlaceProgress, prefix = ''): string {
  return bar(place, prefix + (place.user === place.node ? place.node : `${place.user}@${place.node}`));
}

export function transferBars(transfers: readonly TransferStatus[]): string[] {
  const lines = transfers.slice(0, BARS_SHOWN).map((each) => bar(each, `${each.direction} ${each.relPath}`));
  return transfers.length > BARS_SHOWN ? [...lines, `and ${transfers.length - BARS_SHOWN} more`] : lines;
}

/** Bars at the foot of a terminal, below what is logged there. Off a terminal it draws nothing. */
export class ProgressBars {
  /** Takes the log's lines in place of standard error. */
  readonly stream: NodeJS.WritableStream;
  #live: LogUpdate | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor() {
    const write = (line: Buffer, _: unknown, done: () => void): void => {
      this.#live?.clear();
      process.stderr.write(line, () => done());
    };
    this.stream = process.stderr.isTTY ? new Writable({ write }) : process.stderr;
  }

  show(read: () => readonly TransferStatus[]): void {
    if (!process.stderr.isTTY) return;
    const draw = async (): Promise<void> => {
      const lines = transferBars(read());
      if (lines.length === 0) return this.#live?.clear();
      const { createLogUpdate } = await import('log-update');
      if (this.#timer)
        (this.#live ??= createLogUpdate(process.stderr, { showCursor: true }))(lines.join('\n'));
    };
    this.#timer = setInterval(() => void draw(), DRAW_MS).unref();
  }

  hide(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#live?.clear();
  }
}
