import type { Failure } from '../errors.ts';
import type { Announcement } from '../message/announcement.ts';

/** Sends a flow's announcements, from the ledger, until the other side has them. */
export interface Announcer {
  /** Resolves when the first try to connect is over: with its failure, if it failed. */
  readonly firstAttempt: Promise<Failure | undefined>;
  /** Why the latest connection ended, until something is sent again. */
  readonly failure: Failure | undefined;
  /** Joins the ledger's current commit group. Throws at once if the message cannot be sent. */
  add(message: Announcement, localPath: string | undefined): void;
  /** Whether all that was committed has been sent or given up. */
  isDrained(): boolean;
  /** The cause, if all that is left has failed several times. */
  stuck(): string | undefined;
  stop(): Promise<void>;
}
