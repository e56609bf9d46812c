import { Failure } from '../errors.ts';
import type { Answer } from './commands.ts';
import { NotSubmitted } from './scheduler.ts';

/** How one scheduler's submit command words its answers. The errors are tried in this order. */
export interface Wording {
  /** Captures the job ID in the standard output. */
  readonly accepted: RegExp;
  /** The request may have arrived. */
  readonly doubtful: RegExp;
  /** It did not arrive, or there is no room for it now. */
  readonly later: RegExp;
  readonly refused: RegExp;
}

/** These commands tell their errors apart only in words. Words that we do not know leave the job in doubt. */
export function jobIdIn({ ok, stdout, stderr, complaint }: Answer, wording: Wording): string {
  const id = wording.accepted.exec(stdout)?.[1];
  if (ok && id !== undefined) return id;
  if (!ok && id === undefined && !wording.doubtful.test(stderr)) {
    if (wording.later.test(stderr)) throw new NotSubmitted('retry', complaint);
    if (wording.refused.test(stderr)) throw new NotSubmitted('refuse', complaint);
  }
  throw new Failure('retry', complaint);
}
