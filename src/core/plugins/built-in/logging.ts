import type { FlowContext } from '../../flow/context.ts';
import { isMembers } from '../../message/members.ts';
import type { BuiltIn } from './built-in.ts';

/** What the `report` component is for. */
export function logReports({ log }: FlowContext): BuiltIn {
  return {
    accept({ relPath, extra }) {
      const report = extra?.['report'];
      if (!isMembers(report)) return;
      const [code, text, user, host] = ['code', 'message', 'user', 'host'].map((name) => {
        const value = report[name];
        return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
      });
      const who = [user, host].filter(Boolean).join('@');
      log.info(`report ${code} on ${relPath}${who && ` from ${who}`}: ${text}`);
    },
  };
}

export function logMetrics({ activity, config, log }: FlowContext): BuiltIn {
  const tell = (): void => log.info(`metrics ${JSON.stringify({ ...activity.counts, ...activity.rates() })}`);
  const timer = setInterval(tell, Math.min(config.options.housekeeping, 2 ** 31 - 1)).unref();
  return {
    stop() {
      clearInterval(timer);
      tell();
    },
  };
}
