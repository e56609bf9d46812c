import { unescape } from 'node:querystring';
import type { Announcement } from './announcement.ts';
import { badMessage, quote } from './limits.ts';
import { asMembers, asText, isAbsent, isMembers, type Members, wrongType } from './members.ts';
import { normaliseTime } from './time.ts';
import { readV03 } from './v03.ts';

const DATA_RELATIONS: ReadonlySet<unknown> = new Set(['canonical', 'update', 'deletion', undefined]);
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

/**
 * Reads a WIS2 notification. Its `id` is left out: each cache gives its copy a new one, whereas the id
 * derived from path, time and checksum is the same for all.
 */
export function readWis2(feature: Members, topic: string): Announcement {
  const { pubtime, ...properties } = asMembers(feature.properties, 'properties');
  const link = dataLink(feature.links);
  const href = asText(link.href, 'links.href');
  const [, server, retrievePath, path = ''] = HREF.exec(href) ?? [];
  if (server === undefined) throw badMessage(`the link is not an absolute URL: ${quote(href)}`);
  const { data_id: dataId, content } = properties;
  const isDeletion = link.rel === 'deletion';
  return readV03({
    ...properties,
    pubTime: normaliseTime(asText(pubtime, 'properties.pubtime'), 'properties.pubtime'),
    baseUrl: `${server}/`,
    relPath: isAbsent(dataId)
      ? unescape(path).replace(/^\/+/, '')
      : pathOf(topic, asText(dataId, 'properties.data_id')),
    retrievePath,
    size: isDeletion ? undefined : (link.length ?? (isMembers(content) ? content.size : undefined)),
    fileOp: isDeletion ? { remove: '' } : properties.fileOp,
    contentType: link.type,
    geometry: feature.geometry ?? undefined,
  });
}
