import { InFlight } from '../async/in-flight.ts';
import { describe, type Failure } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Pipeline } from '../flow/pipeline.ts';
import { formatTime } from '../message/time.ts';
import { expandSetting } from '../placement/place.ts';
import { asReceived, type Hooks } from '../plugins/hooks.ts';
import type { Finding } from '../plugins/plugin.ts';
import type { Gatherer } from './gatherer.ts';
import { turns } from './timetable.ts';

const WINDOW = 500;

/** Feeds the pipeline with what the flow's callbacks find, at each turn of its timetable. */
export class ScheduledGatherer implements Gatherer {
  readonly firstAttempt = Promise.resolve(undefined);
  readonly ready = Promise.resolve();
  readonly finished: Promise<void>;
  readonly #context: FlowContext;
  readonly #pipeline: Pipeline;
  readonly #hooks: Hooks;
  readonly #stop = new AbortController();
  readonly #inFlight = new InFlight();
  #left: number;
  #latestMicros = 0;

  constructor(context: FlowContext, pipeline: Pipeline, hooks: Hooks) {
    this.#context = context;
    this.#pipeline = pipeline;
    this.#hooks = hooks;
    this.#left = context.config.options.messageCountMax || Infinity;
    this.finished = new Promise((finish) => void this.#run(finish));
  }

  /** A hook may never return, so this waits for none. */
  stop(): Promise<void> {
    this.#stop.abort();
    return Promise.resolve();
  }

  async #run(finish: () => void): Promise<void> {
    const { activity, config, stopping } = this.#context;
    const signal = AbortSignal.any([stopping, this.#stop.signal]);
    const failed = (failure: Failure): void => activity.failed('gathering', failure.message);
    for await (const _ of turns(config.options, signal)) {
      for await (const finding of this.#hooks.gather(failed)) {
        if (signal.aborted) return;
        this.#inFlight.track(this.#take(finding));
        if (--this.#left === 0) break;
        await this.#inFlight.atMost(WINDOW);
      }
      await this.#inFlight.atMost(0);
      if (this.#left === 0 || config.options.sleep < 0) return finish();
    }
  }

  async #take(finding: Finding): Promise<void> {
    const { activity, config, stopping } = this.#context;
    const { post_baseUrl, source = config.output?.broker.user } = config.options;
    try {
      this.#latestMicros = Math.max(Date.now() * 1000, this.#latestMicros + 1);
      const baseUrl = expandSetting(config, post_baseUrl ?? '');
      const message = asReceived({ pubTime: formatTime(this.#latestMicros), baseUrl, source, ...finding });
      await this.#pipeline.take({ message, exchange: '' });
    } catch (error) {
      if (!stopping.aborted) activity.failed('what a callback gathered', describe(error));
    }
  }
}
