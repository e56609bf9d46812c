import { waitAtMost } from '../async/waiting.ts';
import { asFailure, describe, Failure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Outcome, Task } from '../flow/task.ts';
import type { Announcement } from '../message/announcement.ts';
import { decode, toV03 } from '../message/codec.ts';
import type { Placement } from '../placement/place.ts';
import type { BuiltIn } from './built-in/built-in.ts';
import type { Finding, Plugin, Verdict } from './plugin.ts';

const STOP_MS = 10_000;

export interface Loaded {
  readonly name: string;
  readonly plugin: Plugin;
  readonly builtIn?: BuiltIn;
}

/** Holds what a plug-in made to the rules and limits of any message. */
export function asReceived(message: Announcement): Announcement {
  return decode({ exchange: '', topic: '', contentType: 'application/json', body: toV03(message) });
}

function failureOf(name: string, error: unknown): Failure {
  const { policy, code, retryAfterMs } = asFailure(error);
  return new Failure(policy, `${name}: ${describe(error)}`, { code, retryAfterMs });
}

/** The callbacks of one flow, as its pipeline calls them. */
export class Hooks {
  readonly #context: FlowContext;
  readonly #loaded: readonly Loaded[];
  #stopped = false;

  constructor(context: FlowContext, loaded: readonly Loaded[]) {
    this.#context = context;
    this.#loaded = loaded;
  }

  async *gather(failed: (failure: Failure) => void): AsyncIterable<Finding> {
    for (const { name, plugin } of this.#loaded) {
      try {
        yield* (await plugin.gather?.()) ?? [];
      } catch (error) {
        failed(failureOf(name, error));
      }
    }
  }

  place(placement: Placement | undefined): Placement | undefined {
    return placement && this.#loaded.reduce((last, { builtIn }) => builtIn?.place?.(last) ?? last, placement);
  }

  /** The task as the hooks leave it, with its place; or why it is skipped. */
  async accept(
    given: Task,
    first: Placement,
    place: (message: Announcement, exchange: string) => Placement | undefined,
  ): Promise<readonly [Task, Placement] | string> {
    let [task, placement] = [given, first];
    for (const { name, plugin } of this.#loaded) {
      if (!plugin.accept) continue;
      const before = task.message;
      const path = task.localPath ?? (placement.path || undefined);
      const message = await this.#judge(name, before, () => plugin.accept?.(before, path));
      if (!message) return `rejected by ${name}`;
      task = { ...task, message };
      // Another URL alone is another way to the same file, and moves nothing.
      const isMoved = message.relPath !== before.relPath || message.rename !== before.rename;
      const next = isMoved ? place(message, task.exchange) : placement;
      if (!next) return `rejected by the rules, after ${name}`;
      placement = next;
    }
    return [task, placement];
  }

  async received(message: Announcement, path: string): Promise<void> {
    for (const { name, plugin } of this.#loaded) {
      if (plugin.received) await this.#call(name, () => plugin.received?.(message, path));
    }
  }

  async announce(given: Announcement): Promise<Announcement | undefined> {
    let message: Announcement | undefined = given;
    for (const { name, plugin } of this.#loaded) {
      const before: Announcement | undefined = message;
      if (before && plugin.announce)
        message = await this.#judge(name, before, () => plugin.announce?.(before));
    }
    return message;
  }

  async recorded(task: Task, placement: Placement, outcome: Outcome): Promise<void> {
    for (const { builtIn } of this.#loaded) await builtIn?.recorded?.(task, placement, outcome);
  }

  async stop(): Promise<void> {
    for (const { name, plugin } of this.#loaded.toReversed()) {
      const stopping = Promise.try(() => plugin.stop?.());
      await waitAtMost(STOP_MS, stopping).catch((error) =>
        this.#context.log.error(failureOf(name, error).message),
      );
    }
    this.#stopped = true;
  }

  #judge(
    name: string,
    before: Announcement,
    hook: () => Verdict | Promise<Verdict>,
  ): Promise<Announcement | undefined> {
    return this.#call(name, async () => {
      Object.freeze(before);
      const verdict: unknown = await hook();
      if (verdict === false) return undefined;
      if (verdict === undefined || verdict === true || verdict === before) return before;
      if (typeof verdict !== 'object' || verdict === null)
        throw new TypeError('a hook returns an announcement, false or nothing');
      // Ordering and the way back for reports depend on these.
      const { pubTime, id, origin, route } = before;
      return asReceived({ ...(verdict as Announcement), pubTime, id, origin, route });
    });
  }

  async #call<Result>(name: string, hook: () => Result): Promise<Awaited<Result>> {
    try {
      const result = await hook();
      // The flow's rows may have another owner by now.
      if (this.#stopped) throw new Error('the flow stopped');
      return result;
    } catch (error) {
      throw failureOf(name, error);
    }
  }
}
