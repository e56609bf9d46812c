import { exceedsBytes } from './limits.ts';

const MAX_TOPIC_BYTES = 255;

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
