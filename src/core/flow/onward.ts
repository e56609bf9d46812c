import { posix, relative, sep } from 'node:path';
import type { Options } from '../config/options.ts';
import type { Announcement, FileOp } from '../message/announcement.ts';
import { fromV03, toV03 } from '../message/codec.ts';
import { idOf, versionOf } from '../message/identity.ts';
import { narrowed } from '../message/scope.ts';
import type { Placement } from '../placement/place.ts';
import type { Received } from './receiver.ts';
import type { Task } from './task.ts';

/** The announcement that a flow sends on for a task. */
export function onward(
  task: Task,
  placement: Placement,
  received: Received | undefined,
  options: Options,
): Announcement {
  const { message } = task;
  const next: { -readonly [Member in keyof Announcement]: Announcement[Member] } = {
    ...message,
    baseUrl: placement.postBaseUrl,
    relPath: placement.postRelPath,
    content: undefined,
    extra: narrowed(message.extra, options),
  };
  if (options.source !== undefined) next.source = options.source;
  else if (options.sourceFromExchange) next.source = /^xs_([^_]+)/.exec(task.exchange)?.[1];
  if (received) {
    next.id = idOf(message);
    next.version = versionOf(message);
    next.fileOp = movedOperation(message.fileOp, placement);
    next.rename = undefined;
    next.retrievePath = undefined;
    next.segment = received.inPieces ? 'closed' : undefined;
    next.size = received.verified?.size ?? message.size;
    next.identity = received.verified?.identity ?? message.identity;
  }
  if (Object.keys(options.header).length === 0) return next;
  // A header may overwrite any member, so it goes through the wire form and its checks.
  const { to_clusters, readers, repost } = next.extra ?? {};
  // Only a scope that was asked for stays, so that an old `to_clusters ALL` line cannot undo it.
  const scope = {
    ...(to_clusters !== undefined && (options.to.length > 0 || repost === true) && { to_clusters }),
    ...(readers !== undefined && { readers }),
  };
  return fromV03(JSON.stringify({ ...(JSON.parse(toV03(next)) as object), ...options.header, ...scope }));
}

/** The paths in an operation must move with `relPath`, or they would name other files downstream. */
function movedOperation(
  original: FileOp | undefined,
  { path, fileOp, postRelPath }: Placement,
): FileOp | undefined {
  const fromHere = (other: string): string => relative(`${path}${sep}..`, other).replaceAll(sep, '/') || '.';
  if (fileOp?.kind === 'link' || fileOp?.kind === 'hlink')
    return { kind: fileOp.kind, target: fromHere(fileOp.target) };
  if (fileOp?.kind !== 'rename') return original;
  if (fileOp.from === undefined) return fileOp.directory ? { kind: 'mkdir' } : undefined;
  if (!fileOp.certain) return original;
  const from = posix.join(posix.dirname(postRelPath), fromHere(fileOp.from));
  // A bare name would be read as lying beside the new file.
  return {
    kind: 'rename',
    directory: fileOp.directory,
    from: from.includes('/') ? from : fromHere(fileOp.from),
  };
}
