import { hostname } from 'node:os';
import { DEFAULT_PUMP_PORT } from './broker-url.ts';
import { command } from './callback-options.ts';
import { BadValue } from './config-error.ts';
import { setting } from './option-table.ts';
import { logOptions, queueType } from './options.ts';
import {
  count,
  duration,
  list,
  path,
  required,
  size,
  timeLimit,
  word,
  type ValueType,
} from './value-types.ts';

export interface ListenAddress {
  /** An IPv6 address has no brackets. */
  readonly host: string;
  /** 0 lets the system choose. */
  readonly port: number;
}

const listenAddress: ValueType<ListenAddress> = {
  name: 'HOST:PORT',
  parse(text, before) {
    if (/^\d+$/.test(text)) text = `${before.host}:${text}`;
    const [, ipv6, name, port = DEFAULT_PUMP_PORT] =
      /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?$/i.exec(required(text)) ?? [];
    const host = ipv6 ?? name;
    if (host === undefined || Number(port) > 65_535) {
      throw new BadValue(`takes HOST:PORT, such as 127.0.0.1:8480 or [::]:8480, not "${text}"`);
    }
    return { host, port: Number(port) };
  },
};

const pumpName: ValueType<string> = {
  name: 'word',
  parse(text) {
    if (/^[\p{L}\p{N}_.-]+$/u.test(required(text))) return text;
    throw new BadValue(`takes letters, digits, ".", "_" and "-", not "${text}"`);
  },
};

const webUrl: ValueType<string | undefined> = {
  name: 'URL',
  parse(text) {
    const url = /^https?:\/\/\S+$/i.test(text) ? URL.parse(text) : null;
    if (url && url.username + url.password + url.search + url.hash === '') return text;
    throw new BadValue('takes an http:// or https:// URL with no login or query');
  },
};

const positiveCount: ValueType<number> = {
  name: count.name,
  parse(text, previous) {
    const value = count.parse(text, previous);
    if (value < 1) throw new BadValue('must be at least 1');
    return value;
  },
};

const metricsAddress: ValueType<string | undefined> = {
  name: 'HOST:PORT',
  parse(text) {
    parseMetricsAddress(text);
    return text;
  },
};

export function parseMetricsAddress(text: string): ListenAddress {
  return listenAddress.parse(text, { host: '127.0.0.1', port: 0 });
}

/** Every option of pump.conf. */
export const pumpOptions = {
  name: setting(pumpName, hostname(), "This pump's name in routes."),
  listen: setting(
    listenAddress,
    { host: '127.0.0.1', port: DEFAULT_PUMP_PORT },
    'Plain HTTP on a loopback address, TLS on any other. Port 0 lets the system choose.',
  ),
  url: setting(webUrl, undefined, 'How others reach the pump. Unset, it comes from `listen`.'),
  directory: setting(path, undefined, 'The public tree. Unset, it is `public` in the state folder.'),
  privateDirectory: setting(
    path,
    undefined,
    'Where private and transit-only files are kept. Unset, it is `private` in the state folder.',
  ),
  broker: setting(
    list,
    [],
    'An AMQP broker to use in place of the embedded bus. Give a line for each node of a cluster.',
  ),
  management: setting(
    word,
    undefined,
    "RabbitMQ's management API, such as `https://admin@host:15671/`. With it, `pitcher user` makes each user on the broker too.",
  ),
  tlsCertificate: setting(
    path,
    undefined,
    'A PEM certificate chain to use in place of a generated certificate.',
  ),
  tlsKey: setting(path, undefined, 'The private key of `tlsCertificate`.'),
  ...logOptions,
  upstream: setting(
    list,
    [],
    'A link to a pump to take files from, and send reports back to. `fileSizeMax=`, `byteRateMax=` and `quota=` may follow it. Each line adds one.',
  ),
  downstream: setting(
    list,
    [],
    'A link to a pump to push files to, and collect reports from. `reaches=PUMP,…` and `byteRateMax=` may follow it. Each line adds one.',
  ),
  deadman: setting(
    timeLimit,
    600_000,
    'A file is overdue after this long with no progress, unless its source says otherwise.',
  ),
  spoolMax: setting(
    size,
    0,
    'The most file data that the pump holds. 0 is four fifths of the room that its disk has at start.',
  ),
  retain: setting(
    duration,
    604_800_000,
    'How long the pump keeps a file after its arrival. `none` keeps it until the room is needed.',
  ),
  connectionsMax: setting(
    positiveCount,
    10_000,
    'The most open connections. Past it, the oldest one with no login is closed.',
  ),
  connectionsPerAddress: setting(
    positiveCount,
    256,
    'The most connections with no login from one address. Raise it behind a proxy.',
  ),
  clientTimeout: setting(
    timeLimit,
    300_000,
    'A connection is closed after this long with no traffic. The head of a request may take a tenth of it.',
  ),
  sourceFileSizeMax: setting(
    size,
    0,
    'Refuse larger files, from each sender with no such limit of its own. 0 is no limit.',
  ),
  sourceByteRateMax: setting(size, 0, 'The most bytes a second taken from each such sender. 0 is no limit.'),
  sourceQuota: setting(size, 0, 'The most file data held for each such sender. 0 is no limit.'),
  scan: setting(
    command,
    [],
    'Runs on each file, given as its last argument, before it is passed on. Status 0 passes it and 1 quarantines it; any other is retried.',
  ),
  scanTimeout: setting(timeLimit, 600_000, 'A scan that takes longer is ended, and retried.'),
  quarantine: setting(
    path,
    undefined,
    'Where files that fail the scan are kept. Unset, it is `quarantine` in the state folder.',
  ),
  queueType,
  metrics: setting(metricsAddress, undefined, 'Serves `/healthz` and `/metrics` there, with no login.'),
};
