import type { FlowContext } from '../../flow/context.ts';
import { unfinished } from '../../ledger/flows.ts';
import type { BuiltIn } from './built-in.ts';

const CHECK_MS = 1000;

/** Warns, in the log and in `status`, while a flow is past one of its `runStateThreshold_…` options. */
export function warnPastThresholds({ activity, config: { options }, id, ledger, log }: FlowContext): BuiltIn {
  let [seen, seenAt] = [0, performance.now()];
  const check = (): void => {
    const { delivered, announced, skipped } = activity.counts;
    const { filesPerSecond, bytesPerSecond, lagSeconds = 0 } = activity.rates();
    const total = Math.max(delivered, announced) + skipped;
    if (total !== seen) [seen, seenAt] = [total, performance.now()];
    const over = (limit: number, value: () => number): boolean => limit > 0 && value() > limit;
    const concerns = Object.entries({
      idle: over(options.runStateThreshold_idle, () => performance.now() - seenAt),
      lagging: over(options.runStateThreshold_lag, () => lagSeconds * 1000),
      rejecting: over(options.runStateThreshold_reject, () => (100 * skipped) / total),
      retrying: over(options.runStateThreshold_retry, () => unfinished(ledger, id).waiting),
      slow: bytesPerSecond < options.runStateThreshold_slow || filesPerSecond < options.messageRateMin,
    }).flatMap(([concern, holds]) => (holds ? concern : []));
    for (const concern of concerns)
      if (!activity.concerns.includes(concern)) log.warn(`the flow is ${concern}`);
    activity.concerns = concerns;
  };
  const timer = setInterval(check, CHECK_MS).unref();
  return { stop: () => clearInterval(timer) };
}
