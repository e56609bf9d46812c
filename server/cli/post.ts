import { loadFlowConfig } from '../../src/core/config/load.ts';
import { withScope } from '../../src/core/config/scope-options.ts';
import { refusal } from '../../src/core/errors.ts';
import { post } from '../../src/core/node/posts.ts';
import { expandSetting } from '../../src/core/placement/place.ts';
import { counted, type Invocation, print } from './invocation.ts';
import { withServices } from './running.ts';
import { stopSignal } from './signals.ts';

export interface ScopeFlags {
  readonly to?: string;
  readonly readers?: string;
}

export interface PostFlags extends ScopeFlags {
  readonly id?: string;
  readonly wait?: boolean;
}

/** Posts the given paths and, as sr3 does, those of the config. */
export async function postPaths(
  call: Invocation,
  name: string,
  given: readonly string[],
  { id: key, wait, ...scope }: PostFlags = {},
): Promise<void> {
  const { configDir } = call.home;
  const config = withScope(loadFlowConfig(name, { configDir, defaultComponent: 'post' }), scope);
  // A watch's own folder is not to be sent whole because one file was named.
  const own = config.component === 'post' || given.length === 0 ? config.options.path : [];
  const paths = [...given, ...own.map((path) => expandSetting(config, path))];
  if (paths.length === 0)
    throw refusal(`nothing to post: name files or folders, or give ${config.name} a path line`);

  const link =
    config.output?.broker.kind === 'link' && config.options.report ? config.output.broker : undefined;
  if (wait && !link)
    throw refusal('--wait needs reports, so the config must post to a pitcher:// link, with report on');

  const signal = stopSignal();
  const { announced, skipped, failed, unsent, outcome } = await withServices(
    call,
    config.options,
    undefined,
    async (services, bars) => {
      const result = await post(services, { config, paths, key, watch: (read) => bars.show(read) }, signal);
      bars.hide();
      if (!wait || !link || result.unsent !== undefined) return { ...result, outcome: undefined };
      const { waitForDelivery } = await import('./post-wait.ts');
      return { ...result, outcome: await waitForDelivery(services, link, result.sent, signal) };
    },
  );
  const summary = `announced ${announced}${skipped > 0 ? `, skipped ${skipped}` : ''}${failed > 0 ? `, failed ${failed}` : ''}`;
  print(call, { announced, skipped, failed, unsent, ...(outcome && { outcome: outcome.tally }) }, [
    summary,
    ...(outcome ? [outcome.text] : []),
  ]);
  if (outcome && !outcome.allDelivered) process.exitCode = 1;
  if (failed > 0) process.stderr.write(`pitcher: ${counted(failed, 'file')} could not be posted\n`);
  if (unsent !== undefined) {
    process.stderr.write(
      `pitcher: not all was sent (${unsent}). What was recorded goes with the next post, or a running node.\n`,
    );
  }
  if (failed > 0 || unsent !== undefined) process.exitCode = 1;
}
