import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { pause } from '../../src/core/async/waiting.ts';
import { type Invocation, print } from './invocation.ts';
import { select } from './selection.ts';
import { stopSignal } from './signals.ts';

const POLL_MS = 250;
const CHUNK_BYTES = 2 ** 20;
const TEXT_LINE = /^(\S+) (\w+) (.+?): (.*)$/;

interface Entry {
  readonly time: string;
  readonly level: string;
  readonly flow: string;
  readonly message: string;
}

function entryOf(line: string): Entry {
  try {
    if (line.startsWith('{')) return JSON.parse(line) as Entry;
  } catch {
    // Cut short by a crash or a full disk.
  }
  const [, time = '', level = '', flow = '', message = line] = TEXT_LINE.exec(line) ?? [];
  return { time, level, flow, message };
}

/** One log file, which stays open through its rotation so that no line is missed or read twice. */
class LogFile {
  readonly #descriptor: number;
  readonly #decoder = new StringDecoder();
  #unfinished = '';

  constructor(path: string) {
    this.#descriptor = openSync(path, 'r');
  }

  *newLines(buffer: Buffer): Iterable<string> {
    for (let count; (count = readSync(this.#descriptor, buffer)) > 0;) {
      const lines = (this.#unfinished + this.#decoder.write(buffer.subarray(0, count))).split(/\r?\n/);
      this.#unfinished = lines.pop() ?? '';
      yield* lines;
    }
  }

  /** Closes it, and returns true, if it has been rotated away. */
  closeIfRemoved(): boolean {
    const isRemoved = fstatSync(this.#descriptor).nlink === 0;
    if (isRemoved) closeSync(this.#descriptor);
    return isRemoved;
  }
}

/** Every log of a node, as one. */
class LogFolder {
  readonly #folder: string;
  readonly #files = new Map<bigint, LogFile>();
  readonly #buffer = Buffer.allocUnsafe(CHUNK_BYTES);

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** The last `most` wanted lines that are new since the previous call, in order of time. */
  read(isWanted: (line: string) => boolean, most: number): string[] {
    for (const name of existsSync(this.#folder) ? readdirSync(this.#folder) : []) {
      const path = join(this.#folder, name);
      const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
      if (stats?.isFile() && name.endsWith('.log') && !this.#files.has(stats.ino))
        this.#files.set(stats.ino, new LogFile(path));
    }
    const last = (lines: string[]): string[] => lines.slice(Math.max(0, lines.length - most));
    const lines = [...this.#files].flatMap(([inode, file]) => {
      let kept: string[] = [];
      for (const line of file.newLines(this.#buffer))
        if (isWanted(line) && kept.push(line) > 2 * most) kept = last(kept);
      if (file.closeIfRemoved()) this.#files.delete(inode);
      return kept;
    });
    const timed = lines.map((line) => ({ line, time: entryOf(line).time }));
    timed.sort((one, other) => Number(one.time > other.time) - Number(one.time < other.time));
    return last(timed.map(({ line }) => line));
  }
}

export interface LogFlags {
  readonly lines: number;
  readonly follow: boolean;
}

/** With `--json` it prints one list, and ends. */
export async function log(call: Invocation, patterns: readonly string[], flags: LogFlags): Promise<void> {
  const names = new Set(patterns.length > 0 ? select(call.home, patterns) : []);
  const isWanted = (line: string): boolean => names.size === 0 || names.has(entryOf(line).flow);
  const folder = new LogFolder(join(call.home.stateDir, 'log'));
  const latest = folder.read(isWanted, flags.lines);
  print(call, latest.map(entryOf), latest);
  if (call.json || !flags.follow) return;
  for (const signal = stopSignal(); !signal.aborted && process.stdout.writable; await pause(POLL_MS, signal))
    print(call, undefined, folder.read(isWanted, Infinity));
}
