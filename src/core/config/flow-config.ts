import type { JobSpec } from './job-line.ts';
import type { Options } from './options.ts';
import type { Callback } from './plugins.ts';

export type Component =
  | 'post'
  | 'watch'
  | 'subscribe'
  | 'sarra'
  | 'shovel'
  | 'winnow'
  | 'report'
  | 'flow'
  | 'sender'
  | 'poll';

/** A broker or pump, with its login resolved. */
export interface Broker {
  /** `link` is a Pitcher pump, and `amq1` is AMQP 1.0. */
  readonly kind: 'amqp' | 'amq1' | 'mqtt' | 'link';
  readonly tls: boolean;
  /** An IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly secret: string;
  readonly vhost: string;
  /** The SHA-256 of the pump's own certificate, in lower-case hex. */
  readonly fingerprint?: string | undefined;
  /** A further authority to trust, from `ca_file` in credentials.conf. */
  readonly caFile?: string | undefined;
  /** The URL without its secret, for logs and for telling brokers apart. */
  readonly label: string;
}

export interface Binding {
  readonly exchange: string;
  /** The whole binding key, prefix included. On MQTT it is the whole topic filter. */
  readonly pattern: string;
}

/** Where a flow reads announcements. */
export interface QueueInput {
  readonly broker: Broker;
  readonly bindings: readonly Binding[];
  /** The queue's name. Any `${RAND8}` or `${RANDID}` is still in it, to be drawn once and saved. */
  readonly queueTemplate: string;
}

/** Where a flow sends announcements. */
export interface Output {
  readonly broker: Broker;
  /** Several with `post_exchangeSplit`. */
  readonly exchanges: readonly string[];
  readonly format: 'v03' | 'v02' | 'wis';
  /** Levels joined as the broker joins them. */
  readonly topicPrefix: string;
  /** `post_topic`, which replaces the whole topic. */
  readonly topic?: string | undefined;
  /** `post_baseUrl` and `post_baseDir`, where they are not those of the flow's last `post_broker`. */
  readonly served?: { readonly baseUrl: string | undefined; readonly baseDir: string | undefined };
}

/** The login that credentials.conf holds for a data server. */
export interface Login {
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  readonly bearerToken?: string | undefined;
  /** The words after its URL, such as `ssh_keyfile`, by their lower-case names. */
  readonly details?: ReadonlyMap<string, string> | undefined;
}

/** The settings that decide where a file goes. */
export interface Destination {
  readonly directory: string | undefined;
  readonly strip: number | RegExp;
  readonly flatten: string;
  readonly filename: string | undefined;
  readonly job?: JobSpec | undefined;
}

/** An `accept` or `reject` line with the settings that it captured. */
export interface Rule extends Destination {
  readonly accept: boolean;
  readonly pattern: RegExp;
  /** The regex as its author wrote it. */
  readonly text: string;
  /** Text that every match holds, which is quicker to look for than the pattern. May be empty. */
  readonly needle: string;
}

export type Settings = ReadonlyArray<readonly [option: string, ...words: string[]]>;

export type Recipe = { readonly configDir: string; readonly component: Component } & (
  | { readonly file: string }
  | { readonly name: string; readonly settings: Settings }
);

/** A checked config: all that a flow needs in order to run. */
export interface FlowConfig {
  /** `component/name`. */
  readonly name: string;
  readonly component: Component;
  /** Every file that was read or looked for, the config itself first. Empty without a config file. */
  readonly files: readonly string[];
  /** With every default applied. Durations are in milliseconds, sizes in bytes. */
  readonly options: Options;
  readonly rules: readonly Rule[];
  /** Where `acceptUnmatched` puts files: the last value of each setting. */
  readonly unmatched: Destination;
  readonly callbacks: readonly Callback[];
  /** The values did not come from a file, so `${…}` in them is plain text. */
  readonly literal: boolean;
  /** Absent for post and watch. */
  readonly input: QueueInput | undefined;
  readonly output: Output | undefined;
  /** The brokers after the first of each side, which is then never a link. */
  readonly moreInputs: readonly QueueInput[];
  readonly moreOutputs: readonly Output[];
  /** Where reports in sr3's form go. */
  readonly reportOutput: Output | undefined;
  /** How to load it again in another process. */
  readonly recipe: Recipe;
  /** Lines that were accepted and have no effect, each with file and line. */
  readonly notices: readonly string[];
  /** The login for exactly this scheme, host and port (and user, if the URL names one). */
  readonly loginFor: (url: URL) => Login | undefined;
}

/** The jobs that a file can reach, one for each rule that has one. */
export function jobsOf({
  rules,
  unmatched,
  options,
}: Pick<FlowConfig, 'rules' | 'unmatched' | 'options'>): JobSpec[] {
  const destinations = [
    ...rules.filter(({ accept }) => accept),
    ...(options.acceptUnmatched ? [unmatched] : []),
  ];
  return destinations.flatMap(({ job }) => job ?? []);
}
