import { readFileSync } from 'node:fs';
import { type ConnectionOptions, createSecureContext, getCACertificates } from 'node:tls';
import { describe } from '../errors.ts';
import { type TransportSettings, Unreachable } from './transport.ts';

function certificatesIn(caFile: string): string {
  try {
    const text = readFileSync(caFile, 'utf8');
    if (!text.includes('CERTIFICATE-----')) throw new Error(`${caFile} holds no certificate in PEM form`);
    return text;
  } catch (error) {
    throw new Unreachable(`cannot use ca_file: ${describe(error)}`);
  }
}

/** Trusts Node's authorities, the system's, and those in `caFile`. */
export function trusting(
  { laxTls }: Pick<TransportSettings, 'laxTls'>,
  caFile: string | undefined,
): ConnectionOptions {
  if (laxTls) return { rejectUnauthorized: false };
  const ca = new Set([...getCACertificates('default'), ...getCACertificates('system')]);
  if (caFile !== undefined) ca.add(certificatesIn(caFile));
  return { secureContext: createSecureContext({ ca: [...ca] }) };
}
