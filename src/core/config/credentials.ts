import { brokerAt, parseAddress, vhostOf, type Address } from './broker-url.ts';
import { BadValue, type Findings } from './config-error.ts';
import type { Broker, Login } from './flow-config.ts';
import { expandHome, readLines, splitWords, unquoted } from './lines.ts';
import { suppliedLogins } from './supplied-logins.ts';

interface Entry extends Address {
  readonly details: ReadonlyMap<string, string>;
}

const DETAILS = new Set([
  'ssh_keyfile',
  'passive',
  'active',
  'binary',
  'ascii',
  'tls',
  'prot_p',
  'implicit_ftps',
  'ssl',
  'bearer_token',
  'bt',
  'login_method',
  'ca_file',
  's3_endpoint',
  's3_region',
  's3_session_token',
  'azure_storage_credentials',
]);

function parseEntry(text: string): Entry {
  const [url = '', ...rest] = splitWords(text);
  const details = new Map<string, string>();
  for (const detail of rest
    .join(' ')
    .split(',')
    .filter((item) => item.trim() !== '')) {
    const [name = '', ...value] = detail.split('=');
    const key = name.trim().toLowerCase();
    // It is not quoted, since it may be the second half of a password.
    if (!DETAILS.has(key))
      throw new BadValue('has an unknown word after its URL (write a space in a password as %20)');
    const written = unquoted(value.join('=').trim());
    details.set(key, key.endsWith('file') ? expandHome(written) : written);
  }
  return { ...parseAddress(url), details };
}

/** The logins of credentials.conf. */
export class Credentials {
  readonly #entries: Entry[] = suppliedLogins().map(parseEntry);
  readonly #skipped: string[] = [];

  /** All flows share the file, so a bad line stops only those that are left without a login. */
  constructor(file: string, findings: Findings) {
    for (const { where, text } of findings.attempt(file, () => readLines(file)) ?? []) {
      try {
        this.#entries.push(parseEntry(text));
      } catch (error) {
        if (!(error instanceof BadValue)) throw error;
        this.#skipped.push(`${where} was skipped, as it ${error.message}`);
        findings.notice(where, `skipped, as it ${error.message}`);
      }
    }
  }

  broker(address: Address): Broker {
    const entry = this.#matching(address).find(
      (candidate) => candidate.secret !== undefined && vhostOf(candidate) === vhostOf(address),
    );
    if (/^external$/i.test(entry?.details.get('login_method') ?? '')) {
      throw new BadValue(
        'has login_method EXTERNAL in credentials.conf, which is not available in this version',
      );
    }
    try {
      const caFile = entry?.details.get('ca_file');
      return { ...brokerAt(address, entry), ...(caFile !== undefined && { caFile }) };
    } catch (error) {
      throw error instanceof BadValue ? new BadValue([error.message, ...this.#skipped].join('; ')) : error;
    }
  }

  loginFor(url: URL): Login | undefined {
    if (this.#entries.length === 0 || url.host === '') return undefined;
    const [entry] = this.#matching(parseAddress(`${url.protocol}//${url.username}@${url.host}`));
    if (entry === undefined) return undefined;
    const bearerToken = entry.details.get('bearer_token') ?? entry.details.get('bt');
    return { user: entry.user, password: entry.secret, bearerToken, details: entry.details };
  }

  #matching({ scheme, host, port, user }: Address): Entry[] {
    return this.#entries.filter(
      (entry) =>
        entry.scheme === scheme &&
        entry.host === host &&
        entry.port === port &&
        (user === undefined || entry.user === user),
    );
  }
}
