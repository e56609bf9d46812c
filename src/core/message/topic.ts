import { exceedsBytes } from './limits.ts';

const MAX_TOPIC_BYTES = 255;
/** Mosquitto drops a client whose topic has over 200 levels. */
const MAX_MQTT_LEVELS = 128;

/** A broker may drop a client that sends one of these in a topic or property. */
export const NOT_IN_MQTT: RegExp = /[\p{Cc}\p{Noncharacter_Code_Point}]/gu;

/** Escapes wildcards as sr3 does (`*` really is `%22`), and cuts to AMQP's length between characters. */
export function wireTopic(topic: string): string {
  const escaped = topic.replaceAll('#', '%23').replaceAll('*', '%22');
  if (!exceedsBytes(escaped, MAX_TOPIC_BYTES)) return escaped;
  return escaped.slice(0, new TextEncoder().encodeInto(escaped, new Uint8Array(MAX_TOPIC_BYTES)).read);
}

/** The prefix, then the directories of the path. */
export function topicOf(prefix: string, relPath: string): string {
  const start = relPath.startsWith('/') ? 1 : 0;
  const end = relPath.lastIndexOf('/');
  if (end <= start) return wireTopic(prefix);
  const directories = relPath.slice(start, end).replaceAll('/', '.');
  return wireTopic(prefix === '' ? directories : `${prefix}.${directories}`);
}

/** For an MQTT topic, whose levels are joined by `/`. Escapes wildcards as sr3 does. */
export function mqttTopic(topic: string): string {
  const escaped = topic.replaceAll(/[#+]/g, encodeURIComponent).replaceAll(NOT_IN_MQTT, encodeURIComponent);
  return escaped.length > MAX_MQTT_LEVELS ? escaped.split('/', MAX_MQTT_LEVELS).join('/') : escaped;
}

export function mqttTopicOf(prefix: string, relPath: string): string {
  const directories = relPath.slice(relPath.startsWith('/') ? 1 : 0, Math.max(relPath.lastIndexOf('/'), 0));
  return mqttTopic(prefix && directories ? `${prefix}/${directories}` : prefix + directories);
}

function levelsOf(topic: string): string[] {
  return topic === '' ? [] : topic.split('.');
}

function matchLevels(pattern: readonly string[], levels: readonly string[]): boolean {
  let next = 0;
  let level = 0;
  // Only the latest `#` is ever widened, which bounds the work by the product of the two lengths.
  let afterHash = -1;
  let hashEnd = 0;
  while (level < levels.length) {
    const word = pattern[next];
    if (word === '#') {
      afterHash = ++next;
      hashEnd = level;
    } else if (word === '*' || word === levels[level]) {
      next++;
      level++;
    } else if (afterHash >= 0) {
      next = afterHash;
      level = ++hashEnd;
    } else {
      return false;
    }
  }
  while (pattern[next] === '#') next++;
  return next === pattern.length;
}

/** Matches as an AMQP topic exchange does: `*` is one level, and `#` is any number, none included. */
export function topicMatcher(pattern: string): (topic: string) => boolean {
  const words = levelsOf(pattern);
  return (topic) => matchLevels(words, levelsOf(topic));
}
