import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** One direction of a link, over all of its connections. */
class Lane {
  bytes = 0;
  #budget = Infinity;
  #freeAt = 0;
  #held = [];

  constructor(bytesPerSecond) {
    this.bytesPerSecond = bytesPerSecond;
  }

  /** Whether a transfer has run into the limit that `allow` set. */
  get isStuck() {
    return this.#held.length > 0;
  }

  /** Lets only so many more bytes through. Connections that have carried little, such as a bus, go on. */
  allow(bytes) {
    this.#budget = bytes;
    for (const resume of this.#held.splice(0)) resume();
  }

  carry(from, to) {
    let carried = 0;
    from.on('data', (chunk) => {
      from.pause();
      carried += chunk.length;
      const pass = () => {
        if (chunk.length > 8192 && carried > 8192 && this.#budget <= 0) return void this.#held.push(pass);
        if (from.destroyed && to.destroyed) return;
        this.#budget -= chunk.length;
        this.bytes += chunk.length;
        const now = performance.now();
        // Timers are late, and the time that they lose is made up.
        this.#freeAt = Math.max(this.#freeAt, now - 20) + (1000 * chunk.length) / this.bytesPerSecond;
        const wait = this.#freeAt - now;
        to.write(chunk, () => (wait > 1 ? setTimeout(() => from.resume(), wait) : from.resume()));
      };
      pass();
    });
    from.on('end', () => to.end());
    from.on('close', () => to.destroySoon());
  }
}

/**
 * A proxy on 127.0.0.1 that counts bytes `up` to a port and `down` from it, and can cap or hold them.
 * @param {number} targetPort
 */
export async function startMeteredLink(targetPort, bytesPerSecond = Infinity) {
  const options = { allowHalfOpen: true, noDelay: true };
  const [up, down] = [new Lane(bytesPerSecond), new Lane(bytesPerSecond)];
  const sockets = new Set();
  const keep = (socket) => {
    sockets.add(socket);
    return socket.on('error', () => {}).on('close', () => sockets.delete(socket));
  };
  const proxy = createServer(options, (client) => {
    const server = connect({ ...options, port: targetPort, host: '127.0.0.1' });
    up.carry(keep(client), keep(server));
    down.carry(server, client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const { port } = proxy.address();
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    up,
    down,
    cut,
    /** @type {(url: string) => string} */
    via: (url) => url.replace(`127.0.0.1:${targetPort}`, `127.0.0.1:${port}`),
    async [Symbol.asyncDispose]() {
      cut();
      await proxy[Symbol.asyncDispose]();
    },
  };
}
