import type { Failure } from '../errors.ts';

/** Where a flow's work comes from. It starts when it is made. */
export interface Gatherer {
  /** Resolves when the first try to start is over: with its failure, if it failed. */
  readonly firstAttempt: Promise<Failure | undefined>;
  /** Resolves once nothing that happens from then on will be missed. */
  readonly ready: Promise<void>;
  /** Resolves if its config gives it an end, such as `messageCountMax`, and that has come. */
  readonly finished: Promise<void>;
  stop(): Promise<void>;
}
