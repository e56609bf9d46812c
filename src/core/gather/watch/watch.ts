import { realpathSync } from 'node:fs';
import { resolve } from 'node:path';
import type { FlowConfig } from '../../config/flow-config.ts';
import { isWithin } from '../../disk/confinement.ts';
import type { Failure } from '../../errors.ts';
import type { FlowContext } from '../../flow/context.ts';
import { expandSetting } from '../../placement/place.ts';
import type { Gatherer } from '../gatherer.ts';
import type { Source } from '../source.ts';
import { FolderWatch } from './folder-watch.ts';

/** Feeds the pipeline from the folders of a flow's `path` lines. */
export class WatchGatherer implements Gatherer {
  readonly firstAttempt: Promise<Failure | undefined>;
  readonly ready: Promise<void>;
  readonly finished: Promise<void>;
  readonly #watches: FolderWatch[];

  constructor(context: FlowContext, source: Source) {
    const finished = Promise.withResolvers<void>();
    let left = context.config.options.messageCountMax || Infinity;
    const announced = (): void => {
      if (--left === 0) finished.resolve();
    };
    this.#watches = rootsOf(context.config).map((root) => new FolderWatch(context, source, root, announced));
    this.firstAttempt = Promise.all(this.#watches.map((each) => each.firstAttempt)).then((all) =>
      all.find(Boolean),
    );
    this.ready = Promise.all(this.#watches.map((each) => each.ready)).then(() => {});
    this.finished = finished.promise;
  }

  async stop(): Promise<void> {
    await Promise.all(this.#watches.map((each) => each.stop()));
  }
}

function rootsOf(config: FlowConfig): string[] {
  const { path, realpathPost, recursive } = config.options;
  const given = path.map((each) => resolve(expandSetting(config, each)));
  const roots = [...new Set(realpathPost ? given.map((each) => realpathSync(each)) : given)];
  return roots.filter(
    (root) => !recursive || !roots.some((other) => other !== root && isWithin(other, root)),
  );
}
