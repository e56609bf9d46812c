import { posix, win32 } from 'node:path';
import { readSettingsFile } from '../core/config/files.ts';

/** Starts the app in the tray, with no window. */
export const HIDDEN = '--hidden';

export function linkIn(argv: readonly string[]): string | undefined {
  return argv.find((word) => /^pitcher:\/\//i.test(word));
}

export function presetFile(platform: NodeJS.Platform, executable: string): string {
  if (platform === 'win32') return win32.join(win32.dirname(executable), 'preset.ini');
  return posix.join(
    platform === 'darwin' ? '/Library/Application Support/Pitcher' : '/etc/pitcher',
    'preset.ini',
  );
}

/** The link that an administrator has left for the first run. */
export function presetLink(file = presetFile(process.platform, process.execPath)): string | undefined {
  try {
    // A link is ASCII, so this also reads the UTF-16 that PowerShell writes.
    const text = readSettingsFile(file, 'latin1').replaceAll('\0', '');
    return /^[^;#\r\n]*?link\s*=\s*"?(pitcher:[^\s"]+)/im.exec(text)?.[1];
  } catch {
    return undefined;
  }
}
