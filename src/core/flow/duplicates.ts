import { posix } from 'node:path';
import type { Announcement } from '../message/announcement.ts';
import type { FlowContext } from './context.ts';

/** sr3's duplicate suppression: `nodupe_ttl` and `nodupe_basis`. */
export class Duplicates {
  readonly #context: FlowContext;

  constructor(context: FlowContext) {
    this.#context = context;
  }

  /** Nothing, if suppression is off. */
  keyOf(message: Announcement): string | undefined {
    const { nodupe_ttl, nodupe_basis } = this.#context.config.options;
    if (nodupe_ttl <= 0) return undefined;
    const path = message.relPath.replace(/^\/+/, '');
    const operation = message.fileOp?.kind ?? 'write';
    if (nodupe_basis === 'path_only') return `${operation} ${path}`;
    if (nodupe_basis === 'name') return `${operation} ${posix.basename(path)}`;
    return `${operation} ${contentOf(message, path)} ${nodupe_basis === 'data' ? '' : path}`;
  }

  has(key: string): boolean {
    const { ledger, id, config } = this.#context;
    const sql = 'SELECT 1 FROM seen WHERE flow = ? AND key = ? AND updated > ?';
    return ledger.get(sql, id, key, Date.now() - config.options.nodupe_ttl) !== undefined;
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
