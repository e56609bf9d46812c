import { refusal } from '../errors.ts';

const WINDOWS_CHARACTER = /[\\:*?"<>|]|[^ -\u{10ffff}]/u;
const WINDOWS_DEVICE = /^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d¹²³]) *(?:\.|$)/i;

/** Message text made safe to put in a log line. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}

/** Refuses a path from a message that climbs, even if the part that climbs would not be used. */
export function checkPath(path: string): void {
  if (path.includes('\0')) throw refusal(`the path ${quoted(path)} holds a NUL character`);
  if (path.includes('..') && path.split('/').includes('..')) {
    throw refusal(`the path ${quoted(path)} has a ".." segment, which could lead out of the directory`);
  }
}

export function checkFileName(name: string, path: string): void {
  if (name === '' || name === '.') throw refusal(`the path ${quoted(path)} gives an empty file name`, 422);
  if (name.includes('/')) throw refusal(`the file name ${quoted(name)} holds a "/"`);
}

/** Refuses a name that Windows would reject, or take for another file or a device. */
export function checkWindowsName(name: string): void {
  const character = WINDOWS_CHARACTER.exec(name)?.[0];
  if (character !== undefined)
    throw refusal(`Windows does not allow ${quoted(character)} in the name ${quoted(name)}`);
  if (WINDOWS_DEVICE.test(name)) throw refusal(`Windows reserves the name ${quoted(name)} for a device`);
  if (name.endsWith('.') || name.endsWith(' '))
    throw refusal(`Windows does not allow the name ${quoted(name)} to end in a dot or space`);
}

/** What follows `folder` in `path`, if `path` is strictly inside it. Both use `/`. */
export function below(folder: string, path: string): string | undefined {
  const length = folder.endsWith('/') ? folder.length - 1 : folder.length;
  return path[length] === '/' && path.length > length + 1 && path.startsWith(folder)
    ? path.slice(length + 1)
    : undefined;
}

export function joined(folder: string, rest: string): string {
  return folder.endsWith('/') ? folder + rest : `${folder}/${rest}`;
}
