import { Bundles } from '../../src/core/bundles/bundles.ts';
import type { Flow } from '../../src/core/flow/flow.ts';
import type { Home } from '../../src/core/home.ts';
import { ConfigKeeper } from '../../src/core/node/config-keeper.ts';
import type { Node } from '../../src/core/node/node.ts';

export interface ConfigChoice {
  readonly list: () => readonly string[];
  /** Told of each config that a bundle adds. */
  readonly added?: (name: string) => unknown;
  /** Told of a flow that has done its work, in place of its being removed. */
  readonly finished?: (name: string) => unknown;
}

/** Starts a node's flows, and takes bundles for them. The keeper's `follow` then keeps them as their files say. */
export async function startConfigs(
  node: Node,
  home: Home,
  { list, added, finished }: ConfigChoice,
): Promise<{ keeper: ConfigKeeper; flows: Flow[] }> {
  const stopWhenDone = (flow: Flow): void => {
    void flow
      .finished()
      .then(() => flow.flush(Infinity, node.stopping))
      .then(() => {
        if (node.stopping.aborted) return;
        const { name } = flow.context.config;
        return finished ? finished(name) : node.remove(name);
      });
  };
  const bundles = new Bundles(node, home, (names) => {
    for (const name of names) added?.(name);
    return keeper.reloadNow();
  });
  const keeper: ConfigKeeper = new ConfigKeeper(node, home.configDir, list, (flow) => {
    stopWhenDone(flow);
    bundles.follow(flow.context.config);
  });
  const flows = await keeper.start();
  await bundles.firstAttempt();
  return { keeper, flows };
}
