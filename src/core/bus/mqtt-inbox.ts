import type { IPublishPacket } from 'mqtt-packet';
import type { WireMessage } from '../message/announcement.ts';
import { type Delivery, PREFETCH } from './bus.ts';
import type { MqttConnection } from './mqtt-connection.ts';
import { messageOf } from './mqtt-message.ts';

interface Arrival {
  readonly message: WireMessage;
  readonly qos: IPublishPacket['qos'];
  readonly messageId: number;
  finished: boolean;
}

/**
 * Hands on a connection's messages, and acknowledges each when told to. It keeps its own bound on what is
 * unfinished: none applies to QoS 0, and Mosquitto 2.0 oversteps the one it is given.
 */
export class MqttInbox {
  /** Counts every message that has come. */
  received = 0;
  readonly #connection: MqttConnection;
  readonly #deliver: (delivery: Delivery) => void;
  readonly #waiting: Arrival[] = [];
  /** Ids wrap around, and a broker takes an acknowledgement to mean the oldest message with that id. */
  readonly #byId = new Map<number, Arrival[]>();
  #unfinished = 0;
  #handing = false;
  #closed = false;

  constructor(connection: MqttConnection, deliver: (delivery: Delivery) => void) {
    this.#connection = connection;
    this.#deliver = deliver;
    connection.onMessage = (packet) => this.#arrive(packet);
    void connection.closed.then(() => (this.#closed = true));
  }

  get isIdle(): boolean {
    return this.#unfinished === 0;
  }

  #arrive(packet: IPublishPacket): void {
    const { qos, messageId = 0 } = packet;
    const arrival = { message: messageOf(packet), qos, messageId, finished: false };
    if (qos > 0) this.#byId.set(messageId, [...(this.#byId.get(messageId) ?? []), arrival]);
    this.received++;
    if (this.#waiting.push(arrival) === PREFETCH) this.#connection.reading = false;
    this.#handOn();
  }

  #handOn(): void {
    if (this.#handing || this.#closed) return;
    this.#handing = true;
    while (this.#unfinished < PREFETCH) {
      const arrival = this.#waiting.shift();
      if (!arrival) break;
      if (this.#waiting.length === PREFETCH / 2) this.#connection.reading = true;
      this.#unfinished++;
      this.#deliver({ message: arrival.message, ack: () => this.#finish(arrival) });
    }
    this.#handing = false;
  }

  #finish(arrival: Arrival): void {
    if (arrival.finished) return;
    const { messageId } = arrival;
    const sameId = this.#byId.get(messageId) ?? [];
    arrival.finished = true;
    // A session taken over from sr3 may hold messages of QoS 2.
    while (sameId[0]?.finished)
      this.#connection.send({ cmd: sameId.shift()?.qos === 2 ? 'pubrec' : 'puback', messageId });
    if (sameId.length === 0) this.#byId.delete(messageId);
    this.#unfinished--;
    this.#handOn();
  }
}
