import { loadFlowConfig } from '../../src/core/config/load.ts';
import { refusal } from '../../src/core/errors.ts';
import { post } from '../../src/core/node/posts.ts';
import { expandSetting } from '../../src/core/placement/place.ts';
import { counted, type Invocation, print } from './invocation.ts';
import { stopSignal, withServices } from './running.ts';

/** Posts the given paths and, as sr3 does, those of the config. */
export async function postPaths(
  call: Invocation,
  name: string,
  given: readonly string[],
  key: string | undefined,
): Promise<void> {
  const { configDir } = call.home;
  const config = loadFlowConfig(name, { configDir, defaultComponent: 'post' });
  // A watch's own folder is not to be sent whole because one file was named.
  const own = config.component === 'post' || given.length === 0 ? config.options.path : [];
  const paths = [...given, ...own.map((path) => expandSetting(config, path))];
  if (paths.length === 0)
    throw refusal(`nothing to post: name files or folders, or give ${config.name} a path line`);

  const signal = stopSignal();
  const { announced, skipped, failed, unsent } = await withServices(
    call,
    config.options,
    undefined,
    (services) => post(services, { config, configDir, paths, key }, signal),
  );
  const summary = `announced ${announced}${skipped > 0 ? `, skipped ${skipped}` : ''}${failed > 0 ? `, failed ${failed}` : ''}`;
  print(call, { announced, skipped, failed, unsent }, [summary]);
  if (failed > 0) process.stderr.write(`pitcher: ${counted(failed, 'file')} could not be posted\n`);
  if (unsent !== undefined) {
    process.stderr.write(
      `pitcher: not all was sent (${unsent}). What was recorded goes with the next post, or a running node.\n`,
    );
  }
  if (failed > 0 || unsent !== undefined) process.exitCode = 1;
}
