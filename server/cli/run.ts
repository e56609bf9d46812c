import { enabledFlows, Marks, PUMP } from '../../src/core/node/marks.ts';
import type { Invocation } from './invocation.ts';
import { select } from './selection.ts';
import { server } from './server.ts';

/** Runs the chosen configs in the foreground, on one node. */
export function run(call: Invocation, patterns: readonly string[]): Promise<void> {
  const names = select(call.home, patterns);
  return server(call, {
    list: () => enabledFlows(call.home).filter((name) => patterns.length === 0 || names.includes(name)),
    withPump: names.includes(PUMP) && !new Marks(call.home.stateDir, 'disabled').has(PUMP),
  });
}
