import type { Subtopic } from './broker-blocks.ts';
import { BadValue } from './config-error.ts';
import type { Binding, Broker } from './flow-config.ts';

const AMQP_NAME_BYTES_MAX = 255;

export function fitting(what: string, name: string): string {
  if (Buffer.byteLength(name) <= AMQP_NAME_BYTES_MAX) return name;
  throw new BadValue(`the ${what} ${name.slice(0, 40)}… is longer than ${AMQP_NAME_BYTES_MAX} bytes`);
}

/** Levels from a config, joined as this broker joins them. Dots divide levels unless there is a `/`. */
export function levelsFor({ kind }: Broker, text: string): string {
  if (kind !== 'mqtt') return text.replaceAll('/', '.');
  return text.includes('/') ? text : text.replaceAll('.', '/');
}

/** A dot is part of a name on MQTT, unless the pattern is plainly one for AMQP. */
function mqttFilter(pattern: string): string {
  const isDotted = !pattern.includes('/') && /\.[*#](?:\.|$)|^[*#]\./.test(pattern);
  const levels = pattern.split(isDotted ? '.' : '/').map((level) => (level === '*' ? '+' : level));
  if (
    levels.some(
      (level, index) => /[#+]/.test(level) && level !== '+' && (level !== '#' || index < levels.length - 1),
    )
  ) {
    throw new BadValue(
      `${pattern} is not a pattern for MQTT, where + is one whole level and # can only be the last`,
    );
  }
  return levels.join('/');
}

function sourceAddress(address: string): string {
  if (address === '#')
    throw new BadValue('an AMQP 1.0 broker needs the address to read: add "subtopic ADDRESS"');
  if (/^\/(?:exchange|topic)\//.test(address))
    throw new BadValue(`${address} loses what is sent between connections; read a queue, or use amqp://`);
  return address;
}

/** On MQTT the exchange is the first level of the pattern. On AMQP 1.0 it is the address. */
export function bindingOf(broker: Broker, subtopic: Subtopic, usualExchange: string): Binding {
  const { pattern, whole, exchange = usualExchange, topicPrefix = 'v03' } = subtopic;
  if (broker.kind === 'amq1') return { exchange: sourceAddress(pattern), pattern: '#' };
  const prefix = whole ? '' : levelsFor(broker, topicPrefix);
  if (broker.kind === 'mqtt') {
    const filter = [whole ? '' : exchange, prefix, mqttFilter(pattern)].filter(Boolean).join('/');
    return { exchange: filter.split('/', 1).join(), pattern: filter };
  }
  return {
    exchange: fitting('exchange', exchange || usualExchange),
    pattern: fitting('binding', [prefix, levelsFor(broker, pattern)].filter(Boolean).join('.')),
  };
}
