import type { Binding } from '../../src/core/config/flow-config.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { OpenBus } from '../../src/core/flow/outbox.ts';
import type { WireMessage } from '../../src/core/message/announcement.ts';
import { isPublicAt, pumpOf, type Recipient, scopeOfWire } from '../../src/core/message/scope.ts';
import { wireTopic } from '../../src/core/message/topic.ts';
import { PUBLIC_EXCHANGE } from './exchanges.ts';

const FOR_PUMPS = 'pumps';

/** Named as the pump's own queues are, where no user's permissions on a broker reach. */
export function restrictedExchange({ name }: PumpConfig): string {
  return `pump.${name}.restricted`;
}

function prefixOf({ user, reaches }: Recipient): string {
  return reaches ? FOR_PUMPS : `user.${user.toLowerCase()}`;
}

/** Public bindings, and their counterparts for what is meant for this recipient alone. */
export function bindingsFor(
  config: PumpConfig,
  recipient: Recipient,
  bindings: readonly Binding[],
): Binding[] {
  const exchange = restrictedExchange(config);
  return [
    ...bindings,
    ...bindings.map(({ pattern }) => ({ exchange, pattern: `${prefixOf(recipient)}.${pattern}` })),
  ];
}

/** A bus on which no private or transit-only message can be published on `xpublic`, whoever tries. */
export function keepingScope(config: PumpConfig, open: OpenBus): OpenBus {
  const pump = config.name.toLowerCase();
  const exchange = restrictedExchange(config);
  const route = (message: WireMessage): WireMessage | WireMessage[] => {
    const scope = message.exchange === PUBLIC_EXCHANGE ? scopeOfWire(message) : undefined;
    if (!scope || isPublicAt(scope, pump)) return message;
    const prefixes = scope.readers
      .filter((reader) => pumpOf(reader) === pump && scope.destinations.includes(pump))
      .map((reader) => prefixOf({ user: reader.slice(0, reader.indexOf('@')) }));
    if (scope.destinations.some((each) => each !== pump)) prefixes.push(FOR_PUMPS);
    return prefixes.map((prefix) => ({
      ...message,
      exchange,
      topic: wireTopic(`${prefix}.${message.topic}`),
    }));
  };
  return async (stop) => {
    const bus = await open(stop);
    return {
      closed: bus.closed,
      close: () => bus.close(),
      declare: (subscription) => bus.declare(subscription),
      discard: (subscription) => bus.discard(subscription),
      subscribe: (subscription, deliver) => bus.subscribe(subscription, deliver),
      prepare: (exchanges, settings) =>
        bus.prepare(exchanges.includes(PUBLIC_EXCHANGE) ? [...exchanges, exchange] : exchanges, settings),
      publish: (messages) => bus.publish(messages.flatMap(route)),
    };
  };
}
