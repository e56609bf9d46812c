import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { app, dialog } from 'electron';
import { replaceFile } from '../core/config/files.ts';
import { describe } from '../core/errors.ts';
import { HIDDEN } from './launch.ts';

/** Escaped first as an argument, and then as a value, as the Desktop Entry Specification asks. */
function execWord(word: string): string {
  return `"${word.replaceAll(/["`$\\]/g, '\\$&')}"`.replaceAll('\\', '\\\\').replaceAll('%', '%%');
}

export function setStartAtLogin(openAtLogin: boolean): void {
  if (process.platform !== 'linux') return app.setLoginItemSettings({ openAtLogin, args: [HIDDEN] });
  const file = join(app.getPath('appData'), 'autostart', 'pitcher.desktop');
  // An AppImage runs from a mount whose path changes each time.
  const program = execWord(process.env['APPIMAGE'] ?? process.execPath);
  try {
    if (openAtLogin)
      replaceFile(file, `[Desktop Entry]\nType=Application\nName=Pitcher\nExec=${program} ${HIDDEN}\n`);
    else rmSync(file, { force: true });
  } catch (error) {
    void dialog.showMessageBox({ type: 'error', message: describe(error) });
  }
}
