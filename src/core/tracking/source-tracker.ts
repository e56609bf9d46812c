import { hostname } from 'node:os';
import { pause } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { describe } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import { carriesData } from '../flow/task.ts';
import { PostRecords } from '../ledger/posts.ts';
import type { Hello } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { idOf } from '../message/identity.ts';
import { membersOf } from '../message/scope.ts';
import { lastSentNote } from './collecting.ts';
import { mailboxOf } from './mailbox.ts';
import { eventOf } from './report-outbox.ts';
import { Traces } from './trace.ts';

const DEADMAN_CHECK_MS = 1000;
const SENDING_NOTED_MS = 3_600_000;

/** Follows the files that a flow hands to a pump. Its calls join the ledger's current commit group. */
export interface Tracker {
  /** Where the pump is to leave their reports. */
  readonly mailbox: string;
  sending(message: Announcement, localPath: string): void;
  /** The pump gave a receipt for it. */
  taken?(message: Announcement, hello: Hello | undefined): void;
  /** The upload came to nothing. `pump` is given if it was that pump which refused. */
  report(message: Announcement, code: number, text: string, pump?: string): void;
}

/** Records a source's files for `trace`, and what the pump says when it turns one down. */
export function sourceTracker({ ledger, id: flow, config }: FlowContext, { user }: Broker): Tracker {
  const records = new PostRecords(ledger);
  const isOurs = (message: Announcement): boolean => carriesData(message) && message.route === undefined;
  const relPathOf = ({ relPath }: Announcement): string => `${user}/${relPath.replace(/^\/+/, '')}`;
  const lastSent = lastSentNote(ledger, flow);
  let noted = lastSent.read() ?? 0;
  const own = { leg: [], route: [], node: hostname(), user };
  return {
    mailbox: mailboxOf(ledger),
    sending: (message, localPath) => {
      const post = {
        flow,
        id: idOf(message),
        relPath: relPathOf(message),
        localPath,
        key: typeof message.extra?.['key'] === 'string' ? message.extra['key'] : null,
        scope: JSON.stringify(membersOf(message.extra)) ?? null,
        deadman: config.options.deadman,
      };
      if (!isOurs(message)) return;
      void ledger.commit(() => records.add(post));
      if (Date.now() - noted > SENDING_NOTED_MS) lastSent.save((noted = Date.now())).catch(() => {});
    },
    report: (message, code, text, pump) => {
      const voice = pump === undefined ? own : { leg: [], route: [pump], node: pump, user: pump };
      const events = [eventOf(message, code, text, relPathOf(message))];
      if (isOurs(message)) void ledger.commit(() => records.hear({ ...voice, events }));
    },
  };
}

/** Until the flow stops, logs the files of its own that become overdue, and where they were last seen. */
export async function runDeadman({ ledger, id, log, stopping }: FlowContext): Promise<void> {
  const traces = new Traces(ledger);
  let checked = Date.now();
  for (await pause(DEADMAN_CHECK_MS, stopping); !stopping.aborted; await pause(DEADMAN_CHECK_MS, stopping)) {
    try {
      await traces.refresh();
      const [from, to] = [checked, (checked = Date.now())];
      const late = traces.becameOverdue(id, from, to);
      const [first] = late;
      if (!first) continue;
      const places = new Set(traces.of(first).awaited.map(({ lastSeen }) => lastSeen ?? 'its source'));
      const others = late.length > 1 ? `, and so are ${late.length - 1} more files` : '';
      log.warn(
        `${first.relPath} is overdue, last seen at ${[...places].join(' and ')}${others}; see "pitcher trace --overdue"`,
      );
    } catch (error) {
      if (!stopping.aborted) log.warn(`cannot check for overdue files: ${describe(error)}`);
    }
  }
}
