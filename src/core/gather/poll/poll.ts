import { posix } from 'node:path';
import { pause } from '../../async/waiting.ts';
import type { FlowConfig } from '../../config/flow-config.ts';
import { withoutPassword } from '../../config/remote-flows.ts';
import { urlPath } from '../../config/url-path.ts';
import { describe, type Failure, refusal } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import type { Pipeline } from '../../flow/pipeline.ts';
import { PolledRecords } from '../../ledger/polled.ts';
import { expandSetting } from '../../placement/place.ts';
import type { Transports } from '../../transport/transports.ts';
import type { Gatherer } from '../gatherer.ts';
import { nextTurn, turns } from '../timetable.ts';
import { type Folder, FolderPoll, urlOf } from './folder-poll.ts';

const FOLDERS_AT_ONCE = 4;
const DEPTH_MAX = 32;
const FIRST_RETRY_MS = 1000;

interface Visit extends Folder {
  readonly depth: number;
}

/** The folders that the config names just now. */
function topsOf(config: FlowConfig): Visit[] {
  const { pollUrl = '', path } = config.options;
  const url = expandSetting(config, withoutPassword(pollUrl));
  const isBare = /^s?ftps?:/i.test(url) && urlPath(url).length <= 1;
  return (path.length > 0 ? path : ['']).map((written) => {
    const folder = expandSetting(config, written);
    const relPath = posix.join('/', folder, '.').slice(1);
    // In an announcement, a URL with no closing slash starts in the login directory.
    const isRelative = isBare && (folder === '' ? !url.endsWith('/') : !folder.startsWith('/'));
    return { baseUrl: url.replace(/\/?$/, isRelative ? '' : '/'), relPath, depth: 0 };
  });
}

/** Feeds the pipeline with what is new or changed in a server's folders, at each turn of the timetable. */
export class PollGatherer implements Gatherer {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready = Promise.resolve();
  readonly finished: Promise<void>;
  readonly #context: FlowContext;
  readonly #records: PolledRecords;
  readonly #folders: FolderPoll;
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  #warned = new Set<string>();

  constructor(context: FlowContext, pipeline: Pipeline, transports: Transports) {
    const finished = Promise.withResolvers<void>();
    this.#context = context;
    this.#signal = AbortSignal.any([context.stopping, this.#stop.signal]);
    this.#records = new PolledRecords(context.ledger, context.id);
    this.#folders = new FolderPoll(context, pipeline, transports, this.#records, this.#signal);
    this.finished = finished.promise;
    const running = this.#run().then((failure) => {
      if (!this.#signal.aborted) finished.resolve();
      return failure;
    });
    // A single pass has no later try, so its failure is final.
    this.firstAttempt = context.config.options.sleep < 0 ? running : Promise.resolve(undefined);
  }

  /** A listing that is under way ends with its connection, and nothing is done with it. */
  stop(): Promise<void> {
    this.#stop.abort();
    return Promise.resolve();
  }

  async #run(): Promise<Failure | undefined> {
    const { config, log } = this.#context;
    const { options } = config;
    for await (const _ of turns(options, this.#signal)) {
      const due = nextTurn(options, Date.now(), Date.now());
      const [started, announced] = [performance.now(), this.#folders.announced];
      const visited = new Set<string>();
      let failed = await this.#walk(topsOf(config), visited);
      if (this.#signal.aborted) break;
      const news = this.#folders.announced - announced;
      const seconds = ((performance.now() - started) / 1000).toFixed(2);
      log.write(
        news > 0 ? 'info' : 'debug',
        `polled ${visited.size} folders in ${seconds} s: ${news} new or changed`,
      );
      if (this.#folders.isSpent) return undefined;
      await this.#forgetOthers(visited, failed);
      if (options.sleep < 0) return failed.size > 0 ? refusal([...failed.values()].join('; ')) : undefined;
      // The next turn may be a day away.
      for (
        let wait = FIRST_RETRY_MS;
        failed.size > 0 && Date.now() + wait < due && !this.#signal.aborted;
        wait *= 2
      ) {
        await pause(wait, this.#signal);
        failed = await this.#walk([...failed.keys()], new Set());
      }
    }
    return undefined;
  }

  /** Resolves with the folders that failed, and why. One that fails does not stop the others. */
  async #walk(waiting: Visit[], visited: Set<string>): Promise<Map<Visit, string>> {
    const failed = new Map<Visit, string>();
    const running = new Set<Promise<unknown>>();
    const visit = async (folder: Visit): Promise<void> => {
      try {
        if (folder.depth > DEPTH_MAX) throw new Error(`it is more than ${DEPTH_MAX} folders deep`);
        for (const inner of await this.#folders.poll(folder))
          waiting.push({ ...inner, depth: folder.depth + 1 });
      } catch (error) {
        failed.set(folder, `cannot poll ${urlOf(folder)}: ${describe(error)}`);
      }
    };
    while (!this.#signal.aborted && (waiting.length > 0 || running.size > 0)) {
      const folder = running.size < FOLDERS_AT_ONCE ? waiting.pop() : undefined;
      if (!folder) await Promise.race(running);
      else if (!visited.has(urlOf(folder)) && !this.#folders.isSpent) {
        visited.add(urlOf(folder));
        const visiting: Promise<unknown> = visit(folder).then(() => running.delete(visiting));
        running.add(visiting);
      }
    }
    if (!this.#signal.aborted) this.#tell(failed);
    return failed;
  }

  #tell(failed: ReadonlyMap<Visit, string>): void {
    const { activity, conditions, log } = this.#context;
    const top = failed.entries().find(([{ depth }]) => depth === 0)?.[1];
    if (top === undefined) conditions.clear('polling');
    else conditions.set('polling', 'offline', top);
    for (const cause of failed.values()) {
      if (cause !== top && !this.#warned.has(cause)) log.warn(cause);
      activity.lastError = cause;
    }
    this.#warned = new Set(failed.values());
  }

  /** Lets the rows of folders that are gone, or whose date has passed, expire. */
  async #forgetOthers(visited: ReadonlySet<string>, failed: ReadonlyMap<Visit, string>): Promise<void> {
    const unread = [...failed.keys()].map(urlOf);
    const others = this.#records
      .folders()
      .filter((url) => !visited.has(url) && !unread.some((top) => url.startsWith(top)));
    for (const url of others)
      await this.#folders.missed(url, [...this.#records.within(url).values()]).catch(() => {});
  }
}
