import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { app, dialog } from 'electron';
import { describe } from '../core/errors.ts';
import { findHome } from '../core/home.ts';
import { runDesktop } from './desktop.ts';
import { leaveDisplay, runHeadless } from './headless.ts';
import { Keychain } from './keychain.ts';

const APP_ID = 'org.pitcher.desktop';

/** Runs before Electron is ready, as the choice of folders and schemes must. */
export function start(argv: readonly string[]): void {
  const isHeadless = argv.includes('--server');
  if (isHeadless) leaveDisplay(argv);
  const { stateDir } = findHome();
  // The lock on a second instance is in this folder, so each PITCHER_HOME has its own.
  const userData = join(stateDir, 'app');
  mkdirSync(userData, { recursive: true, mode: 0o700 });
  app.setPath('userData', userData);
  if (!app.requestSingleInstanceLock()) {
    if (isHeadless) process.stderr.write('pitcher: the app is already running\n');
    return app.exit(Number(isHeadless));
  }
  if (process.platform === 'win32') app.setAppUserModelId(APP_ID);
  const keychain = new Keychain(join(stateDir, 'logins.json'));
  (isHeadless ? runHeadless : runDesktop)(argv, keychain).catch((error) => {
    if (isHeadless) process.stderr.write(`pitcher: ${describe(error)}\n`);
    else dialog.showErrorBox('Pitcher', describe(error));
    app.exit(1);
  });
}
