import { randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';

/** Empty if there is no such file. */
export function readSettingsFile(file: string, encoding: BufferEncoding = 'utf8'): string {
  return existsSync(file) ? readFileSync(file, encoding) : '';
}

/** No reader or crash ever sees half of it. A link stays a link, and without `mode` the file keeps its own. */
export function replaceFile(file: string, text: string, mode?: number): void {
  mkdirSync(dirname(file), { recursive: true });
  const target = existsSync(file) ? realpathSync(file) : file;
  const temporary = `${target}.${randomUUID()}`;
  try {
    writeFileSync(temporary, text, {
      flush: true,
      mode: mode ?? statSync(target, { throwIfNoEntry: false })?.mode,
    });
    renameSync(temporary, target);
  } finally {
    rmSync(temporary, { force: true });
  }
}
