import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { statfsSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';

// ext4, XFS, Btrfs and F2FS, on which `syncfs` promises as much as `fsync` of every file.
const TRUSTED_TYPES = new Set([0xef53, 0x58465342, 0x9123683e, 0xf2f52010]);
const SCRIPT = 'while read -r path; do sync -f "$path"; echo $?; done';

/**
 * Linux's `syncfs`, which Node lacks, through `sync -f`. One small shell starts each of those, since
 * forking this process would cost more than it saves. It ends when its input closes.
 */
export class FileSystemSync {
  #shell: ChildProcessByStdio<Writable, Readable, null> | undefined;
  #waiting: ((synced: boolean) => void)[] = [];

  /** Syncs all of the file system that `fd` is on. Resolves with false if that cannot be relied on. */
  sync(fd: number): Promise<boolean> {
    const path = `/proc/${process.pid}/fd/${fd}`;
    return new Promise<boolean>((resolve) => {
      if (process.platform !== 'linux' || !TRUSTED_TYPES.has(statfsSync(path).type)) return resolve(false);
      (this.#shell ??= this.#start()).stdin.write(`${path}\n`);
      this.#waiting.push(resolve);
    }).catch(() => false);
  }

  #start(): ChildProcessByStdio<Writable, Readable, null> {
    const shell = spawn('/bin/sh', ['-c', SCRIPT], { stdio: ['pipe', 'pipe', 'ignore'] });
    const ended = (): void => {
      if (this.#shell === shell) this.#shell = undefined;
      for (const resolve of this.#waiting.splice(0)) resolve(false);
    };
    shell.on('error', ended).on('close', ended);
    shell.stdin.on('error', () => {});
    shell.stdout.setEncoding('ascii').on('data', (statuses: string) => {
      for (const status of statuses.trimEnd().split('\n')) this.#waiting.shift()?.(status === '0');
    });
    return shell;
  }
}
