import { join, resolve } from 'node:path';
import { parseAddress, parseBrokerAddress } from './broker-url.ts';
import { command } from './callback-options.ts';
import { BadValue, Findings } from './config-error.ts';
import { Credentials } from './credentials.ts';
import type { Broker } from './flow-config.ts';
import { expandHome, readLines, splitOption, splitWords } from './lines.ts';
import { sharedLogLines } from './load.ts';
import { type NeighbourSettings, parseNeighbour } from './neighbour-line.ts';
import { naming, optionFinder, valuesOf } from './option-table.ts';
import type { Options } from './options.ts';
import { pumpOptions, type ListenAddress } from './pump-options.ts';
import { path } from './value-types.ts';
import { rejectBareVariable, rejectUnexpanded, Variables } from './variables.ts';

/** The link of an `upstream` or `downstream` line, and what follows it. */
export type Neighbour = Broker & NeighbourSettings;

/** RabbitMQ's management API, with an administrator's login. */
export type Management = Pick<Broker, 'user' | 'secret' | 'vhost'> & { readonly url: string };

/** A checked pump.conf. Its paths are absolute. */
export interface PumpConfig extends Pick<Options, 'logLevel' | 'logJson' | 'logRotateCount' | 'queueType'> {
  readonly name: string;
  readonly listen: ListenAddress;
  readonly url: string | undefined;
  readonly directory: string;
  readonly privateDirectory: string;
  /** The nodes of one AMQP cluster; none for the embedded bus. */
  readonly brokers: readonly Broker[];
  readonly upstream: readonly Neighbour[];
  readonly downstream: readonly Neighbour[];
  readonly deadman: number;
  readonly spoolMax: number;
  readonly retain: number;
  readonly connectionsMax: number;
  readonly connectionsPerAddress: number;
  readonly clientTimeout: number;
  readonly sourceFileSizeMax: number;
  readonly sourceByteRateMax: number;
  readonly sourceQuota: number;
  /** Empty if nothing is scanned. */
  readonly scan: readonly string[];
  readonly scanTimeout: number;
  readonly quarantine: string;
  readonly management: Management | undefined;
  readonly metrics: string | undefined;
  readonly certificate: string | undefined;
  readonly key: string | undefined;
  readonly notices: readonly string[];
}

const findOption = optionFinder(pumpOptions);

/** Gives the defaults if there is no pump.conf. Throws `ConfigError`. */
export function loadPumpConfig(configDir: string, stateDir: string): PumpConfig {
  const file = resolve(configDir, 'pump.conf');
  const findings = new Findings();
  const { given, places } = readSettings(file, findings);
  const { directory, privateDirectory, broker, tlsCertificate, tlsKey, ...plain } = valuesOf(
    pumpOptions,
    new Map([...sharedLogLines(configDir), ...given]),
  );

  if ((tlsCertificate === undefined) !== (tlsKey === undefined)) {
    const where = places.get(tlsKey === undefined ? 'tlsCertificate' : 'tlsKey')?.at(-1) ?? file;
    findings.problem(where, 'tlsCertificate and tlsKey go together; give both or neither');
  }
  const credentials = new Credentials(resolve(configDir, 'credentials.conf'), findings);
  const login = (url: string, kind: Broker['kind']): Broker => {
    const address = parseBrokerAddress(url);
    if (address.scheme.startsWith(kind === 'link' ? 'pitcher' : kind)) return credentials.broker(address);
    throw new BadValue(
      kind === 'link'
        ? 'takes a pitcher:// link'
        : 'takes an amqp:// or amqps:// URL here, not a link or MQTT',
    );
  };
  const eachLine = <T>(option: string, lines: readonly string[], read: (line: string) => T): T[] =>
    lines.flatMap(
      (line, index) =>
        findings.attempt(places.get(option)?.[index] ?? file, () => naming(option, () => read(line))) ?? [],
    );
  const neighbours = (direction: 'upstream' | 'downstream'): Neighbour[] =>
    eachLine(direction, plain[direction], (line) => {
      const { link, settings } = parseNeighbour(direction, line);
      return { ...login(link, 'link'), ...settings };
    });
  const brokers = eachLine('broker', broker, (url) => login(url, 'amqp'));
  const peers = { upstream: neighbours('upstream'), downstream: neighbours('downstream') };
  const management = findings.attempt(places.get('management')?.at(-1) ?? file, () =>
    naming('management', () =>
      plain.management === undefined ? undefined : managementAt(plain.management, brokers[0], credentials),
    ),
  );
  findings.throwIfAny();
  const folder = (given: string | undefined, usual: string): string =>
    given === undefined ? join(resolve(stateDir), usual) : resolve(configDir, given);

  // Several commands read this file, from any working directory, and must agree on its paths.
  return {
    ...plain,
    directory: folder(directory, 'public'),
    privateDirectory: folder(privateDirectory, 'private'),
    quarantine: folder(plain.quarantine, 'quarantine'),
    management,
    brokers,
    ...peers,
    certificate: tlsCertificate && resolve(configDir, tlsCertificate),
    key: tlsKey && resolve(configDir, tlsKey),
    notices: findings.notices,
  };
}

/** A URL that names no user has the login of `broker`. Throws `BadValue`. */
export function managementAt(text: string, broker: Broker | undefined, credentials: Credentials): Management {
  const { scheme, host, port, path: below, user, secret } = parseAddress(text);
  if (!/^https?$/.test(scheme)) throw new BadValue('takes an http:// or https:// URL');
  if (!broker) throw new BadValue('needs a broker line, since the embedded bus has no users of its own');
  const url = new URL(below, `${scheme}://${host.includes(':') ? `[${host}]` : host}:${port}`);
  if (user === undefined) return { ...broker, url: url.href };
  const password = secret ?? credentials.loginFor(Object.assign(new URL(url), { username: user }))?.password;
  if (password === undefined) throw new BadValue(`has no password for ${user} in credentials.conf`);
  return { url: url.href, user, secret: password, vhost: broker.vhost };
}

function readSettings(
  file: string,
  findings: Findings,
): { given: Map<string, string[]>; places: Map<string, string[]> } {
  const given = new Map<string, string[]>();
  const places = new Map<string, string[]>();
  const variables = new Variables(() => undefined);
  for (const { where, text } of findings.attempt(file, () => readLines(file)) ?? []) {
    findings.attempt(where, () => {
      const [spelling, rest] = splitOption(text);
      const [name, option] = findOption(spelling);
      naming(spelling, () => {
        if (option.status !== 'works') return;
        const isPath = option.type === path;
        const written = option.type === command ? rest : splitWords(rest, isPath).join(' ');
        if (isPath) rejectBareVariable(written);
        const value = rejectUnexpanded(variables.expand(isPath ? expandHome(written) : written));
        option.type.parse(value, option.default);
        given.set(name, [...(given.get(name) ?? []), value]);
        places.set(name, [...(places.get(name) ?? []), where]);
      });
    });
  }
  return { given, places };
}
