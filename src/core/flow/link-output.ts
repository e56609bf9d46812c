import type { Output } from '../config/flow-config.ts';
import { collectReports } from '../tracking/collecting.ts';
import { runDeadman, sourceTracker } from '../tracking/source-tracker.ts';
import type { FlowContext } from './context.ts';
import { Uploader } from './uploader.ts';

/** A flow's sending side at a pump: its uploads, and the reports that come back. */
export function linkOutput(context: FlowContext, output: Output): Uploader {
  const { options, input } = context.config;
  // A single pass leaves its reports at the pump, for `trace` or `--wait` to take.
  const collector = options.report && options.sleep >= 0 ? collectReports(context, output.broker) : undefined;
  if (collector) void runDeadman(context);
  return new Uploader(context, output, {
    sendsBytes:
      options.post_baseUrl === undefined &&
      (options.download || (!input && context.config.component !== 'poll')),
    tracker: options.report ? sourceTracker(context, output.broker) : undefined,
    stopped: async () => collector?.stop(),
  });
}
