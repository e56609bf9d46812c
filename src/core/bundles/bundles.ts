import type { FlowConfig } from '../config/flow-config.ts';
import type { Home } from '../home.ts';
import type { Node } from '../node/node.ts';
import type { BundleFollower } from './following.ts';
import { Installed } from './installed.ts';

/** A node's part in config bundles. The rest is loaded only if a config trusts a key. */
export class Bundles {
  readonly #open: () => Promise<BundleFollower>;
  #follower: Promise<BundleFollower> | undefined;
  #following: Promise<unknown>;

  /** Must come before the configs are read, since a crash may have left them half changed. */
  constructor(node: Node, home: Home, reload: (added: readonly string[]) => Promise<void>) {
    const installed = new Installed(node.services.ledger, home.configDir);
    installed.finish();
    this.#following = installed.settle();
    this.#open = async () => new (await import('./following.ts')).BundleFollower(node, home, reload);
  }

  follow(config: FlowConfig): void {
    if (config.options.trustConfigKey.length === 0) return;
    const started = (this.#follower ??= this.#open()).then((follower) => follower.follow(config));
    this.#following = Promise.all([this.#following, started]).then(() => {});
  }

  async firstAttempt(): Promise<void> {
    await this.#following;
  }
}
