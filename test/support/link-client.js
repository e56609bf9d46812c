import { hash, randomUUID } from 'node:crypto';
import { WebSocket } from 'ws';
import { pack, unpack } from '../../src/core/link/parcels.ts';
import { nextTime } from './data-server.js';
import { loginOf } from './network.js';
import { until } from './pitcher.js';

/** Speaks the link protocol to a test's own pump, one request at a time, with a link's login or none. */
export class LinkClient {
  constructor(t, pump, link) {
    this.t = t;
    this.pump = pump;
    this.headers = link ? { authorization: loginOf(link) } : {};
  }

  request(path, { headers, ...options } = {}) {
    return fetch(this.pump.url + path, { ...options, headers: { ...this.headers, ...headers } });
  }

  /** Resolves with the text, or else the status. */
  async get(path, headers) {
    const response = await this.request(path, { headers });
    const text = await response.text();
    return response.ok ? text : response.status;
  }

  async fetchSmall(relPath) {
    const response = await this.request('.pitcher/v1/fetch', {
      method: 'POST',
      body: JSON.stringify([relPath]),
    });
    const body = Buffer.from(await response.arrayBuffer());
    if (!response.ok) return response.status;
    const [{ label, bytes }] = unpack(body);
    return label.code === 200 ? bytes.toString() : label.code;
  }

  /** Resolves with the receipt. */
  async offer(relPath, text, members = {}, carriage = 'attached') {
    const bytes = Buffer.from(text);
    const message = JSON.stringify({
      pubTime: nextTime(),
      baseUrl: 'upload:',
      id: randomUUID(),
      relPath,
      size: bytes.length,
      identity: { method: 'sha512', value: hash('sha512', bytes, 'base64') },
      ...members,
    });
    const body = pack([
      { label: { message, carriage }, bytes: carriage === 'attached' ? bytes : Buffer.alloc(0) },
    ]);
    const response = await this.request('.pitcher/v1/offer', { method: 'POST', body });
    const answer = await response.text();
    return response.ok ? JSON.parse(answer)[0] : { code: response.status };
  }

  /** Opens the bus, says one thing, and resolves once the pump has answered or refused. */
  async say(frame) {
    const socket = new WebSocket(`${this.pump.url}.pitcher/v1/bus`, { headers: this.headers });
    this.t.after(() => socket.terminate());
    const bus = { frames: [], send: (each) => socket.send(JSON.stringify(each)) };
    socket.on('open', () => bus.send(frame));
    socket.on('message', (data) => bus.frames.push(JSON.parse(data)));
    socket.on('error', ({ message }) => bus.frames.push({ type: 'error', message }));
    bus.next = (type) => until(`a ${type} frame`, () => bus.frames.find((each) => each.type === type));
    bus.bodies = () => bus.frames.flatMap(({ messages = [] }) => messages.map(({ body }) => body));
    const answer = await until('an answer', () => bus.frames.find(({ type }) => type !== 'hello'));
    return Object.assign(bus, { isRefused: answer.type === 'error' });
  }

  subscribe({ exchange = 'xpublic', pattern = '#', queue = 'q', node = 'laptop', formerQueues = [] } = {}) {
    const settings = {
      expireMs: 0,
      messageTtlMs: 0,
      durable: true,
      declare: true,
      bind: true,
      formerBindings: [],
    };
    const subscription = { queue, bindings: [{ exchange, pattern }], formerQueues, ...settings };
    return this.say({ type: 'subscribe', node, subscription });
  }
}
