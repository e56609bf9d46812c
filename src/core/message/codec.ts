import type { Output } from '../config/flow-config.ts';
import type { Announcement, WireMessage } from './announcement.ts';
import { prefixFor } from './bundle-path.ts';
import { checkBodySize, checkLimits } from './limits.ts';
import { parseMembers } from './members.ts';
import { SEGMENT_TOPIC } from './segment.ts';
import { mqttTopic, mqttTopicOf, topicOf, wireTopic } from './topic.ts';
import { readV02, writeV02 } from './v02.ts';
import { readV03, writeV03 } from './v03.ts';
import { isForWis2, writeWis2 } from './wis2-writer.ts';
import { readWis2, wis2TopicOf } from './wis2.ts';

const V03_TYPE = 'application/json';
const V02_TYPE = 'text/plain';
const WIS2_TYPE = 'application/geo+json';

function mediaType(contentType = ''): string {
  return contentType === V03_TYPE ? contentType : contentType.replace(/;.*/s, '').trim().toLowerCase();
}

function read(wire: WireMessage): Announcement {
  const type = mediaType(wire.contentType);
  const body = wire.body.startsWith('\uFEFF') ? wire.body.slice(1) : wire.body;
  // A v02 body starts with a digit, so JSON under any other label is still JSON.
  if (type !== V03_TYPE && type !== WIS2_TYPE && !/^\s*\{/.test(body)) return readV02(wire);
  const members = parseMembers(body);
  const isWis2 = members.relPath === undefined && (type === WIS2_TYPE || members.type === 'Feature');
  return isWis2 ? readWis2(members, wire.topic) : readV03(members);
}

/** Reads v03, v02 or WIS2. Throws a refusal with code 417 that names the cause. */
export function decode(wire: WireMessage): Announcement {
  checkBodySize(wire.body);
  const message = read(wire);
  checkLimits(message);
  return message;
}

function splitKey({ extra, relPath }: Announcement): number {
  const given = extra?.exchangeSplitOverride;
  const override = typeof given === 'number' || typeof given === 'string' ? Number(given) : Number.NaN;
  if (Number.isSafeInteger(override)) return override;
  return Buffer.from(relPath).reduce((sum, byte) => sum + byte, 0);
}

function exchangeOf(message: Announcement, exchanges: readonly string[]): string {
  const exchange = exchanges.at(exchanges.length > 1 ? splitKey(message) % exchanges.length : 0);
  if (exchange === undefined) throw new RangeError('an output needs an exchange');
  return exchange;
}

function topicFor(message: Announcement, output: Output, exchange: string): string {
  const { broker, format, topicPrefix } = output;
  const whole = output.topic ?? (format === 'wis' ? wis2TopicOf(message) : undefined);
  if (broker.kind === 'mqtt') {
    if (whole !== undefined) return mqttTopic(whole);
    return mqttTopicOf([exchange, topicPrefix].filter(Boolean).join('/'), message.relPath) || '/';
  }
  if (whole !== undefined) return wireTopic(whole.replaceAll('/', '.'));
  return topicOf(format === 'v02' ? 'v02.post' : prefixFor(message.relPath, topicPrefix), message.relPath);
}

/** Whether the output's format has a place for this kind of operation. */
export function canCarry({ format }: Output, message: Announcement): boolean {
  return format !== 'wis' || isForWis2(message);
}

/** Never writes inline content. Throws a refusal with code 417 if the format cannot carry the message. */
export function encode(message: Announcement, output: Output): WireMessage {
  checkLimits(message);
  const exchange = exchangeOf(message, output.exchanges);
  const usual = topicFor(message, output, exchange);
  const topic = message.segment ? wireTopic(`${SEGMENT_TOPIC}.${usual}`) : usual;
  if (output.format === 'wis') return { exchange, topic, contentType: WIS2_TYPE, body: writeWis2(message) };
  if (output.format === 'v02') return { exchange, topic, contentType: V02_TYPE, ...writeV02(message) };
  const body = writeV03(message);
  checkBodySize(body);
  return { exchange, topic, contentType: V03_TYPE, body };
}

/** The form in which the ledger keeps an announcement, inline content included. */
export function toV03(message: Announcement): string {
  return writeV03(message, message.content);
}

/** Reads what `toV03` wrote. It applies no limits, so text from outside must go through `decode`. */
export function fromV03(body: string): Announcement {
  return readV03(parseMembers(body));
}
