import type { IPublishPacket, UserProperties } from 'mqtt-packet';
import type { WireMessage } from '../message/announcement.ts';
import { NOT_IN_MQTT } from '../message/topic.ts';

/** User properties are plain text, so this one holds, as JSON, the headers that are not. */
const TYPED = 'pitcher-typed';

export function propertiesOf(headers: Readonly<Record<string, unknown>>): UserProperties {
  const { plain = [], typed } = Object.groupBy(
    Object.entries(headers).filter(([, value]) => value !== undefined),
    ([name, value]) =>
      typeof value === 'string' && name !== TYPED && (name + value).search(NOT_IN_MQTT) < 0
        ? 'plain'
        : 'typed',
  );
  const properties = Object.fromEntries(plain) as UserProperties;
  if (typed)
    properties[TYPED] = JSON.stringify(Object.fromEntries(typed)).replaceAll(NOT_IN_MQTT, jsonEscape);
  return properties;
}

function jsonEscape(text: string): string {
  return text.replaceAll(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function headersOf(properties: UserProperties): Record<string, unknown> {
  const { [TYPED]: typed = '{}', ...plain } = properties;
  try {
    return { ...plain, ...(JSON.parse(String(typed)) as object) };
  } catch {
    return { ...properties };
  }
}

export function packetOf({ topic, contentType, headers, body }: WireMessage): IPublishPacket {
  const properties = {
    payloadFormatIndicator: true,
    ...(contentType !== undefined && { contentType }),
    ...(headers && { userProperties: propertiesOf(headers) }),
  };
  return { cmd: 'publish', qos: 1, dup: false, retain: false, topic, payload: body, properties };
}

export function messageOf({ topic, payload, properties }: IPublishPacket): WireMessage {
  return {
    exchange: topic.split('/', 1)[0] ?? '',
    topic,
    contentType: properties?.contentType,
    headers: properties?.userProperties && headersOf(properties.userProperties),
    body: payload.toString(),
  };
}
