import type { Announcement, Identity, InlineContent } from './announcement.ts';
import { readExtent } from './blocks.ts';
import { olderFileOp, readFileOp, writeFileOp } from './file-op.ts';
import { normaliseIdentity } from './identity.ts';
import { badMessage, quote } from './limits.ts';
import { asMembers, asText, isAbsent, isMembers, type Members, setMember } from './members.ts';
import { readSegment } from './segment.ts';
import { normaliseTime } from './time.ts';

type Draft = { -readonly [Name in keyof Announcement]: Announcement[Name] };

/** Members that always have sr3's meaning, and so are never in `extra`. */
const INTERPRETED: ReadonlySet<string> = new Set([
  'pubTime',
  'baseUrl',
  'relPath',
  'identity',
  'integrity',
  'size',
  'parts',
  'blocks',
  'mtime',
  'atime',
  'mode',
  'fileOp',
  'content',
  'rename',
  'retrievePath',
  'retPath',
  'source',
]);
/** Methods whose value is a digest of a name, which says nothing about content. */
const NAME_METHODS: ReadonlySet<string> = new Set(['md5name', 'remove', 'mkdir', 'rmdir', 'link']);
const ENCODINGS = ['base64', 'utf-8', 'iso-8859-1', 'gzip'] as const;

function readIdentity(identity: unknown): Identity | undefined {
  if (typeof identity === 'string') {
    const comma = identity.indexOf(',');
    return comma < 0 ? undefined : normaliseIdentity(identity.slice(0, comma), identity.slice(comma + 1));
  }
  const members = asMembers(identity, 'identity');
  if (isAbsent(members.value)) return undefined;
  const method = asText(members.method, 'identity.method');
  if (NAME_METHODS.has(method)) return undefined;
  const value = typeof members.value === 'number' ? String(members.value) : members.value;
  return normaliseIdentity(method, asText(value, 'identity.value'));
}

function readMode(value: unknown): string {
  const mode = typeof value === 'number' ? String(value) : asText(value, 'mode');
  if (!/^[0-7]{1,7}$/.test(mode)) throw badMessage(`mode is not octal: ${quote(mode)}`);
  return mode;
}

/** Content in an unknown encoding is left out, since the file can still be fetched. */
function readContent(value: unknown): InlineContent | undefined {
  const members = asMembers(value, 'content');
  const name = asText(members.encoding, 'content.encoding').toLowerCase();
  const encoding = ENCODINGS.find((known) => known === name);
  return encoding && { encoding, value: asText(members.value, 'content.value') };
}

function isRoute(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((pump) => typeof pump === 'string');
}

/** Other software may use the names of our members for its own ends; those stay in `extra`. */
function readOthers(members: Members, message: Draft): void {
  let extra: Members | undefined;
  for (const name of Object.keys(members)) {
    const value = members[name];
    if (INTERPRETED.has(name) || value === undefined) continue;
    const isLabel = name === 'id' || name === 'version' || name === 'origin';
    const segment = name === 'segment' ? readSegment(value, message) : undefined;
    if (segment) message.segment = segment;
    else if (isLabel && typeof value === 'string' && value !== '') message[name] = value;
    else if (name === 'route' && isRoute(value)) message.route = value;
    else setMember((extra ??= {}), name, value);
  }
  if (extra) message.extra = extra;
}

function upgradeFileOp(members: Members): Members {
  const identity = members.identity ?? members.integrity;
  if (!isAbsent(members.fileOp) || !isMembers(identity)) return members;
  if (typeof identity.method !== 'string' || !NAME_METHODS.has(identity.method)) return members;
  const fileOp = olderFileOp(identity.method, members);
  return fileOp ? { ...members, fileOp, link: undefined, oldname: undefined } : members;
}

/** Checks and normalises v03 members. The other formats are translated into these first. */
export function readV03(written: Members): Announcement {
  const members = upgradeFileOp(written);
  const message: Draft = {
    pubTime: normaliseTime(asText(members.pubTime, 'pubTime'), 'pubTime'),
    baseUrl: asText(members.baseUrl, 'baseUrl'),
    relPath: asText(members.relPath, 'relPath'),
  };
  const { isBlock, size } = readExtent(members, message.relPath);
  const checksum = members.identity ?? members.integrity;
  const identity = isBlock || isAbsent(checksum) ? undefined : readIdentity(checksum);
  const content = isBlock || isAbsent(members.content) ? undefined : readContent(members.content);
  const fileOp = isAbsent(members.fileOp) ? undefined : readFileOp(members.fileOp);
  const retrievePath = members.retrievePath ?? members.retPath;
  const { mtime, atime, mode, rename, source } = members;

  if (identity) message.identity = identity;
  if (size !== undefined) message.size = size;
  if (!isAbsent(mtime)) message.mtime = normaliseTime(asText(mtime, 'mtime'), 'mtime');
  if (!isAbsent(atime)) message.atime = normaliseTime(asText(atime, 'atime'), 'atime');
  if (!isAbsent(mode)) message.mode = readMode(mode);
  if (fileOp) message.fileOp = fileOp;
  if (content) message.content = content;
  if (!isAbsent(rename) && rename !== '') message.rename = asText(rename, 'rename');
  if (!isAbsent(retrievePath) && retrievePath !== '') {
    message.retrievePath = asText(retrievePath, 'retrievePath');
  }
  if (!isAbsent(source)) message.source = asText(source, 'source');
  readOthers(members, message);
  return message;
}

/** Adds the members of `extra` that would not change the meaning of the others. */
export function writeExtra(members: Members, { extra }: Announcement): Members {
  if (!extra) return members;
  for (const name of Object.keys(extra)) {
    const isTaken = INTERPRETED.has(name) || (Object.hasOwn(members, name) && members[name] !== undefined);
    if (!isTaken) setMember(members, name, extra[name]);
  }
  return members;
}

export function writeV03(message: Announcement, content?: InlineContent): string {
  const members = {
    pubTime: message.pubTime,
    baseUrl: message.baseUrl,
    relPath: message.relPath,
    identity: message.identity,
    size: message.size,
    mtime: message.mtime,
    atime: message.atime,
    mode: message.mode,
    fileOp: message.fileOp && writeFileOp(message.fileOp),
    content,
    rename: message.rename,
    retrievePath: message.retrievePath,
    source: message.source,
    id: message.id,
    version: message.version,
    origin: message.origin,
    route: message.route,
    segment: message.segment,
  };
  return JSON.stringify(writeExtra(members, message));
}
