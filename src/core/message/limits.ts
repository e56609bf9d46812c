import { type Failure, refusal } from '../errors.ts';
import type { Announcement } from './announcement.ts';

/** Room for sr3's block manifest of a 1 TiB file in 50 MB blocks, which is the largest real message. */
export const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;
/** Levels of objects and arrays, the message itself being the first. */
export const MAX_NESTING = 32;
export const MAX_PATH_BYTES = 4096;

export function badMessage(cause: string): Failure {
  return refusal(cause, 417);
}

/** Quotes a stranger's text for a log line: short, and with no control characters. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

export function exceedsBytes(text: string, limit: number): boolean {
  // A UTF-16 unit takes one to three bytes, so most texts need no counting.
  return text.length * 3 > limit && (text.length > limit || Buffer.byteLength(text) > limit);
}

export function checkBodySize(body: string): void {
  if (exceedsBytes(body, MAX_MESSAGE_BYTES)) {
    throw badMessage(`the message is larger than the limit of ${MAX_MESSAGE_BYTES} bytes`);
  }
}

export function checkNesting(value: unknown, level = 1): void {
  if (typeof value !== 'object' || value === null) return;
  if (level > MAX_NESTING) throw badMessage(`the message is nested deeper than the limit of ${MAX_NESTING}`);
  for (const child of Object.values(value)) checkNesting(child, level + 1);
}

function checkPath(name: string, path: string | undefined): void {
  if (path === undefined) return;
  if (path === '') throw badMessage(`${name} is empty`);
  if (exceedsBytes(path, MAX_PATH_BYTES)) {
    throw badMessage(`${name} is longer than the limit of ${MAX_PATH_BYTES} bytes`);
  }
  if (path.includes('\0')) throw badMessage(`${name} holds a NUL character`);
  if (!path.isWellFormed()) throw badMessage(`${name} is not valid Unicode`);
}

/** Refuses paths that no file system could hold, and members nested past the limit. */
export function checkLimits(message: Announcement): void {
  checkPath('baseUrl', message.baseUrl);
  checkPath('relPath', message.relPath);
  checkPath('rename', message.rename);
  checkPath('retrievePath', message.retrievePath);
  const operation = message.fileOp;
  if (operation?.kind === 'rename') checkPath('fileOp.rename', operation.from);
  else if (operation && 'target' in operation) checkPath(`fileOp.${operation.kind}`, operation.target);
  checkNesting(message.extra);
}
