import { hostname } from 'node:os';
import { DEFAULT_PUMP_PORT } from './broker-url.ts';
import { BadValue } from './config-error.ts';
import { refused, setting } from './option-table.ts';
import { logOptions } from './options.ts';
import { anything, path, required, string, type ValueType } from './value-types.ts';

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

const NO_PEERS = 'pumps are joined by ordinary flows';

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
  broker: setting(string, undefined, 'An AMQP broker to use in place of the embedded bus.'),
  tlsCertificate: setting(
    path,
    undefined,
    'A PEM certificate chain to use in place of a generated certificate.',
  ),
  tlsKey: setting(path, undefined, 'The private key of `tlsCertificate`.'),
  ...logOptions,
  upstream: refused(anything, NO_PEERS),
  downstream: refused(anything, NO_PEERS),
  deadman: refused(anything, 'reports are not sent'),
  spoolMax: refused(anything, 'the pump sets no limit on what it stores'),
  retain: refused(anything, 'the pump does not remove old files'),
};
