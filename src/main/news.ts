import { needsUser, type Page, type Snapshot } from '../contract/views.ts';
import type { Words } from '../words/en.ts';
import { lastName, plain } from '../words/names.ts';

const QUIET_MS = 2000;
const ARRIVALS_GAP_MS = 60_000;
// A problem that comes and goes is told once in this time.
const PROBLEM_GAP_MS = 3_600_000;
const NAMES_TOLD = 3;

export interface Item {
  readonly page: Page;
  readonly title: string;
  readonly body: string;
}

/** Some Linux desktops read markup in a notification. */
function safe(text: string): string {
  return plain(text).replaceAll('<', '‹').replaceAll('>', '›');
}

/** Decides what is worth a notification. A burst of files gets one, and a steady stream one a minute. */
export class News {
  #told: { count: number; at: number } | undefined;
  #seen = { count: 0, at: 0, firstAt: 0 };
  readonly #problemsSeenAt = new Map<string, number>();

  since(now: Snapshot, words: Words, time: number): Item[] {
    const [arrivals, problems] = [this.#arrivals(now, words, time), this.#problems(now, words, time)];
    const { notifyArrivals, notifyProblems } = now.settings;
    return [notifyArrivals && arrivals, notifyProblems && problems].filter((item) => !!item);
  }

  #arrivals({ arrivals: count, recent }: Snapshot, words: Words, time: number): Item | undefined {
    const told = (this.#told ??= { count, at: -Infinity });
    if (count !== this.#seen.count)
      this.#seen = { count, at: time, firstAt: this.#seen.count > told.count ? this.#seen.firstAt : time };
    const isSettled = time - this.#seen.at >= QUIET_MS || time - this.#seen.firstAt >= ARRIVALS_GAP_MS;
    if (count <= told.count || !isSettled || time - told.at < ARRIVALS_GAP_MS) return undefined;
    this.#told = { count, at: time };
    const fresh = recent.filter(({ state, number }) => state === 'received' && number > told.count);
    const names = fresh.slice(0, NAMES_TOLD).map(({ relPath }) => safe(lastName(relPath)));
    const more = count - told.count > names.length ? '…' : '';
    return { page: 'activity', title: words.tray.arrived(count - told.count), body: names.join(', ') + more };
  }

  #problems({ problems }: Snapshot, words: Words, time: number): Item | undefined {
    const pressing = problems.filter(needsUser);
    const fresh = pressing.filter(
      ({ id }) => time - (this.#problemsSeenAt.get(id) ?? -Infinity) > PROBLEM_GAP_MS,
    );
    for (const { id } of pressing) this.#problemsSeenAt.set(id, time);
    const texts = fresh.map((problem) => words.problems.kinds[problem.kind](problem).map(safe));
    const [[title, advice] = []] = texts;
    if (title === undefined) return undefined;
    return texts.length === 1
      ? { page: 'problems', title, body: advice ?? '' }
      : {
          page: 'problems',
          title: words.tray.problems(texts.length),
          body: texts.map(([each]) => each).join('\n'),
        };
  }
}
