import { join } from 'node:path';
import { brokerAt, isLoopback, parseAddress, parseBrokerAddress } from '../../src/core/config/broker-url.ts';
import { Findings } from '../../src/core/config/config-error.ts';
import { Credentials } from '../../src/core/config/credentials.ts';
import { readSettingsFile, replaceFile } from '../../src/core/config/files.ts';
import type { Broker } from '../../src/core/config/flow-config.ts';

/** Stores a line of credentials.conf's kind in place of any other under `label`, and puts it to use. */
export type KeepLogin = (label: string, login: string) => Promise<void>;

/** The label of a broker's URL or link, or nothing if it is not one. */
export function labelOf(text: string): string | undefined {
  try {
    return brokerAt({ ...parseBrokerAddress(text), secret: '' }).label;
  } catch {
    return undefined;
  }
}

/** What a config says: all but the secret. */
export function addressOf({ label, kind, fingerprint, tls, host }: Broker): string {
  if (fingerprint !== undefined) return `${label}?fp=${fingerprint}`;
  return kind === 'link' && tls && isLoopback(host) ? `${label}?tls=1` : label;
}

export function loginOf(broker: Broker): string {
  return addressOf(broker).replace('@', () => `:${encodeURIComponent(broker.secret)}@`);
}

export function credentialsIn(configDir: string): Credentials {
  return new Credentials(join(configDir, 'credentials.conf'), new Findings());
}

/** With the secret only if it is not on record, as when another config has it inline. */
export function workingAddress(broker: Broker, configDir: string): string {
  try {
    if (credentialsIn(configDir).broker(parseAddress(broker.label)).secret === broker.secret)
      return addressOf(broker);
  } catch {
    // There is no login for it.
  }
  return loginOf(broker);
}

/** Where there is no key store, as for `pitcher ui`. */
export function keepInCredentials(configDir: string): KeepLogin {
  return (label, login) => {
    const file = join(configDir, 'credentials.conf');
    const lines = readSettingsFile(file).split('\n');
    const others = lines.filter((line) => labelOf(line.trim().split(/\s/)[0] ?? '') !== label);
    // The first entry that fits is the one used.
    return Promise.resolve(replaceFile(file, [login, ...others].join('\n'), 0o600));
  };
}
