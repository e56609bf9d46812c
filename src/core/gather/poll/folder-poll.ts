import { randomUUID } from 'node:crypto';
import { InFlight } from '../../async/in-flight.ts';
import { pause } from '../../async/waiting.ts';
import type { FlowContext } from '../../flow/context.ts';
import { isPartialName } from '../../flow/partial-names.ts';
import type { Pipeline } from '../../flow/pipeline.ts';
import { isWantedEvent } from '../../flow/select.ts';
import type { Polled, PolledRecords } from '../../ledger/polled.ts';
import type { Announcement, Identity } from '../../message/announcement.ts';
import { formatTime } from '../../message/time.ts';
import { joined } from '../../placement/names.ts';
import { expandSetting } from '../../placement/place.ts';
import type { Listed } from '../../transport/transport.ts';
import type { Transports } from '../../transport/transports.ts';
import { PostClock } from '../post-clock.ts';
import { takeAndRecord } from '../taking.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const WINDOW = 1000;
/** Most servers give times to the second, and a file can be written twice in one. */
const TICK_MS = 1000;
/** After this long, even by a clock that is a little off, a new write would show in a listing's minutes. */
const SETTLED_MS = 2 * MINUTE_MS;
const RECHECKS_A_FOLDER = 500;
const MISSING_KEPT_MS = 7 * 3_600_000;
const ANY_TIME = formatTime(0);

export interface Folder {
  readonly baseUrl: string;
  readonly relPath: string;
}

/** One listed name, beside what is known of it. */
interface Sighting {
  readonly folder: Folder;
  readonly entry: Listed;
  readonly known: Polled | undefined;
  /** When the listing was asked for. */
  readonly at: number;
}

export function urlOf({ baseUrl, relPath }: Folder): string {
  return relPath === '' ? baseUrl : joined(baseUrl, relPath);
}

function inside({ baseUrl, relPath }: Folder, name: string): Folder {
  return { baseUrl, relPath: relPath === '' ? name : `${relPath}/${name}` };
}

function listingOf({ kind, rough, size, mtime, tag }: Listed): string {
  return kind === 'folder' ? kind : (rough ?? `${size} ${mtime} ${tag ?? ''}`);
}

/** The state of a file that is known only from a listing. It outlasts a change in the listing's form. */
function roughState({ size, mtime = 0 }: Listed): string {
  return `about ${size} ${Math.floor(mtime / MINUTE_MS)}`;
}

function isRough({ kind, rough }: Listed): boolean {
  return kind === 'file' && rough !== undefined;
}

/** Old enough, and listed well enough, that asking about it would add nothing. */
function isHistory({ size, mtime }: Listed, at: number): boolean {
  return size !== undefined && mtime !== undefined && at - mtime > DAY_MS;
}

/** Whether a write after the listing could leave the file with the same time. */
function isFresh({ kind, tag, mtime = 0 }: Listed, at: number): boolean {
  return kind === 'file' && tag === undefined && mtime > at - TICK_MS && mtime < Date.now() + TICK_MS;
}

function isUsable({ name }: Listed): boolean {
  return name !== '' && name !== '.' && name !== '..' && !/[/\0]/.test(name) && !isPartialName(name);
}

/** Sets one folder's listing against the ledger, and announces what is new or changed. */
export class FolderPoll {
  announced = 0;
  readonly #context: FlowContext;
  readonly #pipeline: Pipeline;
  readonly #transports: Transports;
  readonly #records: PolledRecords;
  readonly #signal: AbortSignal;
  readonly #clock: PostClock;

  constructor(
    context: FlowContext,
    pipeline: Pipeline,
    transports: Transports,
    records: PolledRecords,
    signal: AbortSignal,
  ) {
    this.#context = context;
    this.#pipeline = pipeline;
    this.#transports = transports;
    this.#records = records;
    this.#signal = signal;
    this.#clock = new PostClock(context.ledger);
  }

  /** Whether `messageCountMax` is reached. */
  get isSpent(): boolean {
    return this.announced >= (this.#context.config.options.messageCountMax || Infinity);
  }

  /** Resolves with the folders to poll next. */
  async poll(folder: Folder): Promise<Folder[]> {
    const [first, hasFresh] = await this.#compare(folder);
    if (hasFresh) await pause(TICK_MS, this.#signal);
    const [entries] = hasFresh ? await this.#compare(folder) : [first];
    if (!this.#context.config.options.recursive) return [];
    return entries.filter(({ kind }) => kind === 'folder').map(({ name }) => inside(folder, name));
  }

  async missed(url: string, rows: readonly Polled[]): Promise<void> {
    const { ledger, config } = this.#context;
    const keepMs = Math.max(MISSING_KEPT_MS, config.options.nodupe_ttl);
    if (rows.length > 0) await ledger.commit(() => this.#records.missed(url, rows, keepMs));
  }

  async #compare(folder: Folder): Promise<[entries: Listed[], hasFresh: boolean]> {
    this.#signal.throwIfAborted();
    const at = Date.now();
    const listing = this.#transports.for(folder).list?.(folder);
    // The ledger is read while the server works.
    const [listed = [], rows] = await Promise.all([
      listing,
      new Promise(setImmediate).then(() => this.#records.within(urlOf(folder))),
    ]);
    this.#signal.throwIfAborted();
    const entries = listed.filter(isUsable);
    const changed: Sighting[] = [];
    const doubtful: Sighting[] = [];
    for (const entry of entries) {
      const known = rows.get(entry.name);
      rows.delete(entry.name);
      const listing = listingOf(entry);
      if (known?.gone === null && known.listing === listing) continue;
      const isDoubtful = known?.gone === null && known.listing === `?${listing}`;
      if (this.#isWanted(folder, entry, at))
        (isDoubtful ? doubtful : changed).push({ folder, entry, known, at });
    }
    await this.missed(urlOf(folder), [...rows.values()]);
    changed.sort((one, other) => (one.entry.mtime ?? 0) - (other.entry.mtime ?? 0));
    doubtful.sort((one, other) => (one.known?.checked ?? 0) - (other.known?.checked ?? 0));
    return [entries, await this.#examineAll([...changed, ...doubtful.slice(0, RECHECKS_A_FOLDER)])];
  }

  /** Resolves with whether any is too fresh to judge. Fails once the others are done, if any failed. */
  async #examineAll(sightings: readonly Sighting[]): Promise<boolean> {
    const inFlight = new InFlight();
    let hasFresh = false;
    let failure: unknown;
    for (const sighting of sightings) {
      if (this.#signal.aborted || this.isSpent) break;
      inFlight.track(
        this.#examine(sighting).then(
          (fresh) => (hasFresh ||= fresh),
          (error: unknown) => (failure ??= error),
        ),
      );
      if (inFlight.count >= WINDOW) await inFlight.atMost(WINDOW / 2);
    }
    await inFlight.atMost(0);
    if (failure) throw failure;
    return hasFresh;
  }

  #isWanted(folder: Folder, { name, kind, mode, mtime, rough }: Listed, now: number): boolean {
    const { options } = this.#context.config;
    const { fileAgeMax, permDefault } = options;
    if (!isWantedEvent(options, kind === 'folder' ? 'mkdir' : undefined)) return false;
    // The listing's time zone may not be the one that the config says.
    const ageMax = fileAgeMax + (rough === undefined ? 0 : DAY_MS);
    if (kind === 'file' && fileAgeMax > 0 && now - (mtime ?? now) > ageMax) return false;
    if (kind === 'file' && mode !== undefined && (mode & permDefault) !== permDefault) return false;
    try {
      return (
        this.#pipeline.place({ pubTime: ANY_TIME, ...this.#addressOf(inside(folder, name)) }, '') !==
        undefined
      );
    } catch {
      // The pipeline logs and records the refusal.
      return true;
    }
  }

  async #examine({ folder, entry, known, at }: Sighting): Promise<boolean> {
    const { ledger, config } = this.#context;
    const { fileAgeMin, fileAgeMax, fileEvents } = config.options;
    if (known?.listing === listingOf(entry)) {
      await ledger.commit(() => this.#records.set(urlOf(folder), { ...known, gone: null }));
      return false;
    }
    const file = inside(folder, entry.name);
    const exact = await this.#exactly(file, entry, known === undefined && isHistory(entry, at));
    this.#signal.throwIfAborted();
    if (!exact) return false;
    const age = exact.kind === 'file' && exact.mtime !== undefined ? at - exact.mtime : undefined;
    if (age !== undefined && fileAgeMin > TICK_MS && age < fileAgeMin && age > -DAY_MS) return false;
    if (isFresh(exact, at)) return true;

    const isEstimate = isRough(exact);
    const state = isEstimate ? roughState(exact) : listingOf(exact);
    const isSettled =
      !isRough(entry) || (entry.rough !== '' && (isEstimate || (age ?? Infinity) > SETTLED_MS));
    const row = {
      name: entry.name,
      listing: `${isSettled ? '' : '?'}${listingOf(entry)}`,
      state,
      checked: at,
      gone: null,
    };
    const record = (): void => this.#records.set(urlOf(folder), row);
    const isSame = known?.state === state || known?.state === roughState(exact);
    const isWanted =
      exact.kind === 'folder' ||
      (fileEvents.has(known ? 'modify' : 'create') && !(fileAgeMax > 0 && (age ?? 0) > fileAgeMax));
    if (isSame || !isWanted) await ledger.commit(record);
    else if (!this.isSpent) {
      this.announced++;
      await takeAndRecord(this.#context, this.#pipeline, {
        message: this.#announcement(file, exact),
        exchange: '',
        record,
      });
    }
    return false;
  }

  /** The entry with all that the server will tell of it; nothing for a link to a folder, or to nothing. */
  async #exactly(file: Folder, entry: Listed, willDo: boolean): Promise<Listed | undefined> {
    if (!isRough(entry) || willDo) return entry;
    const told = await this.#transports.for(file).stat?.(file);
    // A web server may refuse HEAD and still give the file.
    if (!told) return entry.rough !== '' || /^http/i.test(file.baseUrl) ? entry : undefined;
    if (told.kind === 'folder') return undefined;
    return { ...told, size: told.size ?? entry.size, mtime: told.mtime ?? entry.mtime };
  }

  /** The rules see the URL that will be announced, unless the flow fetches the file itself. */
  #addressOf(file: Folder): Folder {
    const { config } = this.#context;
    const { post_baseUrl, download } = config.options;
    return post_baseUrl === undefined || download
      ? file
      : { ...file, baseUrl: expandSetting(config, post_baseUrl) };
  }

  #announcement(file: Folder, { kind, name, size, mtime, mode }: Listed): Announcement {
    const { config } = this.#context;
    const { source = config.output?.broker.user, permCopy, timeCopy, identity } = config.options;
    const rename = config.options.rename && expandSetting(config, config.options.rename);
    const common = {
      pubTime: this.#clock.next(),
      ...this.#addressOf(file),
      source,
      id: randomUUID(),
      mode: permCopy ? mode?.toString(8) : undefined,
    };
    if (kind === 'folder') return { ...common, fileOp: { kind: 'mkdir' } };
    return {
      ...common,
      size,
      mtime: timeCopy && mtime !== undefined ? formatTime(Math.round(mtime * 1000)) : undefined,
      identity: unreadIdentity(identity.method, identity.value),
      rename: rename?.endsWith('/') ? rename + name : rename,
    };
  }
}

/** A poll reads no file, so whoever fetches it computes the checksum. */
function unreadIdentity(method: string, value: string | undefined): Identity | undefined {
  if (method === 'none' || method === 'random') return undefined;
  if (method === 'arbitrary') return value === undefined ? undefined : { method, value };
  return { method: 'cod', value: value ?? method };
}
