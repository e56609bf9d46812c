import { isIPv4 } from 'node:net';
import { unescape } from 'node:querystring';
import { BadValue } from './config-error.ts';
import type { Broker } from './flow-config.ts';

export const DEFAULT_PUMP_PORT = 8480;

const DEFAULT_PORTS = new Map([
  ['amqp', 5672],
  ['amqps', 5671],
  ['amq1', 5672],
  ['amq1s', 5671],
  ['mqtt', 1883],
  ['mqtts', 8883],
  ['pitcher', DEFAULT_PUMP_PORT],
  ['http', 80],
  ['https', 443],
  ['ftp', 21],
  ['sftp', 22],
]);

/** A URL that may hold a login. */
export interface Address {
  readonly scheme: string;
  readonly user: string | undefined;
  readonly secret: string | undefined;
  /** In lower case. An IPv6 address has no brackets. */
  readonly host: string;
  /** The scheme's own if the URL has none; 0 if that is not known. */
  readonly port: number;
  readonly path: string;
  readonly query: URLSearchParams;
}

export interface Link {
  readonly user: string;
  readonly secret: string;
  readonly host: string;
  readonly port: number;
  readonly tls: boolean;
  readonly fingerprint?: string | undefined;
}

export function isLoopback(host: string): boolean {
  const bare = host
    .toLowerCase()
    .replace(/^\[(.*)\]$/, '$1')
    .replace(/^::ffff:/, '');
  return bare === 'localhost' || bare === '::1' || (isIPv4(bare) && bare.startsWith('127.'));
}

/** Its errors never quote the text, which may hold a secret. */
export function parseAddress(text: string): Address {
  // The login is cut off first, since people leave `#`, `/` and `@` unescaped in passwords.
  const [, name = '', user, secret, rest] =
    /^([a-z][a-z\d+.-]*):\/\/(?:([^:/]*)(?::(\S*))?@)?([^\s@]+)$/i.exec(text) ?? [];
  const url = rest === undefined ? null : URL.parse(`other://${rest}`);
  if (url === null || url.hostname === '')
    throw new BadValue('is not a URL of the form scheme://user:password@host:port/');
  const scheme = name.toLowerCase();
  return {
    scheme,
    user: user ? unescape(user) : undefined,
    secret: secret ? unescape(secret) : undefined,
    host: url.hostname.toLowerCase().replace(/^\[(.*)\]$/, '$1'),
    port: url.port === '' ? (DEFAULT_PORTS.get(scheme) ?? 0) : Number(url.port),
    path: unescape(url.pathname),
    query: url.searchParams,
  };
}

/** An amqp(s), amq1(s) or mqtt(s) URL or a link, whose secret may still be missing. */
export function parseBrokerAddress(text: string): Address {
  const address = parseAddress(text);
  const { scheme, user, query } = address;
  if (/^(?:mqtt|amq1)s?$/.test(scheme)) {
    // An empty secret stands for no login at all.
    return user === undefined ? { ...address, user: 'anonymous', secret: '' } : address;
  }
  if (scheme === 'amqp' || scheme === 'amqps') {
    return user === undefined ? { ...address, user: 'anonymous', secret: 'anonymous' } : address;
  }
  if (scheme !== 'pitcher')
    throw new BadValue(`takes an amqp(s)://, amq1(s)://, mqtt(s):// or pitcher:// URL, not ${scheme}://`);
  if (user === undefined)
    throw new BadValue('is a link with no user name; "pitcher user add" prints a whole one');
  for (const [key, value] of query) {
    if (key === 'fp') parseFingerprint(value);
    else if (key !== 'tls' || value !== '1')
      throw new BadValue('is a link whose query is not fp=<fingerprint> or tls=1');
  }
  return address;
}

function parseFingerprint(text: string): string {
  const hex = text.replaceAll(':', '').toLowerCase();
  if (!/^[\da-f]{64}$/.test(hex))
    throw new BadValue('has an fp that is not 64 hex digits; was the link cut short?');
  return hex;
}

export function vhostOf(address: Address): string {
  return (address.scheme.startsWith('amq') && address.path.slice(1)) || '/';
}

/** Joins a broker's address with its entry in credentials.conf, if it has one. */
export function brokerAt(address: Address, entry?: Address): Broker {
  const { scheme, host, port, user = '' } = address;
  const vhost = vhostOf(address);
  const shownPort = scheme !== 'pitcher' && port === DEFAULT_PORTS.get(scheme) ? '' : `:${port}`;
  const place = `${bracketed(host)}${shownPort}/${vhost === '/' ? '' : encodeURIComponent(vhost)}`;
  const label = `${scheme}://${encodeURIComponent(user.toWellFormed())}@${place}`;
  const secret = address.secret ?? entry?.secret;
  if (secret === undefined) {
    throw new BadValue(
      `${label} has no login in credentials.conf; add that URL there, with ":PASSWORD" before its "@"`,
    );
  }
  const common = { host, port, user, secret, vhost, label };
  const kind = (['amqp', 'amq1', 'mqtt'] as const).find((each) => scheme.startsWith(each));
  if (kind) return { kind, tls: scheme.endsWith('s'), ...common };
  const pin = address.query.get('fp') ?? entry?.query.get('fp') ?? undefined;
  const fingerprint = pin === undefined ? undefined : parseFingerprint(pin);
  const asked = address.query.get('tls') === '1' || entry?.query.get('tls') === '1';
  return { kind: 'link', tls: asked || pin !== undefined || !isLoopback(host), fingerprint, ...common };
}

/** Off loopback a link always means TLS, whatever `tls` says. */
export function formatLink({ user, secret, host, port, tls, fingerprint }: Link): string {
  const login = `${encodeURIComponent(user)}:${encodeURIComponent(secret)}`;
  const link = `pitcher://${login}@${bracketed(host)}:${port}/`;
  if (fingerprint !== undefined) return `${link}?fp=${fingerprint}`;
  return tls && isLoopback(host) ? `${link}?tls=1` : link;
}

function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host;
}
