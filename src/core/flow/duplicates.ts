import { posix } from 'node:path';
import type { Options } from '../config/options.ts';
import type { Announcement } from '../message/announcement.ts';
import { dataIdOf } from '../message/wis2.ts';
import type { FlowContext } from './context.ts';

/** A WIS2 cache keeps data for a day, and may announce it as late. */
const WIS2_SPAN_MS = 86_400_000;

export function duplicateSpan({ nodupe_ttl }: Options): number {
  return nodupe_ttl || WIS2_SPAN_MS;
}

/** sr3's duplicate suppression, `nodupe_ttl` and `nodupe_basis`; and WIS2's, which is always on. */
export class Duplicates {
  readonly #context: FlowContext;

  constructor(context: FlowContext) {
    this.#context = context;
  }

  /** Nothing, if suppression is off. */
  keyOf(message: Announcement): string | undefined {
    const { nodupe_ttl, nodupe_basis } = this.#context.config.options;
    const dataId = dataIdOf(message);
    if (nodupe_ttl <= 0) return dataId && `${message.id} ${dataId}`;
    const path = dataId ?? message.relPath.replace(/^\/+/, '');
    const operation = message.fileOp?.kind ?? 'write';
    if (nodupe_basis === 'path_only') return `${operation} ${path}`;
    if (nodupe_basis === 'name') return `${operation} ${posix.basename(path)}`;
    return `${operation} ${contentOf(message, path)} ${nodupe_basis === 'data' ? '' : path}`;
  }

  has(key: string): boolean {
    const { ledger, id, config } = this.#context;
    const sql = 'SELECT 1 FROM seen WHERE flow = ? AND key = ? AND updated > ?';
    return ledger.get(sql, id, key, Date.now() - duplicateSpan(config.options)) !== undefined;
  }

  /** Writes within the caller's commit. */
  remember(key: string): void {
    this.#context.ledger.run('REPLACE INTO seen VALUES (?, ?, ?)', this.#context.id, key, Date.now());
  }
}

function contentOf({ fileOp, identity, mtime, pubTime, size }: Announcement, path: string): string {
  if (fileOp?.kind === 'link') return fileOp.target;
  if (fileOp?.kind === 'mkdir') return path;
  if (!fileOp && identity && identity.method !== 'cod') return `${identity.method},${identity.value}`;
  return `${path},${mtime ?? pubTime},${size}`;
}
