import { asFailure } from '../errors.ts';
import type { FlowContext } from './context.ts';

const PROBE_MS = 1000;

/** Keeps work waiting while its cause lasts, as with a full disk. One file a second tests the way. */
export class Hold {
  readonly #context: FlowContext;
  readonly #subject: string;
  readonly #waiting: (() => void)[] = [];
  #probes: NodeJS.Timeout | undefined;

  constructor(context: FlowContext, subject: string) {
    this.#context = context;
    this.#subject = subject;
    context.stopping.addEventListener('abort', () => this.#release());
  }

  /** Runs `work` again for as long as it fails with the policy `hold`. */
  async around<Result>(work: () => Promise<Result>): Promise<Result> {
    for (let waited = false; ; waited = true) {
      try {
        const result = await work();
        if (waited) this.lift();
        return result;
      } catch (error) {
        const failure = asFailure(error);
        if (failure.policy !== 'hold' || this.#context.stopping.aborted) throw failure;
        this.#context.conditions.set(this.#subject, 'held', failure.message);
        this.#probes ??= setInterval(() => this.#probe(), PROBE_MS);
        await new Promise<void>((resolve) => this.#waiting.push(resolve));
      }
    }
  }

  lift(): void {
    this.#context.conditions.clear(this.#subject);
    this.#release();
  }

  #probe(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.lift();
  }

  #release(): void {
    clearInterval(this.#probes);
    this.#probes = undefined;
    for (const resume of this.#waiting.splice(0)) resume();
  }
}
