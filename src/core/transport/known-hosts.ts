import { createHmac, hash } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { glob } from 'ssh-config';
import type { SshSettings } from './ssh-settings.ts';

interface KnownKey {
  readonly where: string;
  readonly marker: string | undefined;
  readonly type: string;
  readonly key: string;
}

function isNamed(patterns: string, name: string): boolean {
  const [, salt, digest] = /^\|1\|(.+)\|(.+)$/.exec(patterns) ?? [];
  if (salt !== undefined)
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === digest;
  return glob(patterns.toLowerCase().split(','), name);
}

/** What known_hosts says of one host. */
export class KnownHost {
  readonly #settings: SshSettings;
  readonly #keys: KnownKey[] = [];

  constructor(settings: SshSettings) {
    this.#settings = settings;
    for (const file of settings.knownHostsFiles.filter((each) => existsSync(each))) {
      for (const [index, line] of readFileSync(file, 'utf8').split('\n').entries()) {
        const [, marker, patterns, type = '', key = ''] =
          /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)/.exec(line) ?? [];
        if (patterns !== undefined && marker !== '@cert-authority' && isNamed(patterns, settings.knownAs))
          this.#keys.push({ where: `${file}:${index + 1}`, marker, type, key });
      }
    }
  }

  /** A host has keys of several types, and must be asked for one that is known. */
  get types(): string[] {
    return this.#keys.filter(({ marker }) => !marker).map(({ type }) => type);
  }

  /** Why the key is not to be trusted, if it is not. Records a first key where the ssh config asks for that. */
  objection(blob: Buffer): string | undefined {
    const {
      host,
      port,
      knownAs,
      knownHostsFiles: [own = ''],
      acceptsNewHost,
    } = this.#settings;
    const key = blob.toString('base64');
    const named = `its host key SHA256:${hash('sha256', blob, 'base64').replace(/=+$/, '')}`;
    const revoked = this.#keys.find((known) => known.key === key && known.marker === '@revoked');
    if (revoked) return `${named} is revoked in ${revoked.where}`;
    const trusted = this.#keys.filter(({ marker }) => !marker);
    if (trusted.some((known) => known.key === key)) return undefined;
    if (trusted[0])
      return `${named} is not the one in ${trusted[0].where}: the key has changed, or this is another host`;
    if (!acceptsNewHost)
      return `${named} is not in ${own}; check it, then add it by running "sftp -P ${port} ${host}" once`;
    mkdirSync(dirname(own), { recursive: true, mode: 0o700 });
    const gap = existsSync(own) && /[^\n]$/.test(readFileSync(own, 'utf8')) ? '\n' : '';
    const type = blob.toString('latin1', 4, 4 + blob.readUInt32BE(0));
    appendFileSync(own, `${gap}${knownAs} ${type} ${key}\n`);
    this.#keys.push({ where: own, marker: undefined, type, key });
    return undefined;
  }
}
