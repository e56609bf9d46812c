import type { Announcement, WireMessage } from './announcement.ts';
import { badMessage, quote } from './limits.ts';
import { isAbsent, parseMembers, wrongType } from './members.ts';

const PUMP = /^[\p{L}\p{N}_.-]{1,255}$/u;
const READER = /^[a-z\d][\w-]{0,63}(?:@[\p{L}\p{N}_.-]{1,255})?$/u;
const MAX_NAMES = 1000;
const SCOPES_KEPT = 1000;
/** sr3's word for every pump. */
const EVERYWHERE = 'all';

/** Who may have a file. Names are in lower case, since neither hosts nor users go by their case. */
export interface Scope {
  /** Equal for equal scopes. `scopeOfKey` reads it. */
  readonly key: string;
  /** The pumps where it is offered. All others only carry it. */
  readonly destinations: readonly string[];
  /** As `user@pump`. With any, the file is private. */
  readonly readers: readonly string[];
}

/** A scope as announcements carry it: names joined by commas. */
export interface ScopeMembers {
  readonly to_clusters?: unknown;
  readonly readers?: unknown;
}

/** Whoever asks a pump for files: one of its users, or another pump. */
export interface Recipient {
  readonly user: string;
  /** Only for another pump: the pumps that it leads to, or `*` for any. */
  readonly reaches?: readonly string[] | undefined;
}

const known = new Map<string, Scope | undefined>();

function namesIn(text: string, form: RegExp, wanted: string): string[] {
  const names = new Set(text.toLowerCase().match(/[^\s,]+/g));
  const bad = names.values().find((name) => !form.test(name));
  if (bad !== undefined || names.size === 0) throw badMessage(`takes ${wanted}, not ${quote(bad ?? text)}`);
  if (names.size > MAX_NAMES) throw badMessage(`takes at most ${MAX_NAMES} names`);
  return [...names].sort();
}

/** None stands for every pump. Its error is worded to follow the name of the option. */
export function parsePumps(text: string): string[] {
  const pumps = namesIn(text, PUMP, 'names of pumps');
  return pumps.includes(EVERYWHERE) ? [] : pumps;
}

/** A reader with no pump is a user of the first one. Its error is worded as that of `parsePumps`. */
export function parseReaders(text: string): string[] {
  return namesIn(text, READER, 'users as USER@PUMP');
}

/** Nothing for a reader of the first pump. */
export function pumpOf(reader: string): string | undefined {
  return reader.split('@')[1];
}

export function scopeOfKey(key: string): Scope | undefined {
  if (known.has(key)) return known.get(key);
  const [toText = '', readersText = ''] = key.split(/;(.*)/s);
  const to = toText === '' ? [] : readMember('to_clusters', parsePumps, toText);
  const readers = readersText === '' ? [] : readMember('readers', parseReaders, readersText);
  const homes = [...new Set(readers.flatMap((reader) => pumpOf(reader) ?? []))];
  const destinations =
    readers.length === 0 ? to : homes.filter((pump) => to.length === 0 || to.includes(pump));
  const scope =
    to.length + readers.length > 0
      ? { key: `${to.join()};${readers.join()}`, destinations, readers }
      : undefined;
  if (known.size >= SCOPES_KEPT) known.clear();
  known.set(key, scope);
  return scope;
}

function readMember(name: string, parse: (text: string) => string[], text: string): string[] {
  try {
    return parse(text);
  } catch (error) {
    throw badMessage(`${name} ${(error as Error).message}`);
  }
}

function textOf(value: unknown, name: string): string {
  const names: unknown[] = Array.isArray(value) ? value : [value];
  if (!names.every((each) => typeof each === 'string')) throw wrongType(name, 'a list of names', value);
  const text = names.join();
  if (text.includes(';')) throw badMessage(`${name} takes names joined by commas, not ${quote(text)}`);
  return text;
}

/** Nothing for a file that anyone may have. A scope that cannot be read is refused, never taken for none. */
export function scopeOf({ extra }: { readonly extra?: ScopeMembers | undefined }): Scope | undefined {
  if (isAbsent(extra?.to_clusters) && isAbsent(extra?.readers)) return undefined;
  const readers = textOf(extra.readers ?? '', 'readers');
  if (readers === '' && !isAbsent(extra.readers)) throw badMessage('readers names nobody');
  return scopeOfKey(`${textOf(extra.to_clusters ?? '', 'to_clusters')};${readers}`);
}

/** For JSON that we wrote. Most messages have no scope, and are not parsed. */
export function scopeOfWire({ body }: WireMessage): Scope | undefined {
  const mayHaveOne = body.includes('"readers"') || body.includes('"to_clusters"');
  return mayHaveOne && body.startsWith('{') ? scopeOf({ extra: parseMembers(body) }) : undefined;
}

export function membersOf(extra: Announcement['extra']): ScopeMembers | undefined {
  const { to_clusters, readers }: ScopeMembers = extra ?? {};
  return isAbsent(to_clusters) && isAbsent(readers) ? undefined : { to_clusters, readers };
}

/** Adds what a config asks for. What an announcement says already is never replaced, and so never widened. */
export function narrowed(
  extra: Announcement['extra'],
  { to, readers }: { readonly to: readonly string[]; readonly readers: readonly string[] },
): Announcement['extra'] {
  if (to.length + readers.length === 0) return extra;
  const hasPumps = scopeOf({ extra: { to_clusters: extra?.['to_clusters'] } }) !== undefined;
  return {
    ...extra,
    ...(to.length > 0 && !hasPumps && { to_clusters: to.join() }),
    ...(readers.length > 0 && isAbsent(extra?.['readers']) && { readers: readers.join() }),
  };
}

/** Whether a pump offers the file to all comers. `pump` is in lower case, here and in `permits`. */
export function isPublicAt({ destinations, readers }: Scope, pump: string): boolean {
  return readers.length === 0 && destinations.includes(pump);
}

/** The one rule of who gets a restricted file from a pump. */
export function permits(
  { destinations, readers }: Scope,
  { user, reaches }: Recipient,
  pump: string,
): boolean {
  if (reaches)
    return destinations.some((each) => each !== pump && (reaches.includes(each) || reaches.includes('*')));
  return (
    destinations.includes(pump) && (readers.length === 0 || readers.includes(`${user.toLowerCase()}@${pump}`))
  );
}
