import type { Output } from '../config/flow-config.ts';
import { collectNowAndThen, collectReports } from '../tracking/collecting.ts';
import { Relay } from '../tracking/relay.ts';
import { runDeadman, sourceTracker } from '../tracking/source-tracker.ts';
import type { FlowContext } from './context.ts';
import type { LinkInput } from './link-input.ts';
import { Uploader } from './uploader.ts';

/** A flow's sending side at a pump: its uploads, and the reports that come back. */
export function linkOutput(context: FlowContext, output: Output, link: LinkInput | undefined): Uploader {
  const { options, input } = context.config;
  const relay = link && options.report ? new Relay(context, link, output.broker) : undefined;
  const isSource = options.report && !relay;
  const collect = options.sleep >= 0 ? collectReports : collectNowAndThen;
  const collector = isSource ? collect(context, output.broker) : relay;
  if (isSource && options.sleep >= 0) void runDeadman(context);
  return new Uploader(context, output, {
    sendsBytes:
      options.post_baseUrl === undefined &&
      (options.download || (!input && context.config.component !== 'poll')),
    tracker: isSource ? sourceTracker(context, output.broker) : relay,
    stopped: async () => collector?.stop(),
  });
}
