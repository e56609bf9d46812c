import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import type { Broker } from '../config/flow-config.ts';
import { trusting } from '../transport/trust.ts';

/** A broker is sent a password, so its certificate is checked whatever `tlsRigour` says. */
export function tlsOptionsOf({ host, caFile }: Broker): ConnectionOptions {
  return { servername: isIP(host) ? undefined : host, ...trusting({ laxTls: false }, caFile) };
}
