import { MqttBus } from '../../src/core/bus/mqtt.ts';
import { brokerAt, parseBrokerAddress } from '../../src/core/config/broker-url.ts';

function open(mosquitto) {
  return new MqttBus(brokerAt(parseBrokerAddress(mosquitto.url('feeder'))), () => {});
}

/** Publishes each body as JSON with no content type, as most WIS2 nodes do. */
export async function publishOn(mosquitto, topic, ...bodies) {
  const bus = open(mosquitto);
  await bus.prepare();
  await bus.publish(bodies.map((body) => ({ topic, body: JSON.stringify(body) }))).finally(() => bus.close());
}

/** Returns a list that fills with the messages that match a filter. */
export async function tapOn(t, mosquitto, pattern) {
  const bus = open(mosquitto);
  const messages = [];
  t.after(() => bus.close());
  const subscription = {
    queue: crypto.randomUUID(),
    bindings: [{ pattern }],
    formerBindings: [],
    expireMs: 1000,
    bind: true,
  };
  await bus.subscribe(subscription, ({ message, ack }) => ack(messages.push(message)));
  return messages;
}
