import { hash } from 'node:crypto';
import type { Trail } from '../../src/core/tracking/report.ts';

/**
 * A piece is one segment of a file that the pump has no room for. It is held, owed and evicted as a
 * file is, on a shelf outside the public tree, under a name that no file can have.
 */
export const PIECE_SHELF = '.pieces;';

export interface PieceTrail extends Trail {
  /** The file that it is a part of. */
  readonly file?: { readonly relPath: string; readonly shelf: string };
}

/** What the names of all pieces of one posting start with. */
export function pieceStem(id: string, relPath: string): string {
  return `.pitcher-${hash('sha256', `${id}\0${relPath}`).slice(0, 32)}`;
}

export function pieceName(id: string, relPath: string, index: number): string {
  return `${pieceStem(id, relPath)}-${index}`;
}
