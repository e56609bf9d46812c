import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { pause } from '../../async/waiting.ts';
import { refusal, systemCode } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { BuiltIn } from './built-in.ts';

const { O_WRONLY, O_APPEND, O_CREAT, O_NONBLOCK } = constants;
const RETRY_MS = 100;

/** Writes each finished path to a named pipe or a file. The flow holds while nobody reads the pipe. */
export function namesToPipe({ config, conditions, stopping }: FlowContext): BuiltIn {
  const { rxpipe_name: pipe = '' } = config.options;
  let descriptor: number | undefined;
  let queue: Promise<unknown> = Promise.resolve();
  const close = (): void => {
    if (descriptor !== undefined) closeSync(descriptor);
    descriptor = undefined;
  };
  const write = async (line: Buffer): Promise<void> => {
    for (let written = 0; written < line.length;) {
      try {
        // Opened to block, it would hold a thread, and the process's exit, until a reader came.
        descriptor ??= openSync(pipe, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK);
        written += writeSync(descriptor, line, written);
      } catch (error) {
        const code = systemCode(error) ?? '';
        if (code !== 'EAGAIN') close();
        if (!['EAGAIN', 'ENXIO', 'EPIPE'].includes(code)) throw error;
        if (code !== 'EAGAIN') conditions.set(pipe, 'held', 'nothing reads this pipe');
        await pause(RETRY_MS, stopping);
        stopping.throwIfAborted();
      }
    }
    conditions.clear(pipe);
  };
  return {
    accept(_, path) {
      if (/[\r\n]/.test(path ?? ''))
        throw refusal("its name has a line break, which the pipe's reader would misread");
    },
    received(_, path) {
      const written = queue.then(() => write(Buffer.from(`${path}\n`)));
      queue = written.catch(() => {});
      return written;
    },
    stop: close,
  };
}
