/** What the pipeline does about a failure: try again later, wait for room, or give up at once. */
export type Policy = 'retry' | 'hold' | 'refuse';

export interface FailureDetails {
  /** The report code, such as 403 or 409. */
  readonly code?: number | undefined;
  /** The least wait that the other side asked for. */
  readonly retryAfterMs?: number | undefined;
}

/** An expected failure. Its message is for the user and names the cause. */
export class Failure extends Error {
  readonly policy: Policy;
  readonly code: number | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(policy: Policy, message: string, details: FailureDetails = {}) {
    super(message);
    this.policy = policy;
    this.code = details.code;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** A failure that trying again cannot mend. */
export function refusal(message: string, code = 403): Failure {
  return new Failure('refuse', message, { code });
}

/** The one to tell of: a final one above all. */
export function gravest(failures: readonly (Failure | undefined)[]): Failure | undefined {
  return failures.find((failure) => failure?.policy === 'refuse') ?? failures.find(Boolean);
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function describe(error: unknown): string {
  // A failed connection to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && error.message === '') return describe(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** Gives any error a policy. What is not known to be final is retried. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  switch (systemCode(error)) {
    case 'ENOSPC':
    case 'EDQUOT':
      return new Failure('hold', `the disk is full (${describe(error)})`);
    case 'ENAMETOOLONG':
    case 'EILSEQ':
      return refusal(`this file system cannot store that name (${describe(error)})`);
    default:
      return new Failure('retry', describe(error));
  }
}
