import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { Announcement, Identity, WireMessage } from './announcement.ts';
import { olderFileOp, writeFileOp } from './file-op.ts';
import { checkHeaders, readHeaders } from './headers.ts';
import { badMessage, quote } from './limits.ts';
import { asText, isAbsent, type Members } from './members.ts';
import { readV03, writeExtra } from './v03.ts';

const METHODS: ReadonlyMap<string, string> = new Map([
  ['s', 'sha512'],
  ['d', 'md5'],
  ['n', 'md5name'],
  ['0', 'random'],
  ['a', 'arbitrary'],
  ['z', 'cod'],
  ['L', 'link'],
  ['R', 'remove'],
  ['m', 'mkdir'],
  ['r', 'rmdir'],
]);
const LETTERS: ReadonlyMap<string, string> = new Map(
  [...METHODS].map(([letter, method]) => [method, letter]),
);

function escapeField(text: string): string {
  return text.replaceAll(' ', '%20').replaceAll('#', '%23');
}

function unescapeField(field: string): string {
  // Some writers end the body with a newline.
  const text = field.endsWith('\n') ? field.replace(/\r?\n$/, '') : field;
  return text.includes('%2') ? text.replaceAll('%20', ' ').replaceAll('%23', '#') : text;
}

/** The escapes cannot tell `a b` from `a%20b`, so a header repeats any text that they would change. */
function exactHeader(text: string, field: string): string | undefined {
  return unescapeField(field) === text ? undefined : text;
}

function readField(field: string, exact: unknown): string {
  return typeof exact === 'string' && escapeField(exact) === field ? exact : unescapeField(field);
}

/**
 * sr3 escapes `relPath` but never unescapes it, so it would fetch and store `a b` as `a%20b`. These headers
 * lead it to the right name, and change nothing for a reader that does unescape.
 */
function detour(relPath: string): { rename: string; retrievePath: string } | undefined {
  if (!/[ #]/.test(relPath) || !relPath.isWellFormed()) return undefined;
  return { rename: relPath, retrievePath: encodeURIComponent(relPath).replaceAll('%2F', '/') };
}

function readSum(sum: string): Identity {
  const method = METHODS.get(sum.charAt(0));
  if (method === undefined || sum.charAt(1) !== ',') throw badMessage(`unknown sum ${quote(sum)}`);
  const value = sum.slice(2);
  return { method, value: method === 'cod' ? (METHODS.get(value) ?? value) : value };
}

export function readV02({ body, headers = {} }: WireMessage): Announcement {
  const [time, baseUrl, relPath, code] = body.split(' ', 4);
  if (baseUrl === undefined || relPath === undefined) {
    throw badMessage(`the message is neither JSON nor v02's "time baseUrl relPath": ${quote(body)}`);
  }
  const members = readHeaders(headers);
  members.pubTime = time;
  members.baseUrl = readField(baseUrl, members.baseUrl);
  const path = readField(relPath, members.relPath);
  members.relPath = path;
  const added = detour(path);
  if (members.rename === added?.rename) members.rename = undefined;
  if (members.retrievePath === added?.retrievePath) members.retrievePath = undefined;
  if (code?.trim()) {
    // A report goes on with code, host, user and duration. Anything else is a path cut at a space.
    if (!/^\d{3}$/.test(code)) throw badMessage(`the v02 body has more than three fields: ${quote(body)}`);
    members.report = { code: Number(code), message: members.message ?? '' };
  }

  const sum = isAbsent(members.sum) ? undefined : readSum(asText(members.sum, 'sum'));
  members.fileOp ??= olderFileOp(isAbsent(members.link) ? sum?.method : 'link', members);
  members.identity ??= members.integrity ?? sum;
  members.sum = members.link = members.oldname = undefined;
  return readV03(members);
}

function contentSum({ method, value }: Identity): string | undefined {
  switch (method) {
    case 'sha512':
    case 'md5':
      return `${LETTERS.get(method)},${Buffer.from(value, 'base64').toString('hex')}`;
    case 'random':
    case 'arbitrary':
      return `${LETTERS.get(method)},${value}`;
    case 'cod':
      return value === 'sha512' || value === 'md5' ? `z,${LETTERS.get(value)}` : undefined;
    default:
      return undefined;
  }
}

function operationSum({ fileOp, relPath }: Announcement): string | undefined {
  if (!fileOp || fileOp.kind === 'hlink') return undefined;
  if (fileOp.kind === 'link') return `L,${hash('sha512', fileOp.target)}`;
  if (fileOp.kind === 'rename' && !fileOp.directory) return undefined;
  const letter = LETTERS.get(fileOp.kind === 'rename' ? 'mkdir' : fileOp.kind);
  return `${letter},${hash('sha512', posix.basename(relPath))}`;
}

function writeTime(time: string): string {
  return time.replace('T', '');
}

export function writeV02(message: Announcement): { body: string; headers: Members } {
  const { identity, fileOp, size, mtime, atime, extra } = message;
  if (extra?.link !== undefined || extra?.oldname !== undefined) {
    throw badMessage('v02 cannot carry a member named link or oldname');
  }
  const baseUrl = escapeField(message.baseUrl);
  const relPath = escapeField(message.relPath);
  const ofOperation = operationSum(message);
  const ofContent = identity && !ofOperation ? contentSum(identity) : undefined;

  const headers: Members = {
    sum: ofOperation ?? ofContent ?? `n,${hash('md5', posix.basename(message.relPath))}`,
  };
  const add = (name: string, value: unknown): void => {
    if (value !== undefined) headers[name] = value;
  };
  if (size !== undefined) headers.parts = `1,${size},1,0,0`;
  if (fileOp?.kind === 'link') headers.link = fileOp.target;
  if (fileOp?.kind === 'rename') headers.oldname = fileOp.from;
  // What `sum` has no letter for goes under its v03 name, where sr3 reads it too.
  if (fileOp?.kind === 'hlink') headers.fileOp = writeFileOp(fileOp);
  if (!ofContent) add('identity', identity);
  add('baseUrl', exactHeader(message.baseUrl, baseUrl));
  add('relPath', exactHeader(message.relPath, relPath));
  add('mtime', mtime && writeTime(mtime));
  add('atime', atime && writeTime(atime));
  add('mode', message.mode);
  const added = detour(message.relPath);
  add('rename', message.rename ?? added?.rename);
  add('retrievePath', message.retrievePath ?? added?.retrievePath);
  add('source', message.source);
  add('id', message.id);
  add('version', message.version);
  add('origin', message.origin);
  add('route', message.route);
  checkHeaders(writeExtra(headers, message));
  return { body: `${writeTime(message.pubTime)} ${baseUrl} ${relPath}`, headers };
}
