import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Passes bytes on after half a round trip, and frees their room in the window after a whole one, as TCP does. */
function carry(from, to, roundTripMs, windowBytes) {
  const later = (action) => setTimeout(() => action(), roundTripMs / 2);
  let inFlight = 0;
  from.on('data', (chunk) => {
    const acknowledge = () => (inFlight -= chunk.length) < windowBytes && from.resume();
    if ((inFlight += chunk.length) >= windowBytes) from.pause();
    later(() => to.write(chunk, () => later(acknowledge)));
  });
  from.on('end', () => later(() => to.end()));
  from.on('close', () => later(() => to.destroySoon()));
}

/**
 * A proxy on 127.0.0.1 that makes a port seem far away. It has no loss and no slow start.
 * @param {number} targetPort
 * @param {{ roundTripMs?: number, windowBytes?: number }} [link] The window is for each connection and direction.
 */
export async function startDistantLink(targetPort, { roundTripMs = 50, windowBytes = 4 * 2 ** 20 } = {}) {
  const options = { allowHalfOpen: true, noDelay: true };
  const sockets = new Set();
  const keep = (socket) => {
    sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const proxy = createServer(options, (client) => {
    keep(client);
    // The TCP handshake takes one round trip.
    setTimeout(() => {
      if (client.destroyed) return;
      const server = keep(connect({ ...options, port: targetPort, host: '127.0.0.1' }));
      carry(client, server, roundTripMs, windowBytes);
      carry(server, client, roundTripMs, windowBytes);
    }, roundTripMs);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  /** @type {number} */
  const port = proxy.address().port;
  return {
    port,
    /** @param {string} url */
    via: (url) => url.replace(`127.0.0.1:${targetPort}`, `127.0.0.1:${port}`),
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      await proxy[Symbol.asyncDispose]();
    },
  };
}
