import { posix } from 'node:path';
import { urlPath } from '../config/url-path.ts';
import type { Announcement } from '../message/announcement.ts';
import { below } from './names.ts';

/** The `relPath` that some other file of the same sender has. */
export interface Sibling {
  readonly relPath: string;
  /** False if it is a guess from the shape of the path. */
  readonly certain: boolean;
}

/** The `relPath` of an absolute path on the sender's machine, if `baseDir` or `baseUrl` tells it. */
export function relPathOf(
  path: string,
  message: Announcement,
  baseDir: string | undefined,
): string | undefined {
  const announced = posix.join('/', message.relPath);
  if (baseDir !== undefined && baseDir !== '/') {
    const rest = below(baseDir, path);
    // Some senders leave baseDir in their relPaths.
    if (rest !== undefined)
      return like(message, below(baseDir, announced) === undefined ? rest : path.slice(1));
  }
  const served = urlPath(message.baseUrl);
  // The root of a web server says nothing about where its files are.
  const rest = served.length > 1 || message.baseUrl.startsWith('file:') ? below(served, path) : undefined;
  return rest === undefined ? undefined : like(message, rest);
}

/** What a renamed file was announced as before. `bareIsTop` reads a bare name as a whole `relPath`. */
export function formerRelPath(
  from: string,
  message: Announcement,
  baseDir: string | undefined,
  bareIsTop: boolean,
): Sibling | undefined {
  const announced = message.relPath.replace(/^\/+/, '');
  if (!from.startsWith('/')) {
    const isNearby = from.includes('/') ? /^\.\.?\//.test(from) : !bareIsTop;
    return {
      relPath: like(message, isNearby ? posix.join(posix.dirname(announced), from) : from),
      certain: true,
    };
  }
  const relPath = relPathOf(from, message, baseDir);
  if (relPath !== undefined) return { relPath, certain: true };

  // sr3 sends the absolute old path, and nothing says where the announced tree starts in it.
  const [top = '', ...deeper] = announced.split('/');
  const segments = from.split('/');
  const start = segments.indexOf(top);
  if (
    deeper.length === 0 ||
    start === -1 ||
    start !== segments.lastIndexOf(top) ||
    start === segments.length - 1
  )
    return undefined;
  return { relPath: like(message, segments.slice(start).join('/')), certain: false };
}

/** `strip` counts a leading slash as a segment, so both paths must have it or lack it. */
function like(message: Announcement, relPath: string): string {
  return message.relPath.startsWith('/') ? `/${relPath}` : relPath;
}
