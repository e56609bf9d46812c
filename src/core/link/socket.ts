import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';
import type { Broker } from '../config/flow-config.ts';
import { refusal } from '../errors.ts';
import { tunnelTo } from './tunnel.ts';

const CONNECT_MS = 10_000;

export function originOf({ tls, host, port }: Pick<Broker, 'tls' | 'host' | 'port'>): string {
  return new URL(`${tls ? 'https' : 'http'}://${isIP(host) === 6 ? `[${host}]` : host}:${port}`).origin;
}

export function authorizationOf({ user, secret }: Pick<Broker, 'user' | 'secret'>): string {
  return `Basic ${Buffer.from(`${user}:${secret}`).toString('base64')}`;
}

export function normalFingerprint(fingerprint: string): string {
  return fingerprint.replaceAll(':', '').toLowerCase();
}

/** Connects to a link's pump. Its certificate is checked before anything, the secret above all, is sent. */
export async function connectToPump(
  { tls, host, port, fingerprint }: Broker,
  signal?: AbortSignal,
): Promise<Socket> {
  const patience = AbortSignal.any([AbortSignal.timeout(CONNECT_MS), ...(signal ? [signal] : [])]);
  const tunnel = await tunnelTo(host, port, patience);
  const socket = tls
    ? connectTls({
        host,
        port,
        socket: tunnel,
        servername: isIP(host) ? undefined : host,
        rejectUnauthorized: !fingerprint,
      })
    : connect({ host, port });
  const timer = setTimeout(() => socket.destroy(new Error(`no answer from ${host}:${port}`)), CONNECT_MS);
  try {
    await once(socket, tls ? 'secureConnect' : 'connect', { signal });
    const shown =
      socket instanceof TLSSocket ? normalFingerprint(socket.getPeerCertificate().fingerprint256) : '';
    if (fingerprint && shown !== fingerprint) {
      throw refusal(`the certificate of ${host}:${port} is not the one whose fingerprint the link carries`);
    }
    return socket.setNoDelay(true).setKeepAlive(true, CONNECT_MS);
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}
