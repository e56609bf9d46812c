import { isIP, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { getProxyForUrl } from 'proxy-from-env';
import { isLoopback } from '../config/broker-url.ts';

/** A connection through the proxy that `HTTPS_PROXY` names, unless there is none or `NO_PROXY` excepts the host. */
export async function tunnelTo(host: string, port: number, signal: AbortSignal): Promise<Socket | undefined> {
  const place = `${isIP(host) === 6 ? `[${host}]` : host}:${port}`;
  const proxy = isLoopback(host) ? null : URL.parse(getProxyForUrl(`https://${place}`));
  if (!proxy) return undefined;
  const { request } = await (proxy.protocol === 'https:' ? import('node:https') : import('node:http'));
  const login = Buffer.from(unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: place, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
  return new Promise((resolve, reject) => {
    request(proxy.origin, { method: 'CONNECT', path: place, headers, signal, agent: false })
      .on('error', (error) => reject(new Error(`cannot reach the proxy ${proxy.host}: ${error.message}`)))
      .on('connect', ({ statusCode }, socket) => {
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`the proxy ${proxy.host} answered ${statusCode} for ${place}`));
      })
      .end();
  });
}
