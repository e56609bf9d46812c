import type { FlowStatus } from '../../src/core/node/status.ts';

const WINDOW_MS = 2000;

interface Step {
  readonly from: number;
  readonly to: number;
  readonly files: number;
  readonly bytes: number;
}

/** The pace of the last moments. A flow's own rates count a large file all at once, and linger after it. */
export class Meter {
  readonly #count: 'announced' | 'delivered';
  #before: { at: number; statuses: readonly FlowStatus[] } | undefined;
  #steps: Step[] = [];

  constructor(count: 'announced' | 'delivered') {
    this.#count = count;
  }

  read(
    statuses: readonly FlowStatus[],
    now = performance.now(),
  ): { bytesPerSecond: number; filesPerSecond: number } {
    const before = this.#before ?? { at: now, statuses };
    const step = { from: before.at, to: now, files: 0, bytes: 0 };
    for (const { name, counts, transfers = [] } of statuses) {
      const old = before.statuses.find((each) => each.name === name);
      const ended = old?.transfers?.filter(({ path }) => !transfers.some((each) => each.path === path)) ?? [];
      const whole =
        (counts?.bytes ?? 0) - (old?.counts?.bytes ?? 0) - ended.reduce((sum, { bytes }) => sum + bytes, 0);
      step.bytes += Math.max(0, whole);
      step.files += Math.max(0, (counts?.[this.#count] ?? 0) - (old?.counts?.[this.#count] ?? 0));
    }
    this.#before = { at: now, statuses };
    this.#steps = [...this.#steps.filter(({ to }) => now - to < WINDOW_MS), step];
    const seconds = Math.max(now - (this.#steps[0] ?? step).from, WINDOW_MS) / 1000;
    const rate = (figure: 'files' | 'bytes'): number =>
      this.#steps.reduce((sum, each) => sum + each[figure], 0) / seconds;
    const moving = statuses
      .flatMap(({ transfers = [] }) => transfers)
      .reduce((sum, each) => sum + each.bytesPerSecond, 0);
    return { bytesPerSecond: rate('bytes') + moving, filesPerSecond: rate('files') };
  }
}
