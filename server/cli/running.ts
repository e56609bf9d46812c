import { once } from 'node:events';
import { join } from 'node:path';
import type { Services } from '../../src/core/flow/context.ts';
import type { LogSettings } from '../../src/core/log.ts';
import { Node } from '../../src/core/node/node.ts';
import { closeServices, openServices } from '../../src/core/node/services.ts';
import type { Invocation } from './invocation.ts';
import { ProgressBars } from './progress-bars.ts';
import { stopSignal } from './signals.ts';

export interface Run {
  readonly node: Node;
  /** Prints the line that scripts wait for. */
  ready(details: string): void;
}

/** Logs go to standard error, and to a rotating file if `logName` is given. */
export async function withServices<Result>(
  call: Invocation,
  settings: LogSettings & { readonly logStdout?: boolean },
  logName: string | undefined,
  work: (services: Services, bars: ProgressBars) => Promise<Result>,
): Promise<Result> {
  const { stateDir } = call.home;
  const bars = new ProgressBars();
  const stream = settings.logStdout && !call.json ? process.stdout : bars.stream;
  const services = openServices(
    stateDir,
    { ...settings, logJson: call.logJson || settings.logJson },
    {
      stream: call.detached ? undefined : stream,
      file: logName && join(stateDir, 'log', `${logName.replaceAll(/[^\w.-]/g, '_')}.log`),
      debug: call.debug,
    },
  );
  try {
    return await work(services, bars);
  } finally {
    bars.hide();
    await closeServices(services);
  }
}

/** Runs a node until `work` ends or a signal comes, then stops it cleanly. */
export function runNode(
  call: Invocation,
  settings: LogSettings,
  logName: string,
  work: (run: Run) => Promise<void>,
): Promise<void> {
  const stopped = once(stopSignal(), 'abort');
  return withServices(call, settings, logName, async (services, bars) => {
    const node = new Node(services);
    bars.show(() => node.transfers);
    const ready = (details: string): void => {
      if (node.stopping.aborted) return;
      process.stdout.write(call.json ? `${JSON.stringify({ ready: details })}\n` : `ready: ${details}\n`);
    };
    const start = async (): Promise<void> => {
      if (call.metrics) await (await import('../metrics.ts')).serveMetrics(node, call.metrics);
      await work({ node, ready });
    };
    const working = start();
    try {
      await Promise.race([working, stopped]);
    } finally {
      working.catch(() => {});
      await node.stop();
    }
  });
}
