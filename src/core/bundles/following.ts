import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { formatLink } from '../config/broker-url.ts';
import type { Broker, FlowConfig } from '../config/flow-config.ts';
import { flowConfigFromSettings } from '../config/load.ts';
import { refusal } from '../errors.ts';
import type { FlowContext } from '../flow/context.ts';
import type { Assembly } from '../flow/flow.ts';
import { assemble } from '../flow/presets.ts';
import type { Receiver } from '../flow/receiver.ts';
import type { Outcome } from '../flow/task.ts';
import type { Home } from '../home.ts';
import { BUNDLE_TOPIC } from '../message/bundle-path.ts';
import type { Node } from '../node/node.ts';
import { MAX_BUNDLE_BYTES, readSealed, unseal, versionText } from './bundle.ts';
import { Installed } from './installed.ts';
import { bundleLinksOf, readTrust, tryChange } from './trial.ts';
import { vetLines } from './vetting.ts';

/** Runs a flow for each link over which a node takes config bundles, and applies what they bring. */
export class BundleFollower {
  readonly #node: Node;
  readonly #home: Home;
  readonly #installed: Installed;
  readonly #reload: (added: readonly string[]) => Promise<void>;
  /** By flow name: the link, and the flow's first try to connect. */
  readonly #flows = new Map<string, { link: string; started: Promise<unknown> }>();

  /** `reload` gets the configs that are new, and resolves once the node's flows are as their files say. */
  constructor(node: Node, home: Home, reload: (added: readonly string[]) => Promise<void>) {
    this.#node = node;
    this.#home = home;
    this.#installed = new Installed(node.services.ledger, home.configDir);
    this.#reload = reload;
  }

  async follow(config: FlowConfig): Promise<void> {
    await Promise.all(bundleLinksOf(config).map((broker) => this.#followLink(broker)));
  }

  #followLink(broker: Broker): Promise<unknown> {
    const [name, link] = [`config/${broker.user}@${broker.host}:${broker.port}`, formatLink(broker)];
    const known = this.#flows.get(name);
    if (known?.link === link) return known.started;
    const settings = [
      ['broker', link],
      ['topicPrefix', BUNDLE_TOPIC],
      ['queueShare', '${RAND8}'],
      ['directory', join(this.#home.stateDir, 'bundles', encodeURIComponent(name))],
      ['mirror', 'on'],
      ['fileSizeMax', String(MAX_BUNDLE_BYTES)],
    ] as const;
    const start = async (): Promise<unknown> => {
      await known?.started;
      const config = { ...flowConfigFromSettings('subscribe', 'bundles', settings, this.#home), name };
      const reach = { direction: 'fills', folders: [], channels: [] } as const;
      return (
        await this.#node.add(config, { reach, assemble: (context) => this.#assemble(context) })
      ).firstAttempt();
    };
    const started = start().catch((error) => this.#node.markFailed(name, error, false));
    this.#flows.set(name, { link, started });
    return started;
  }

  async #assemble(context: FlowContext): Promise<Assembly> {
    const assembly = await assemble(context);
    const { receiver } = assembly;
    if (!receiver) throw new Error('a subscriber has a receiver');
    // A bundle is delivered when it runs, not when it is on disk.
    const apply: Receiver['apply'] = async (task, placement, turn) => {
      const received = await receiver.apply(task, placement, turn);
      if (task.message.fileOp || !['delivered', 'already held'].includes(received.outcome)) return received;
      const text = await readFile(placement.path, 'utf8');
      await rm(placement.path);
      const outcome = this.#apply(context, text, task.message.route?.at(-1)?.toLowerCase() ?? '');
      if (outcome === 'filtered out') return { outcome, states: [] };
      await this.#installed.settle();
      const { unstarted } = this.#installed;
      await this.#reload(unstarted);
      this.#installed.markStarted(unstarted);
      // Only the version orders bundles, so the path keeps no record.
      return { outcome, states: [] };
    };
    return {
      ...assembly,
      receiver: {
        apply,
        records: receiver.records,
        removeOriginal: (...args) => receiver.removeOriginal(...args),
      },
    };
  }

  /** It has no await, so no other bundle and no reload comes between its checks and its writes. */
  #apply({ log }: FlowContext, text: string, pump: string): Outcome {
    this.#installed.finish();
    const trust = readTrust(this.#home.configDir);
    const sealed = readSealed(text);
    if (!trust.keys.includes(sealed.key)) return 'filtered out';
    const bundle = unseal(sealed);
    const running = this.#installed.versionOf(sealed.key) ?? -1;
    if (bundle.to.length > 0 && !bundle.to.includes(pump))
      throw refusal(`it was not signed for the nodes of ${pump}`);
    if (bundle.version === running) return 'already held';
    if (bundle.version < running) throw refusal(`it is older than ${versionText(running)}, which runs here`);
    vetLines(bundle, trust);
    const change = this.#installed.changeFor(sealed.key, bundle);
    tryChange(this.#home, change, trust);
    this.#installed.apply(sealed.key, bundle.version, change);
    log.info(`applied the config bundle ${versionText(bundle.version)}`);
    return 'delivered';
  }
}
