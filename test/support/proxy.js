import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** A TCP proxy on 127.0.0.1 that fails on demand. */
class FaultyProxy {
  /** Connections accepted so far, cut ones included. */
  accepted = 0;
  #server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => this.#accept(client));
  #links = new Set();
  #targetPort;
  #isCut = false;
  /** What waits for the end of a stall; undefined while there is none. */
  #held;
  #trigger;

  async listen(targetPort) {
    this.#targetPort = targetPort;
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.port = this.#server.address().port;
    return this;
  }

  /** Connections that their client has not closed. */
  get open() {
    return [...this.#links].filter(({ client }) => !client.readableEnded && !client.destroyed).length;
  }

  /** The URL or link, leading through this proxy. */
  via(url) {
    return url.replace(`127.0.0.1:${this.#targetPort}`, `127.0.0.1:${this.port}`);
  }

  /** Passes nothing either way, not even a close, on old and new connections alike. */
  stall() {
    this.#held ??= [];
  }

  /** Drops every connection, and each new one. */
  cut() {
    this.#isCut = true;
    for (const { client, server } of this.#links) for (const socket of [client, server]) socket.destroy();
    this.#links.clear();
  }

  /** Cuts in place of passing on the first chunk from a client that holds these bytes. Resolves then. */
  cutAt(bytes) {
    return new Promise((resolve) => (this.#trigger = { bytes, resolve }));
  }

  /** Ends a stall, passing on what it held, or a cut. */
  restore() {
    const held = this.#held ?? [];
    this.#held = undefined;
    this.#isCut = false;
    for (const action of held) action();
  }

  /** Writes to the server as if each client had. */
  inject(bytes) {
    for (const { server } of this.#links) server.write(bytes);
  }

  async close() {
    this.cut();
    await this.#server[Symbol.asyncDispose]();
  }

  #accept(client) {
    this.accepted++;
    client.on('error', () => {});
    if (this.#isCut) return void client.destroy();
    const server = connect({ port: this.#targetPort, host: '127.0.0.1', allowHalfOpen: true, noDelay: true });
    this.#links.add({ client, server });
    server.on('error', () => {});
    client.on('data', (chunk) => {
      if (!this.#trigger || !chunk.includes(this.#trigger.bytes)) return;
      this.#trigger.resolve();
      this.#trigger = undefined;
      this.cut();
    });
    this.#forward(client, server);
    this.#forward(server, client);
  }

  #forward(from, to) {
    const pass = (action) => (this.#held ? this.#held.push(action) : action());
    from.on('data', (chunk) => {
      from.pause();
      pass(() => to.write(chunk, () => from.resume()));
    });
    from.on('end', () => pass(() => to.end()));
    from.on('close', () => pass(() => to.destroySoon()));
  }
}

/** Starts a proxy to a port on 127.0.0.1. It closes when the test ends. */
export async function startProxy(t, targetPort) {
  const proxy = await new FaultyProxy().listen(targetPort);
  t.after(() => proxy.close());
  return proxy;
}
