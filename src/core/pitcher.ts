import type { Component, FlowConfig, Settings } from './config/flow-config.ts';
import { flowConfigFromSettings, loadFlowConfig } from './config/load.ts';
import { findHome, type Home } from './home.ts';
import type { LogTargets } from './log.ts';
import { Node } from './node/node.ts';
import { post, type PostResult } from './node/posts.ts';
import { closeServices, openServices } from './node/services.ts';
import { type FlowStatus, ownStatus } from './node/status.ts';
import type { PluginFactory } from './plugins/plugin.ts';

/** A config as `component/name`, as a path, or as its lines. */
export type ConfigSource =
  | string
  | { readonly component: Component; readonly name: string; readonly settings: Settings };

export interface PitcherSettings {
  /** Unset, it is where the `pitcher` command keeps its configs and state. */
  readonly home?: Home;
  /** Unset, it is standard error. */
  readonly log?: LogTargets;
}

export interface RunningFlow {
  readonly name: string;
  /** Resolves if its config gives it an end, such as `messageCountMax`, once it has stopped there. */
  readonly finished: Promise<void>;
  stop(): Promise<void>;
}

/** A node inside another program. */
export class Pitcher implements AsyncDisposable {
  readonly #home: Home;
  readonly #node: Node;
  readonly #posts = new Set<Promise<unknown>>();
  #stopped: Promise<void> | undefined;

  constructor({ home = findHome(), log = { stream: process.stderr } }: PitcherSettings = {}) {
    this.#home = home;
    this.#node = new Node(
      openServices(home.stateDir, { logLevel: 'info', logJson: false, logRotateCount: 5 }, log),
    );
  }

  /**
   * Starts a flow, with these plug-ins after its own. Resolves once it has tried to connect, and goes on
   * trying if it could not. Fails if its config is bad or its login is refused.
   */
  async run(source: ConfigSource, ...plugins: readonly PluginFactory[]): Promise<RunningFlow> {
    const node = this.#node;
    const config = this.#load(source, undefined);
    const { name } = config;
    const added = config.options.dry_run ? [] : plugins.map((factory) => ({ factory }));
    const flow = await node.add({ ...config, callbacks: [...config.callbacks, ...added] });
    const stop = (): Promise<void> => node.remove(name);
    const failure = await flow.firstAttempt();
    if (failure?.policy === 'refuse') {
      await stop();
      throw failure;
    }
    const finished = Promise.resolve(flow.gatherer && flow.finished()).then(async () => {
      await flow.flush(Infinity, node.stopping);
      await stop();
    });
    return { name, finished, stop };
  }

  /** As `pitcher post`. It resolves even if some files failed or wait to be sent, which the result tells. */
  async post(source: ConfigSource, paths: readonly string[], id?: string): Promise<PostResult> {
    const { services, stopping } = this.#node;
    stopping.throwIfAborted();
    const posting = post(services, { config: this.#load(source, 'post'), paths, key: id }, stopping);
    this.#posts.add(posting);
    return posting.finally(() => this.#posts.delete(posting));
  }

  status(): Promise<FlowStatus[]> {
    return ownStatus(this.#node, this.#node.services.ledger);
  }

  /** Whatever is unfinished stays on its queue or in the ledger. */
  stop(): Promise<void> {
    return (this.#stopped ??= Promise.allSettled([this.#node.stop(), ...this.#posts]).then(() =>
      closeServices(this.#node.services),
    ));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #load(source: ConfigSource, defaultComponent: Component | undefined): FlowConfig {
    const context = { configDir: this.#home.configDir, defaultComponent };
    if (typeof source === 'string') return loadFlowConfig(source, context);
    return flowConfigFromSettings(source.component, source.name, source.settings, context);
  }
}
