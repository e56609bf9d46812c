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
    const roots = rootsOf(context.config);
    const { post_baseDir, post_baseUrl } = context.config.options;
    if (roots.length > 1 && post_baseDir === undefined && post_baseUrl === undefined)
      context.log.warn(
        'files of the same name in these folders replace each other; post_baseDir keeps them apart',
      );
    this.#watches = roots.map((root) => new FolderWatch(context, source, root, announced));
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
