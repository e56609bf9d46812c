import { Failure } from '../errors.ts';

export interface Submission {
  /** The engine ID. Schedulers do not keep names unique. */
  readonly name: string;
  /** The program, its arguments, and last the file. Each is plain text. */
  readonly command: readonly string[];
  readonly environment: Readonly<Record<string, string>>;
  readonly options: readonly string[];
  readonly hold: boolean;
}

/** A job as its scheduler shows it. */
export interface Sighting {
  readonly id: string;
  readonly name: string;
  readonly state: 'held' | 'active' | 'ended';
}

/** It is certain that no job was made. The policy says whether to try again. */
export class NotSubmitted extends Failure {}

/** Every method fails if the scheduler does not answer in time; silence is never an empty answer. */
export interface Scheduler {
  /** Resolves with the job ID. After any error but `NotSubmitted` the job may exist, or appear later. */
  submit(job: Submission): Promise<string>;
  /** The jobs with this name, and among them the ended ones that it still remembers. */
  find(name: string): Promise<Sighting[]>;
  /** All of this user's jobs that have not ended. */
  list(): Promise<Sighting[]>;
  /** Never runs a job a second time. May fail for one that is not held, and even for one that it did release. */
  release(id: string): Promise<void>;
  /** For held jobs. */
  cancel(id: string): Promise<void>;
  /** Why an ended job's command never started, from a scheduler that can tell. */
  startFailure?(name: string): string | undefined;
}
