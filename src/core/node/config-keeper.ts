import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pause } from '../async/waiting.ts';
import type { FlowConfig } from '../config/flow-config.ts';
import { loadFlowConfig } from '../config/load.ts';
import { describe } from '../errors.ts';
import type { Flow } from '../flow/flow.ts';
import { isLocked } from '../ledger/lock.ts';
import type { Node } from './node.ts';

const CHECK_MS = 1000;

interface Kept {
  readonly files: readonly string[];
  /** The state of those files when they were read. */
  readonly stamp: string;
  /** A changed state, seen once; it is acted on when it has held still. */
  readonly pending?: string | undefined;
  readonly flow: Flow | undefined;
  /** Why its files could not be read. */
  readonly problem?: string | undefined;
  /** Its files are good, but it was not allowed to start. */
  readonly refused?: boolean;
}

export function stampOf(files: readonly string[]): string {
  const stamps = files.map((file) => {
    try {
      const { ino, size, mtimeMs } = statSync(file);
      return `${ino}:${size}:${mtimeMs}`;
    } catch {
      return '';
    }
  });
  return stamps.join();
}

function isOld(file: string): boolean {
  return Date.now() - (statSync(file, { throwIfNoEntry: false })?.ctimeMs ?? Infinity) > CHECK_MS;
}

async function settled(flows: readonly Flow[]): Promise<void> {
  await Promise.all(flows.map((flow) => flow.firstAttempt()));
}

/** Whether a config runs until it is stopped. */
export function keepsRunning({ component, options }: FlowConfig): boolean {
  return component === 'post' ? options.sleep > 0 : component !== 'watch' || options.sleep >= 0;
}

/** Keeps a node's flows as their config files say. A flow whose file goes bad runs on as it was. */
export class ConfigKeeper {
  readonly #node: Node;
  readonly #configDir: string;
  readonly #list: () => readonly string[];
  readonly #started: (flow: Flow) => void;
  readonly #kept = new Map<string, Kept>();
  #latest = Promise.resolve();

  /** `list` gives the configs to run, by name or path. */
  constructor(node: Node, configDir: string, list: () => readonly string[], started: (flow: Flow) => void) {
    this.#node = node;
    this.#configDir = configDir;
    this.#list = list;
    this.#started = started;
  }

  async start(): Promise<Flow[]> {
    await (this.#latest = this.#loadAll(this.#list()).then(settled));
    return [...this.#kept.values()].flatMap(({ flow }) => flow ?? []);
  }

  /** Takes over a flow that the caller has started from this config. */
  keep(name: string, flow: Flow): void {
    const { files } = flow.context.config;
    this.#kept.set(name, { files, stamp: stampOf(files), flow });
    this.#started(flow);
  }

  async follow(): Promise<void> {
    const { stopping } = this.#node;
    for (await pause(CHECK_MS, stopping); !stopping.aborted; await pause(CHECK_MS, stopping))
      await this.#inTurn();
  }

  /** For files that are known to be complete, and so need not hold still. */
  reloadNow(): Promise<void> {
    const names = this.#list();
    for (const name of new Set([...names, ...this.#kept.keys()])) this.#isDue(name, names);
    return this.#inTurn();
  }

  #inTurn(): Promise<void> {
    return (this.#latest = this.#latest.then(() => this.#check()));
  }

  async #check(): Promise<void> {
    const names = this.#list();
    const due = [...new Set([...names, ...this.#kept.keys()])].filter((name) => this.#isDue(name, names));
    for (const name of due) if (!names.includes(name)) await this.#drop(name);
    await this.#loadAll(due.filter((name) => names.includes(name)));
    // What stood in a flow's way may have been another flow.
    if (due.length > 0) await this.#loadAll(names.filter((name) => this.#kept.get(name)?.refused));
  }

  /** Whether a flow is to start, stop or restart now. A file that changes must first hold still. */
  #isDue(name: string, names: readonly string[]): boolean {
    const kept: Kept = this.#kept.get(name) ?? { files: [this.#fileOf(name)], stamp: '', flow: undefined };
    const stamp = stampOf(kept.files);
    this.#kept.set(name, { ...kept, pending: stamp });
    if (!names.includes(name)) return stamp === kept.stamp || stamp === kept.pending;
    if (stamp !== kept.pending) return kept.stamp === '' && isOld(this.#fileOf(name));
    return stamp !== kept.stamp || this.#hasOtherProblem(name, kept);
  }

  /** Starts the flows that read queues first, so that they miss nothing that a source here sends. */
  async #loadAll(names: readonly string[]): Promise<Flow[]> {
    const readers: Flow[] = [];
    const sources: Flow[] = [];
    const load = async (name: string, group: Flow[]): Promise<void> => {
      const flow = this.#node.stopping.aborted ? undefined : await this.#load(name);
      if (flow) group.push(flow);
    };
    const later = names.filter((name) => /^(?:watch|c?post|poll|flow)\//.test(name));
    for (const name of names) if (!later.includes(name)) await load(name, readers);
    if (later.length > 0) await settled(readers);
    for (const name of later) await load(name, sources);
    return [...readers, ...sources];
  }

  /** A bad config does not tell which files it includes, so it is read again each time. */
  #hasOtherProblem(name: string, { problem }: Kept): boolean {
    if (problem === undefined) return false;
    try {
      loadFlowConfig(name, { configDir: this.#configDir });
      return true;
    } catch (error) {
      return describe(error) !== problem;
    }
  }

  async #drop(name: string): Promise<void> {
    const why = existsSync(this.#fileOf(name)) ? 'as asked' : 'since its config is gone';
    this.#kept.get(name)?.flow?.context.log.info(`stopping, ${why}`);
    this.#kept.delete(name);
    await this.#node.remove(name);
  }

  async #load(name: string): Promise<Flow | undefined> {
    const before = this.#kept.get(name);
    let flow = before?.flow;
    const shared = ['credentials.conf', 'default.conf', 'admin.conf'].map((file) =>
      join(this.#configDir, file),
    );
    let files = before?.flow ? before.files : [this.#fileOf(name), ...shared];
    let stamp = stampOf(files);
    let config: FlowConfig | undefined;
    let failure: string | undefined;
    try {
      config = loadFlowConfig(name, { configDir: this.#configDir });
      [files, stamp] = [config.files, stampOf(config.files)];
      flow?.context.log.info('restarting, since its config has changed');
      flow = undefined;
      await this.#node.remove(config.name);
      if (keepsRunning(config)) this.#started((flow = await this.#node.add(config)));
    } catch (error) {
      failure = describe(error);
      if (flow) flow.context.log.error(`running on with the config as it was: ${failure}`);
      else if (!this.#node.stopping.aborted) {
        await this.#node.markFailed(name, error, !isLocked(this.#node.services.stateDir, name));
      }
    }
    this.#kept.set(name, {
      files,
      stamp,
      flow,
      ...(config ? { refused: failure !== undefined } : { problem: failure }),
    });
    return flow;
  }

  #fileOf(name: string): string {
    return join(this.#configDir, `${name}.conf`);
  }
}
