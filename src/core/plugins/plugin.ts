import type { Announcement } from '../message/announcement.ts';

type Awaitable<Value> = Value | Promise<Value>;

/** A changed copy to go on with, `false` to skip the file, or nothing to leave it as it is. */
export type Verdict = Announcement | false | undefined | void;

/** A file that a plug-in has found. `baseUrl` defaults to the flow's `post_baseUrl`, and `pubTime` to now. */
export type Finding = Partial<Announcement> & Pick<Announcement, 'relPath'>;

/**
 * Every hook is optional. Hooks run for many files at once, and may run again for a file after a crash or
 * a failure. One that throws fails that file, which is tried again later unless it threw a `refusal`.
 */
export interface Plugin {
  /** In the `flow` component, finds the files to take. It is called on the flow's timetable. */
  gather?(): Awaitable<Iterable<Finding>> | AsyncIterable<Finding>;
  /** A file has passed the rules. `path` is where it is to go or, at a source, where it is. */
  accept?(announcement: Announcement, path: string | undefined): Awaitable<Verdict>;
  /** A new version of a file is verified and has its final name. It is reported and announced after this. */
  received?(announcement: Announcement, path: string): Awaitable<void>;
  /** The announcement that the flow is about to send on. */
  announce?(announcement: Announcement): Awaitable<Verdict>;
  stop?(): Awaitable<void>;
}

export interface PluginContext {
  /** The flow's name, such as `subscribe/radar`. */
  readonly flow: string;
  /** The words after the file's name on the `callback` line. */
  readonly args: readonly string[];
  readonly log: { info(text: string): void; warn(text: string): void; error(text: string): void };
  /** Makes an error that gives its file up at once, where any other has it retried. */
  readonly refusal: (cause: string) => Error;
  /** Aborts when the flow begins to stop. */
  readonly signal: AbortSignal;
}

/** A plug-in's default export. It is called at each start of a flow, which fails if it throws. */
export type PluginFactory = (context: PluginContext) => Awaitable<Plugin>;
