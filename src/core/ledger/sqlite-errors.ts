const BUSY = 5;
const LOCKED = 6;
const IO_ERROR = 10;
const FULL = 13;
const CANNOT_OPEN = 14;

function primaryCode(error: unknown): number {
  return error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : 0;
}

export function isBusy(error: unknown): boolean {
  return [BUSY, LOCKED].includes(primaryCode(error));
}

/** Trouble with the storage rather than the statement, so that the same write may succeed later. */
export function isPassing(error: unknown): boolean {
  return isBusy(error) || [IO_ERROR, FULL, CANNOT_OPEN].includes(primaryCode(error));
}
