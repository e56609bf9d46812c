import type { Outbox } from '../flow/outbox.ts';
import { formatTime } from '../message/time.ts';
import type { Reporter } from './report.ts';

/** Reports as sr3 does for `report_broker`: the announcement itself, with a `report` member. */
export function sr3Reporter(outbox: Outbox, host: string, user: string): Reporter {
  return {
    report: (message, code, text) => {
      // A report about a report could go round for ever.
      if (message.extra?.['report'] !== undefined) return;
      // It would show a private announcement to whoever reads the exchange.
      if (message.extra?.['readers'] !== undefined && message.route) return;
      const report = { code, timeCompleted: formatTime(Date.now() * 1000), message: text, host, user };
      try {
        outbox.add({ ...message, extra: { ...message.extra, report } });
      } catch {
        // A message at the size limit has no room for a report, and that must not stop its file.
      }
    },
  };
}
