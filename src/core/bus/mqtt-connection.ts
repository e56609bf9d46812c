import { once } from 'node:events';
import { connect as connectPlain, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import {
  generate,
  type IConnackPacket,
  type IPubackPacket,
  type IPublishPacket,
  type ISubackPacket,
  type ISubscribePacket,
  type IUnsubackPacket,
  type IUnsubscribePacket,
  type Packet,
  parser,
  writeToStream,
} from 'mqtt-packet';
import { coalesceWrites } from '../async/coalesce.ts';
import { waitAtMost } from '../async/waiting.ts';
import type { Broker } from '../config/flow-config.ts';
import { asFailure, type Failure } from '../errors.ts';
import { PREFETCH } from './bus.ts';
import { isFailure, mqttFailure } from './mqtt-reasons.ts';
import { tlsOptionsOf } from './tls.ts';

const V5 = { protocolVersion: 5 } as const;
const PING_MS = 5000;
const SILENT_PINGS_MAX = 2;
const KEEP_ALIVE_SECONDS = 30;
const CLOSE_MS = 1000;
const LAST_PACKET_ID = 65_535;

// The cache holds a buffer for each of 65,536 numbers, for the life of the process.
writeToStream.cacheNumbers = false;

type Request = IPublishPacket | ISubscribePacket | IUnsubscribePacket;
type Answer = IPubackPacket | ISubackPacket | IUnsubackPacket;

export interface MqttSession {
  /** Empty for a session that ends with its connection. */
  readonly clientId: string;
  readonly expirySeconds: number;
}

/** One MQTT 5 connection. Unlike the usual clients, it leaves every acknowledgement to its user. */
export class MqttConnection {
  readonly closed: Promise<Failure>;
  /** Resolves once the broker has accepted the login. */
  readonly accepted: Promise<IConnackPacket>;
  onMessage: (packet: IPublishPacket) => void = () => {};
  readonly #socket: Socket;
  readonly #connack = Promise.withResolvers<IConnackPacket>();
  readonly #unanswered = new Map<number, PromiseWithResolvers<Answer>>();
  readonly #end: (cause: unknown) => void;
  #unsent: (readonly [Request, PromiseWithResolvers<Answer>])[] = [];
  #limits: IConnackPacket['properties'];
  #ended: Failure | undefined;
  #lastId = 0;
  #silentPings = 0;

  constructor(broker: Broker, { clientId, expirySeconds }: MqttSession) {
    const { host, port, tls, user, secret } = broker;
    this.#socket = tls ? connectTls({ host, port, ...tlsOptionsOf(broker) }) : connectPlain({ host, port });
    const closed = Promise.withResolvers<Failure>();
    const packets = parser(V5);
    const pings = setInterval(() => this.#ping(), PING_MS);
    this.closed = closed.promise;
    this.accepted = this.#connack.promise;
    this.#end = (cause) => {
      const failure = (this.#ended ??= asFailure(cause));
      clearInterval(pings);
      this.onMessage = () => {};
      closed.resolve(failure);
      const waiting = [...this.#unanswered.values(), ...this.#unsent.map(([, answer]) => answer)];
      for (const { reject } of [this.#connack, ...waiting]) reject(failure);
    };
    coalesceWrites(this.#socket.setNoDelay());
    packets.on('packet', (packet) => this.#receive(packet));
    packets.on('error', (error: Error) => this.#end(`the answer is not MQTT 5 (${error.message})`));
    this.#socket
      .on('data', (chunk: Buffer) => {
        this.#silentPings = 0;
        if (!this.#ended) packets.parse(chunk);
      })
      .on('error', this.#end)
      .on('close', () => this.#end('the broker closed the connection'));
    this.send({
      cmd: 'connect',
      ...V5,
      clientId,
      clean: clientId === '',
      keepalive: KEEP_ALIVE_SECONDS,
      ...(secret !== '' && { username: user, password: Buffer.from(secret) }),
      properties: { sessionExpiryInterval: expirySeconds, receiveMaximum: PREFETCH },
    });
  }

  /** Harmless once the connection has ended. */
  send(packet: Packet): void {
    if (!this.#ended) this.#socket.write(generate(packet, V5));
  }

  /** Sends as soon as the broker has room for it, and resolves with its answer. */
  request<Expected extends Answer>(packet: Request): Promise<Expected> {
    if (this.#ended) return Promise.reject(this.#ended);
    const answer = Promise.withResolvers<Answer>();
    this.#unsent.push([packet, answer]);
    this.#sendRequests();
    return answer.promise as Promise<Expected>;
  }

  set reading(isOn: boolean) {
    if (isOn) this.#socket.resume();
    else this.#socket.pause();
  }

  /** Sends what was written so far, then ends the connection: with `forget`, its session too. Never fails. */
  async close(forget = false): Promise<void> {
    const wasOpen = !this.#ended && this.#limits !== undefined;
    this.send({ cmd: 'disconnect', ...(forget && { properties: { sessionExpiryInterval: 0 } }) });
    this.#end('the connection closed');
    // Closing with data unread would reset the connection, and lose the last acknowledgements.
    if (wasOpen) await waitAtMost(CLOSE_MS, once(this.#socket.resume().end(), 'close')).catch(() => {});
    this.#socket.destroy();
  }

  #ping(): void {
    if (!this.#socket.isPaused() && ++this.#silentPings > SILENT_PINGS_MAX)
      this.#end('the broker does not answer');
    else if (this.#limits) this.send({ cmd: 'pingreq' });
  }

  #sendRequests(): void {
    const { receiveMaximum = LAST_PACKET_ID, maximumPacketSize = Infinity } = this.#limits ?? {};
    for (const [packet, answer] of this.#unsent.splice(0, receiveMaximum - this.#unanswered.size)) {
      do this.#lastId = (this.#lastId % LAST_PACKET_ID) + 1;
      while (this.#unanswered.has(this.#lastId));
      const bytes = generate({ ...packet, messageId: this.#lastId }, V5);
      this.#unanswered.set(this.#lastId, answer);
      if (bytes.length <= maximumPacketSize) this.#socket.write(bytes);
      else answer.reject(mqttFailure('takes no such message', 149, `over ${maximumPacketSize} bytes`));
    }
  }

  #receive(packet: Packet): void {
    const { cmd, messageId = 0 } = packet;
    if (cmd === 'publish') {
      this.onMessage(packet);
    } else if (cmd === 'puback' || cmd === 'suback' || cmd === 'unsuback') {
      this.#unanswered.get(messageId)?.resolve(packet);
      this.#unanswered.delete(messageId);
      this.#sendRequests();
    } else if (cmd === 'pubrel') {
      this.send({ cmd: 'pubcomp', messageId });
    } else if (cmd === 'connack' && !isFailure(packet.reasonCode)) {
      this.#limits = packet.properties ?? {};
      this.#connack.resolve(packet);
    } else if (cmd === 'connack' || cmd === 'disconnect') {
      const what = cmd === 'connack' ? 'refused the login' : 'ended the connection';
      this.#end(mqttFailure(what, packet.reasonCode, packet.properties?.reasonString));
    }
  }
}
