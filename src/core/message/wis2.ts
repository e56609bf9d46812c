import { hash } from 'node:crypto';
import { unescape } from 'node:querystring';
import type { Announcement } from './announcement.ts';
import { normaliseIdentity } from './identity.ts';
import { badMessage, quote } from './limits.ts';
import { asMembers, asText, isAbsent, isMembers, type Members, wrongType } from './members.ts';
import { normaliseTime, timeOrder } from './time.ts';
import { readV03 } from './v03.ts';

const DATA_RELATIONS: ReadonlySet<unknown> = new Set(['canonical', 'update', 'deletion', undefined]);
const ID_PREFIX = 'wis2-';
const HREF = /^([a-z][a-z\d+.-]*:\/\/[^/?#]*)\/?(([^?#]*)[^#]*)/i;

function dataLink(links: unknown): Members {
  if (!Array.isArray(links)) throw wrongType('links', 'an array', links);
  const link = links.filter(isMembers).find(({ rel }) => DATA_RELATIONS.has(rel));
  if (!link) throw badMessage('the message has no canonical, update or deletion link');
  return link;
}

/** The path that sr3 gives such a file: the topic's levels, then `data_id`. */
function pathOf(topic: string, dataId: string): string {
  if (dataId === '') throw badMessage('properties.data_id is empty');
  if (topic === '') return dataId;
  return `${topic.includes('/') ? topic : topic.replaceAll('.', '/')}/${dataId}`;
}

/** The `data_id` of an announcement that began as a notification. */
export function dataIdOf({ id, extra }: Announcement): string | undefined {
  const dataId = extra?.['data_id'];
  return typeof dataId === 'string' && id?.startsWith(ID_PREFIX) ? dataId : undefined;
}

/** The topic on which a notification came, while its path still shows it. */
export function wis2TopicOf(message: Announcement): string | undefined {
  const dataId = dataIdOf(message);
  const isShown = dataId !== undefined && message.relPath.endsWith(`/${dataId}`);
  return isShown ? message.relPath.slice(0, -dataId.length - 1) : undefined;
}

/** Each cache gives its copy a new id, URL and perhaps topic, so ours rests on what they must all keep. */
function idOf({ pubTime, identity }: Announcement, dataId: string, rel: unknown = 'canonical'): string {
  const kept = [dataId, rel, timeOrder(pubTime), identity?.value];
  return ID_PREFIX + hash('sha256', JSON.stringify(kept), 'base64url').slice(0, 22);
}

/** WMO's own examples cut their checksums short. Such a message can be passed on, but not downloaded. */
function isMalformed(integrity: unknown): boolean {
  const { method, value } = isMembers(integrity) ? integrity : {};
  if (typeof method !== 'string' || typeof value !== 'string') return false;
  try {
    normaliseIdentity(method, value);
    return false;
  } catch {
    return true;
  }
}

/** Reads a WIS2 notification. What has no member of its own is kept in `extra`, for writing it again. */
export function readWis2(feature: Members, topic: string): Announcement {
  const { pubtime, integrity, ...properties } = asMembers(feature.properties, 'properties');
  const link = dataLink(feature.links);
  const href = asText(link.href, 'links.href');
  const [, server, retrievePath, path = ''] = HREF.exec(href) ?? [];
  if (server === undefined) throw badMessage(`the link is not an absolute URL: ${quote(href)}`);
  const { content } = properties;
  const dataId = isAbsent(properties.data_id) ? undefined : asText(properties.data_id, 'properties.data_id');
  const isDeletion = link.rel === 'deletion';
  const message = readV03({
    ...properties,
    [isMalformed(integrity) ? 'badIntegrity' : 'integrity']: isDeletion ? undefined : integrity,
    pubTime: normaliseTime(asText(pubtime, 'properties.pubtime'), 'properties.pubtime'),
    baseUrl: `${server}/`,
    relPath: dataId === undefined ? unescape(path).replace(/^\/+/, '') : pathOf(topic, dataId),
    retrievePath,
    size: isDeletion ? undefined : (link.length ?? (isMembers(content) ? content.size : undefined)),
    fileOp: isDeletion ? { remove: '' } : properties.fileOp,
    contentType: link.type,
    linkRel: link.rel === 'update' ? link.rel : undefined,
    geometry: feature.geometry ?? undefined,
  });
  return dataId === undefined ? message : { ...message, id: idOf(message, dataId, link.rel) };
}
