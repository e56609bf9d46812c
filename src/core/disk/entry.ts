import type { Stats } from 'node:fs';

/** Files up to this size are held in memory whole and handled in batches; larger ones are streamed. */
export const SMALL_FILE_BYTES = 128 * 1024;

/** What `lstat` says of a path, as plain data that can cross threads. Times are in milliseconds. */
export interface Entry {
  readonly kind: 'file' | 'folder' | 'link' | 'special';
  readonly size: number;
  readonly mtime: number;
  readonly ctime: number;
  readonly mode: number;
  readonly inode: number;
  readonly device: number;
}

export function entryOf(stats: Stats): Entry {
  return {
    kind: stats.isFile()
      ? 'file'
      : stats.isDirectory()
        ? 'folder'
        : stats.isSymbolicLink()
          ? 'link'
          : 'special',
    size: stats.size,
    mtime: stats.mtimeMs,
    ctime: stats.ctimeMs,
    mode: stats.mode & 0o777,
    inode: stats.ino,
    device: stats.dev,
  };
}

/** Names one state of one file, and survives a rename. */
export function stampOf({ inode, size, mtime }: Entry): string {
  return `${inode}:${size}:${mtime}`;
}

export function isSameState(one: Pick<Entry, 'size' | 'mtime' | 'ctime'>, other: Entry): boolean {
  return one.size === other.size && one.mtime === other.mtime && one.ctime === other.ctime;
}
