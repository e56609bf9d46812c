import { join } from 'node:path';
import { parseBrokerAddress } from './broker-url.ts';
import { BadValue } from './config-error.ts';
import { Credentials } from './credentials.ts';
import { Draft } from './draft.ts';
import { readShared } from './load.ts';
import { naming } from './option-table.ts';
import { type Management, managementAt } from './pump-config.ts';
import { parseFlag } from './value-types.ts';

/** The users that admin.conf and default.conf ask of their broker. */
export interface SiteUsers {
  readonly management: Management;
  readonly roles: ReadonlyMap<string, 'source' | 'subscriber' | 'daemon'>;
  readonly exchanges: readonly string[];
  /** Throws `BadValue` if credentials.conf has none. */
  secretOf(name: string): string;
}

/** Nothing, unless they are asked for here or by `users on`. Throws `BadValue` or `ConfigError`. */
export function loadSiteUsers(configDir: string, isAsked: boolean): SiteUsers | undefined {
  const draft = new Draft({ component: 'subscribe', configName: 'admin', configDir, literal: false });
  readShared(draft);
  const last = (option: string): string | undefined => draft.given.get(option)?.at(-1);
  if (!isAsked && !parseFlag(last('users') ?? 'off')) return undefined;
  const credentials = new Credentials(join(configDir, 'credentials.conf'), draft.findings);
  draft.findings.throwIfAny();
  const [adminUrl, feederUrl] = [last('admin'), last('feeder')];
  if (adminUrl === undefined)
    throw new BadValue(
      'making users needs an admin line in admin.conf; a pump\'s are made by "pitcher user add"',
    );
  const address = naming('admin', () => parseBrokerAddress(adminUrl));
  const admin = naming('admin', () => credentials.broker(address));
  if (admin.kind !== 'amqp') throw new BadValue('admin takes an amqp:// or amqps:// URL');
  const host = admin.host.includes(':') ? `[${admin.host}]` : admin.host;
  const url = last('management') ?? (admin.tls ? `https://${host}:15671/` : `http://${host}:15672/`);
  const feeder =
    feederUrl === undefined
      ? undefined
      : naming('feeder', () => credentials.broker(parseBrokerAddress(feederUrl)));
  return {
    management: naming('management', () => managementAt(url, admin, credentials)),
    roles: new Map<string, 'source' | 'subscriber' | 'daemon'>([
      ...draft.declaredUsers,
      ...(feeder ? [[feeder.user, 'daemon'] as const] : []),
    ]),
    exchanges: [...draft.declaredExchanges],
    secretOf: (user) =>
      (user === feeder?.user ? feeder : credentials.broker({ ...address, user, secret: undefined })).secret,
  };
}
