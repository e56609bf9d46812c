import { Failure } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { parseTime } from '../../message/time.ts';
import type { BuiltIn } from './built-in.ts';
import { localOriginal } from './original.ts';

/** Leaves an announcement in the ledger until it, and its file if that is on this host, is `fdelay` old. */
export function delay({ config, disk }: FlowContext): BuiltIn {
  const { fdelay } = config.options;
  return {
    async accept(message) {
      if (message.fileOp?.kind === 'remove' || message.fileOp?.kind === 'rmdir') return false;
      const original = localOriginal(config, message);
      const written = original && (await disk.inspect(original.path))?.mtime;
      const left = Math.max(parseTime(message.pubTime), written ?? 0) + fdelay - Date.now();
      if (left > 0)
        throw new Failure('retry', 'younger than fdelay', { retryAfterMs: Math.min(left, fdelay) });
      return undefined;
    },
  };
}
