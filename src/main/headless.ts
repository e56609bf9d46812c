import { app } from 'electron';
import { EngineProcess } from './engine-process.ts';
import type { Keychain } from './keychain.ts';

const NO_DISPLAY = ['--ozone-platform=headless', '--disable-gpu'];
const CHROMIUM_FLAGS = [...NO_DISPLAY, '--no-sandbox'];

/** On Linux, Chromium has chosen its display system before any script runs, so the process starts over. */
export function leaveDisplay(argv: readonly string[]): void {
  if (process.platform === 'linux' && !NO_DISPLAY.every((flag) => argv.includes(flag)))
    process.execve?.(process.execPath, [...argv, ...NO_DISPLAY], process.env);
}

/** `pitcher --server`, with the logins that the app holds. It ends when the engine does. */
export async function runHeadless(argv: readonly string[], keychain: Keychain): Promise<void> {
  await app.whenReady();
  app.dock?.hide();
  const command = argv.slice(app.isPackaged ? 1 : 2).filter((word) => !CHROMIUM_FLAGS.includes(word));
  app.exit(await new EngineProcess(keychain).run(command));
}
