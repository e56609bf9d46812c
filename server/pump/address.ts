import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { formatLink, isLoopback } from '../../src/core/config/broker-url.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import { describe, refusal } from '../../src/core/errors.ts';
import { NODE, Note } from '../../src/core/ledger/flows.ts';
import type { Ledger } from '../../src/core/ledger/ledger.ts';
import { normalFingerprint, originOf } from '../../src/core/link/socket.ts';

const CERTIFICATE_YEARS = 50;

export interface Credentials {
  readonly cert: string;
  readonly key: string;
}

/** Where others find the pump. */
export interface PublicAddress {
  readonly tls: boolean;
  readonly host: string;
  readonly port: number;
  /** The `baseUrl` of its announcements. */
  readonly url: string;
}

export function servesTls({ listen, certificate }: PumpConfig): boolean {
  return certificate !== undefined || !isLoopback(listen.host);
}

/** The port that the system chose for `listen HOST:0`. */
export function chosenPort(ledger: Ledger): Note<number> {
  return new Note(ledger, NODE, 'pump port');
}

export function publicAddress(config: PumpConfig, port: number): PublicAddress {
  if (config.url !== undefined) {
    const url = new URL(config.url);
    const tls = url.protocol === 'https:';
    return {
      tls,
      host: url.hostname.replace(/^\[|\]$/g, ''),
      port: Number(url.port || (tls ? 443 : 80)),
      url: url.href,
    };
  }
  const host = ['0.0.0.0', '::'].includes(config.listen.host) ? hostname() : config.listen.host;
  const place = { tls: servesTls(config), host, port };
  return { ...place, url: `${originOf(place)}/` };
}

/** The given certificate, or one generated once and kept in the ledger. */
export async function credentialsOf(config: PumpConfig, ledger: Ledger): Promise<Credentials> {
  if (config.certificate !== undefined && config.key !== undefined) {
    try {
      return { cert: await readFile(config.certificate, 'utf8'), key: await readFile(config.key, 'utf8') };
    } catch (error) {
      throw refusal(`cannot read the pump's tlsCertificate or tlsKey: ${describe(error)}`);
    }
  }
  const note = new Note<Credentials>(ledger, NODE, 'pump certificate');
  const saved = note.read();
  if (saved) return saved;
  const { generate } = await import('selfsigned');
  const notAfterDate = new Date(Date.now() + CERTIFICATE_YEARS * 365 * 86_400_000);
  const { cert, private: key } = await generate([{ name: 'commonName', value: config.name.slice(0, 64) }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notAfterDate,
  });
  // `user add` and the pump may both get here first, and must agree.
  return ledger.transaction(() => {
    const winner = note.read() ?? { cert, key };
    note.write(winner);
    return winner;
  });
}

/** Returns the function that makes a user's link. Fails now if no link could be made. */
export async function linkMaker(
  config: PumpConfig,
  ledger: Ledger,
): Promise<(user: string, secret: string) => string> {
  const port = config.listen.port || chosenPort(ledger).read();
  if (port === undefined) throw refusal('pump.conf lets the system choose the port, so start the pump first');
  const address = publicAddress(config, port);
  if (!address.tls && (servesTls(config) || !isLoopback(address.host))) {
    throw refusal(`links need TLS off loopback, so the url in pump.conf must start with https://`);
  }
  // A certificate that was given is renewed now and then, so it is left to the system's authorities.
  const pinned = servesTls(config) && config.certificate === undefined;
  const certificate = pinned ? new X509Certificate((await credentialsOf(config, ledger)).cert) : undefined;
  const fingerprint = certificate && normalFingerprint(certificate.fingerprint256);
  return (user, secret) => formatLink({ ...address, user, secret, fingerprint });
}
