import { join } from 'node:path';
import type { Connection, Direction } from '../../src/contract/views.ts';
import type { Broker, FlowConfig } from '../../src/core/config/flow-config.ts';
import { listFlowConfigs, loadFlowConfig } from '../../src/core/config/load.ts';
import { describe } from '../../src/core/errors.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { stampOf } from '../../src/core/node/config-keeper.ts';
import { reachOf } from '../../src/core/node/feedback.ts';

const RELOAD_FAILED_MS = 2000;

export interface Entry {
  readonly name: string;
  readonly config: FlowConfig | undefined;
  /** Why there is no config. */
  readonly trouble: string | undefined;
  readonly direction: Direction | undefined;
  readonly folders: readonly string[];
  readonly broker: Broker | undefined;
}

/** What a pump said when its link was first used. */
export interface Greeting {
  readonly pump: string;
  readonly canSend: boolean;
}

export function entryOf(config: FlowConfig): Entry {
  const { name, input, output, options, component } = config;
  const isSource = component === 'watch' || component === 'post';
  const direction = isSource ? 'send' : input && options.download ? 'receive' : undefined;
  const broker = (isSource ? output : input)?.broker;
  return { name, config, trouble: undefined, direction, folders: reachOf(config).folders, broker };
}

/** The configs in the config folder, and the brokers and pumps that they name. */
export class Catalogue {
  readonly #configDir: string;
  readonly #greetings: Note<Record<string, Greeting>>;
  readonly #read = new Map<string, { entry: Entry; stamp: string }>();

  constructor(configDir: string, ledger: Ledger) {
    this.#configDir = configDir;
    this.#greetings = new Note(ledger, NODE, 'greetings');
  }

  fileOf(name: string): string {
    return join(this.#configDir, `${name}.conf`);
  }

  entries(): Entry[] {
    return listFlowConfigs(this.#configDir).map((name) => {
      const stampFor = (entry: Entry): string =>
        entry.config ? stampOf(entry.config.files) : String(Math.floor(Date.now() / RELOAD_FAILED_MS));
      const before = this.#read.get(name);
      if (before && before.stamp === stampFor(before.entry)) return before.entry;
      const entry = this.#load(name);
      this.#read.set(name, { entry, stamp: stampFor(entry) });
      return entry;
    });
  }

  /** A name from the window is used as a path only once it has been found here. */
  entry(name: string): Entry {
    const entry = this.entries().find((each) => each.name === name);
    if (!entry) throw new Error(`there is no config named ${name}`);
    return entry;
  }

  /** For changes that no file shows, such as a new login. */
  forget(): void {
    this.#read.clear();
  }

  brokerAt(label: string): Broker {
    const broker = this.entries().find((each) => each.broker?.label === label)?.broker;
    if (!broker) throw new Error(`no config that can run names ${label}`);
    return broker;
  }

  connections(entries = this.entries()): Connection[] {
    const greetings = this.#greetings.read() ?? {};
    const brokers = new Map(
      entries.flatMap(({ broker }) => (broker ? [[broker.label, broker] as const] : [])),
    );
    return [...brokers].map(([label, { kind, host, user }]) => {
      const sends = entries.some(({ broker, direction }) => direction === 'send' && broker?.label === label);
      const isPump = kind === 'link';
      const greeting = greetings[label];
      return {
        label,
        user,
        isPump,
        title: greeting?.pump ?? host,
        canSend: isPump && (greeting?.canSend ?? sends),
      };
    });
  }

  remember(label: string, greeting: Greeting): Promise<void> {
    return this.#greetings.save({ ...this.#greetings.read(), [label]: greeting });
  }

  #load(name: string): Entry {
    try {
      return entryOf(loadFlowConfig(name, { configDir: this.#configDir }));
    } catch (error) {
      return {
        name,
        config: undefined,
        trouble: describe(error),
        direction: undefined,
        folders: [],
        broker: undefined,
      };
    }
  }
}
