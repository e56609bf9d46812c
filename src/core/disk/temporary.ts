import { constants, openSync, unlinkSync } from 'node:fs';
import { systemCode } from '../errors.ts';
import type { Attributes } from './change.ts';

/** What a crash left under the name may be read-only, or a link to another file, so it is never reused. */
export const TEMPORARY_FLAGS: number = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL;

/** A private file is private from its first byte. */
export function temporaryMode({ mode = 0o666 }: Attributes): number {
  return mode | 0o600;
}

export function createTemporary(path: string, attributes: Attributes): number {
  try {
    return openSync(path, TEMPORARY_FLAGS, temporaryMode(attributes));
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw error;
    unlinkSync(path);
    return openSync(path, TEMPORARY_FLAGS, temporaryMode(attributes));
  }
}
