import type { FlowContext } from '../flow/context.ts';
import { OutboxRows } from '../flow/outbox-rows.ts';
import type { Announcement } from '../message/announcement.ts';
import { idOf } from '../message/identity.ts';
import { MAX_REPORT_TEXT, type ReportBatch, type ReportEvent, type Trail, type Voice } from './report.ts';

/** One event, to be batched with others of its trail and voice; or a batch as it came. */
type Item = readonly [trail: Trail, voice: Voice, event: ReportEvent] | ReportBatch;

function intoBatches(items: readonly Item[]): ReportBatch[] {
  const batches: ReportBatch[] = [];
  const open = new Map<Voice, Map<string, ReportEvent[]>>();
  for (const item of items) {
    if ('events' in item) {
      batches.push(item);
      continue;
    }
    const [trail, voice, event] = item;
    const key = `${trail.origin} ${trail.route.join()} ${trail.back.join()}`;
    const trails = open.get(voice) ?? new Map<string, ReportEvent[]>();
    const events = trails.get(key) ?? [];
    if (events.push(event) > 1) continue;
    open.set(voice, trails.set(key, events));
    batches.push({ ...trail, ...voice, events });
  }
  return batches;
}

export function eventOf(
  message: Announcement,
  code: number,
  text: string,
  relPath = message.relPath,
): ReportEvent {
  return [idOf(message), relPath, code, Date.now(), text.slice(0, MAX_REPORT_TEXT)];
}

/** Reports that wait in the ledger for their next hop. Events of one `Voice` object share a batch. */
export class ReportOutbox extends OutboxRows<Item, ReportBatch[]> {
  constructor(context: FlowContext) {
    super(context, 'reports', {
      seal: (items) => {
        const row = intoBatches(items);
        return { row, text: JSON.stringify(row) };
      },
      weigh: (item) => ('events' in item ? item.events.length + (item.owed?.length ?? 0) : 1),
      load: (text) => JSON.parse(text) as ReportBatch[],
    });
  }
}
