import type { Broker } from '../config/flow-config.ts';
import type { FlowContext } from '../flow/context.ts';
import type { LinkInput } from '../flow/link-input.ts';
import type { Hello } from '../link/protocol.ts';
import type { Announcement } from '../message/announcement.ts';
import { idOf } from '../message/identity.ts';
import { Collector } from './collector.ts';
import { mailboxOf } from './mailbox.ts';
import { isSuccess, REPORT } from './report.ts';
import type { Tracker } from './source-tracker.ts';

/** For a flow from one pump to another: a file's outcome is what the second pump makes of it. */
export class Relay implements Tracker {
  readonly mailbox: string;
  readonly #input: LinkInput;
  readonly #collector: Collector;
  #sending: Announcement | undefined;

  constructor({ ledger, stateDir, id }: FlowContext, input: LinkInput, broker: Broker) {
    this.mailbox = `${mailboxOf(ledger)}f${id}`;
    this.#input = input;
    this.#collector = new Collector({
      stateDir,
      broker,
      mailbox: this.mailbox,
      take: (batch) => {
        if (batch.back.length > 0) input.reports.add(batch);
        return ledger.commit(() => {});
      },
    });
    input.isPremature = (message, code) => {
      const sending = this.#sending;
      this.#sending = undefined;
      // The first pump knows a file only by its own path, so one that is renamed is answered for at once.
      return isSuccess(code) && sending?.relPath === message.relPath && idOf(sending) === idOf(message);
    };
  }

  sending(message: Announcement): void {
    this.#sending = message;
  }

  /** Only a feeder's files keep their way back, for the second pump to report on. */
  taken(message: Announcement, hello: Hello | undefined): void {
    if (hello?.role !== 'feeder') this.report(message, REPORT.delivered, 'passed on');
  }

  report(message: Announcement, code: number, text: string): void {
    this.#sending = undefined;
    this.#input.report(message, code, text);
  }

  stop(): Promise<void> {
    return this.#collector.stop();
  }
}
