import type { Options } from '../config/options.ts';
import { Failure, refusal } from '../errors.ts';
import type { Announcement, FileOp } from '../message/announcement.ts';
import { parseTime } from '../message/time.ts';

const EVENT_OF: Readonly<Record<FileOp['kind'], string | undefined>> = {
  remove: 'delete',
  mkdir: 'mkdir',
  rmdir: 'rmdir',
  link: 'link',
  hlink: undefined,
  rename: undefined,
};

/** Whether `fileEvents` covers this operation; no operation is a plain write. */
export function isWantedEvent({ fileEvents }: Options, kind: FileOp['kind'] | undefined): boolean {
  const event = kind && EVENT_OF[kind];
  return event ? fileEvents.has(event) : fileEvents.has('create') || fileEvents.has('modify');
}

/**
 * Why the flow's options exclude a message, if they do. Throws for one that is refused or too young.
 * Only what came `fromQueue` can be too young: a watch has waited for its files already.
 */
export function exclusion(message: Announcement, options: Options, fromQueue: boolean): string | undefined {
  const { messageAgeMax, fileAgeMax, fileAgeMin, fileSizeMax, download } = options;
  if (messageAgeMax > 0 && Date.now() - parseTime(message.pubTime) > messageAgeMax)
    return 'older than messageAgeMax';
  const fileAge =
    message.mtime && (fileAgeMax > 0 || fileAgeMin > 0) ? Date.now() - parseTime(message.mtime) : NaN;
  if (fileAgeMax > 0 && fileAge > fileAgeMax) return 'older than fileAgeMax';
  if (download) {
    if (message.extra?.['report'] !== undefined) return 'a report, not an announcement';
    if (message.extra?.['newname'] !== undefined) return 'the first half of a rename';
    if (!isWantedEvent(options, message.fileOp?.kind)) return 'not among fileEvents';
    if (message.extra?.['badIntegrity'] !== undefined)
      throw refusal('its checksum is malformed, so no download could match it', 417);
    if (fileSizeMax > 0 && (message.size ?? 0) > fileSizeMax) {
      throw refusal(`its ${message.size} bytes are more than fileSizeMax`, 413);
    }
  }
  if (fromQueue && fileAgeMin > 0 && fileAge < fileAgeMin) {
    throw new Failure('retry', 'younger than fileAgeMin', {
      retryAfterMs: Math.min(fileAgeMin - fileAge, fileAgeMin),
    });
  }
  return undefined;
}
