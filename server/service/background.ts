import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../../src/core/config/files.ts';
import type { Home } from '../../src/core/home.ts';
import { isLocked } from '../../src/core/ledger/lock.ts';

export const SUPERVISOR_LOCK = 'the supervisor';

/** What the supervisor tells of the background node. */
export interface BackgroundState {
  readonly supervisorPid: number;
  readonly configDir: string;
  readonly workingDir: string;
  readonly withPump: boolean;
  /** Its pump, if it has one, is listening. */
  readonly isUp: boolean;
  readonly failure?: { readonly at: number; readonly cause: string } | undefined;
}

function fileOf(stateDir: string): string {
  return join(stateDir, 'background.json');
}

export function isSupervised(stateDir: string): boolean {
  return isLocked(stateDir, SUPERVISOR_LOCK);
}

/** The latest state. It outlasts its supervisor. */
export function readBackground(stateDir: string): BackgroundState | undefined {
  try {
    return JSON.parse(readFileSync(fileOf(stateDir), 'utf8')) as BackgroundState;
  } catch {
    return undefined;
  }
}

export function writeBackground(stateDir: string, state: BackgroundState): void {
  if (existsSync(stateDir)) replaceFile(fileOf(stateDir), JSON.stringify(state), 0o600);
}

/** Node's arguments for running this program again, on the same configs. */
export function ownCommand({ configDir }: Home, ...words: readonly string[]): string[] {
  return [process.argv[1] ?? '', '--config-dir', configDir, ...words];
}

/** Starts a supervisor that outlives this command. Resolves with its exit status, if it ends meanwhile. */
export function launchSupervisor(args: readonly string[], cwd: string): Promise<number | null> {
  const child = spawn(process.execPath, args, { cwd, stdio: 'ignore', detached: true, windowsHide: true });
  return new Promise((resolve) => child.on('error', () => resolve(null)).on('exit', resolve));
}
