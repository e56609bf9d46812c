import { existsSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { refusal } from '../../src/core/errors.ts';
import type { LocalFile } from '../../src/core/link/offers.ts';
import { CODE } from '../../src/core/link/protocol.ts';
import { idOf } from '../../src/core/message/identity.ts';
import type { Recipient } from '../../src/core/message/scope.ts';
import type { SegmentMessage } from '../../src/core/message/segment.ts';
import type { Assembler } from '../../src/core/segments/assembler.ts';
import { rangeAt } from '../../src/core/segments/geometry.ts';
import type { ByteRange } from '../../src/core/transport/transport.ts';
import { rangeAsked, sendBytes } from './byte-ranges.ts';
import type { IntakeParts } from './intake.ts';
import { PIECE_SHELF, pieceName, type PieceTrail } from './pieces.ts';

interface SegmentName extends ByteRange {
  readonly id: string;
  readonly relPath: string;
  readonly index: number;
}

/** A file that has a segment's bytes. Its first byte has the offset `origin` in the whole. */
interface Location {
  readonly path: string;
  readonly origin: number;
  readonly shelf: string;
}

/** Finds the segments that the pump has announced: as pieces, in unfinished files, or in whole ones. */
export class SegmentStore {
  readonly #parts: IntakeParts;
  readonly #assembler: Assembler;

  constructor(parts: IntakeParts, assembler: Assembler) {
    this.#parts = parts;
    this.#assembler = assembler;
  }

  /** What is not the recipient's looks like what has gone. */
  async serve(response: ServerResponse, query: URLSearchParams, recipient: Recipient): Promise<void> {
    const range = rangeAsked(response);
    const index = Number(query.get('index') ?? NaN);
    if (!range || !Number.isSafeInteger(index))
      throw refusal('a segment is asked for by its index and range', 400);
    const name = { id: query.get('id') ?? '', relPath: query.get('path') ?? '', index, ...range };
    const found = this.#locate(name).find(({ shelf }) => this.#parts.shelves.admits(shelf, recipient));
    if (!found) throw refusal('the pump no longer has that segment', CODE.superseded);
    await sendBytes(response, found.path, found.origin);
  }

  /** For sending it on to another pump. */
  fileOf(message: SegmentMessage): LocalFile | undefined {
    const { relPath, segment } = message;
    const [found] = this.#locate({ id: idOf(message), relPath, ...segment });
    return found && { path: found.path, offset: segment.offset - found.origin, size: segment.size };
  }

  *#locate(name: SegmentName): Generator<Location> {
    const { holdings, shelves, config } = this.#parts;
    const { id, relPath, index, offset, size } = name;
    const piece = holdings.at(pieceName(id, relPath, index), PIECE_SHELF);
    const file = piece && (JSON.parse(piece.trail) as PieceTrail).file;
    if (file) yield { path: shelves.pathOf(piece), origin: offset, shelf: file.shelf };
    for (const copy of holdings.copiesOf(relPath)) {
      if (copy.id === id && copy.size > 0 && copy.shelf !== PIECE_SHELF)
        yield { path: shelves.pathOf(copy), origin: 0, shelf: copy.shelf };
    }
    for (const assembly of config.scan.length > 0 ? [] : this.#assembler.assemblies) {
      const { plan } = assembly.row;
      const own = rangeAt(plan, index);
      // The bytes on either side may not have been verified.
      if (plan.id !== id || plan.postRelPath !== relPath || own.offset !== offset || own.size !== size)
        continue;
      const path = this.#assembler.fileWith(assembly, index);
      // It may just have been given its name.
      if (path) yield { path: existsSync(path) ? path : plan.target.path, origin: 0, shelf: plan.shelf };
    }
  }
}
