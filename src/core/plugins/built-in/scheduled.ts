import type { FlowContext } from '../../flow/context.ts';
import { expandSetting } from '../../placement/place.ts';
import type { BuiltIn } from './built-in.ts';

/** Announces each `path`, below `post_baseUrl`, without looking whether it is there. */
export function scheduledPaths({ config }: FlowContext): BuiltIn {
  return {
    gather: () =>
      config.options.path.map((path) => ({ relPath: expandSetting(config, path).replace(/^\//, '') })),
  };
}
