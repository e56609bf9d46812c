import { join, relative } from 'node:path';
import { parseBrokerAddress } from '../config/broker-url.ts';
import { Draft } from '../config/draft.ts';
import type { Broker, FlowConfig } from '../config/flow-config.ts';
import { readLines } from '../config/lines.ts';
import { readShared } from '../config/load.ts';
import { refusal } from '../errors.ts';
import { type Trust, vetLine } from './vetting.ts';

const BROKER_URL = /(?:amq[p1]s?|mqtts?|pitcher):\/\/[^\s"']+/gi;

const placeOf = ({ host, port }: Pick<Broker, 'host' | 'port'>): string => `${host}:${port}`;

function brokersRead(config: FlowConfig | undefined): Broker[] {
  return config?.input ? [config.input, ...config.moreInputs].map(({ broker }) => broker) : [];
}

function placesIn(text: string): string[] {
  return (text.match(BROKER_URL) ?? []).flatMap((url) => {
    try {
      return placeOf(parseBrokerAddress(url));
    } catch {
      return [];
    }
  });
}

/** What a host's own files give to the configs of a bundle, and what they do not. */
export class HostFiles {
  readonly #configDir: string;
  readonly #written: readonly string[];
  readonly #trust: Trust;
  /** Those that every config reads. */
  readonly #shared: readonly string[];
  readonly #brokers: ReadonlySet<string>;

  /** To be made before the change. `written` are the bundle's files. */
  constructor(configDir: string, written: readonly string[], trust: Trust) {
    const draft = new Draft({ component: 'subscribe', configName: 'default', configDir, literal: false });
    readShared(draft);
    this.#configDir = configDir;
    this.#written = written;
    this.#trust = trust;
    this.#shared = [...draft.files, join(configDir, 'credentials.conf')];
    const lines = this.#shared
      .filter((file) => !written.includes(file))
      .flatMap((file) => readLines(file) ?? []);
    this.#brokers = new Set([...lines.map(({ text }) => text), ...trust.lines].flatMap(placesIn));
  }

  /** `before` is the config of that name that ran until now, which may keep what it had. */
  vet(config: FlowConfig, before: FlowConfig | undefined): void {
    const known = [...this.#written, ...this.#shared, ...(before?.files ?? [])];
    for (const file of config.files.filter((each) => each.endsWith('.inc') && !known.includes(each))) {
      for (const { where, text } of readLines(file) ?? [])
        vetLine({ where: relative(this.#configDir, where), text }, this.#trust);
    }
    // Announcements choose what is fetched with this host's logins, from this host too.
    const places = new Set([...this.#brokers, ...brokersRead(before).map(placeOf)]);
    const stranger = brokersRead(config).find((broker) => !places.has(placeOf(broker)));
    if (stranger)
      throw refusal(
        `${config.name}: this host does not allow reading from ${stranger.label}; it can with trustConfigLine`,
      );
  }
}
