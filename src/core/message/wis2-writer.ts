import { hash } from 'node:crypto';
import { encodePath } from '../transport/transport.ts';
import type { Announcement } from './announcement.ts';
import { idOf } from './identity.ts';
import { badMessage, exceedsBytes } from './limits.ts';
import { isAbsent, isMembers, type Members } from './members.ts';
import { normaliseTime } from './time.ts';

const MAX_BYTES = 8192;
const CONFORMS_TO = ['http://wis.wmo.int/spec/wnm/1/conf/core'];
const INTEGRITY_METHOD = /^sha(?:3-)?(?:256|384|512)$/;
const URL_NAMESPACE = Buffer.from('6ba7b8119dad11d180b400c04fd430c8', 'hex');
const TEXT_PROPERTIES = ['data_id', 'metadata_id', 'producer', 'global-cache'];

/** WIS2 tells only of files and their deletion: not of folders or symbolic links. */
export function isForWis2({ fileOp }: Announcement): boolean {
  if (fileOp?.kind === 'rename') return !fileOp.directory;
  return !fileOp || fileOp.kind === 'remove' || fileOp.kind === 'hlink';
}

/** A version 5 UUID, so that a message sent twice is known as one. */
function uuidOf(name: string): string {
  const hex = hash('sha1', Buffer.concat([URL_NAMESPACE, Buffer.from(name)]));
  const variant = (8 | (Number.parseInt(hex.charAt(16), 16) & 3)).toString(16);
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, `$1-$2-5$3-${variant}$4-$5`);
}

function isoTime(time: unknown, name: string): string {
  const plain = normaliseTime(typeof time === 'string' ? time : JSON.stringify(time), name);
  return `${plain.replace(/^(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:')}Z`;
}

/** The time of the data itself, which only its producer knows. */
function timesOf({ datetime, start_datetime: start, end_datetime: end }: Members): Members {
  if (isAbsent(start) || isAbsent(end))
    return { datetime: isAbsent(datetime) ? null : isoTime(datetime, 'datetime') };
  return { start_datetime: isoTime(start, 'start_datetime'), end_datetime: isoTime(end, 'end_datetime') };
}

/** A `header` line can only give text, so text is read as JSON. */
function parsed(value: unknown, name: string): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    throw badMessage(`${name} is not JSON`);
  }
}

const isListOf =
  (least: number, isItem: (item: unknown) => boolean) =>
  (list: unknown): boolean =>
    Array.isArray(list) && list.length >= least && list.every(isItem);
const isPosition = isListOf(2, Number.isFinite);
const isPolygon = isListOf(1, isListOf(4, isPosition));

function geometryOf(given: unknown): unknown {
  const geometry = parsed(given, 'geometry') ?? null;
  const { type, coordinates } = isMembers(geometry) ? geometry : {};
  const isValid = type === 'Point' ? isPosition(coordinates) : type === 'Polygon' && isPolygon(coordinates);
  if (geometry !== null && !isValid) throw badMessage('geometry must be a GeoJSON Point or Polygon');
  return geometry;
}

function hrefOf({ baseUrl, relPath, retrievePath }: Announcement): string {
  const path = retrievePath ?? encodePath(relPath);
  return `${baseUrl.replace(/\/?$/, '/')}${path}`;
}

/** Writes a WIS2 notification. Members of `extra` become properties, but for those that have another place. */
export function writeWis2(message: Announcement): string {
  const { extra = {}, identity, fileOp, relPath, pubTime, size, source } = message;
  const { geometry, contentType, linkRel, badIntegrity, cache, ...rest } = extra;
  const { datetime: _, start_datetime: _start, end_datetime: _end, ...others } = rest;
  const wrong = TEXT_PROPERTIES.find((name) => typeof (others[name] ?? '') !== 'string');
  if (wrong !== undefined) throw badMessage(`${wrong} must be a string`);
  const mayCache = parsed(typeof cache === 'string' ? cache.toLowerCase() : cache, 'cache') ?? undefined;
  if (typeof (mayCache ?? true) !== 'boolean') throw badMessage('cache must be true or false');
  const href = hrefOf(message);
  const rel = fileOp?.kind === 'remove' ? 'deletion' : linkRel === 'update' ? 'update' : 'canonical';
  const body = JSON.stringify({
    id: uuidOf(`${href}#${idOf(message)}`),
    conformsTo: CONFORMS_TO,
    type: 'Feature',
    geometry: geometryOf(geometry),
    properties: {
      ...Object.fromEntries(Object.entries(others).filter(([, value]) => value !== null)),
      pubtime: isoTime(pubTime, 'pubTime'),
      data_id: others.data_id ?? relPath.replace(/^\/+/, ''),
      ...timesOf(extra),
      integrity: identity && INTEGRITY_METHOD.test(identity.method) ? identity : badIntegrity,
      cache: mayCache,
      source,
    },
    links: [{ href, rel, type: typeof contentType === 'string' ? contentType : undefined, length: size }],
  });
  if (exceedsBytes(body, MAX_BYTES)) throw badMessage(`a WIS2 message cannot be over ${MAX_BYTES} bytes`);
  return body;
}
