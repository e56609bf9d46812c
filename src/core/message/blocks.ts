import { badMessage, quote } from './limits.ts';
import { asCount, asMembers, asText, isAbsent, type Members } from './members.ts';

/** What a message's `blocks` or `parts` says about the file that it names. */
export interface Extent {
  /** The message is about one block, so its checksum and content are not the file's. */
  readonly isBlock: boolean;
  readonly size: number | undefined;
}

const PARTS = /^([1ip]),(\d+),(\d+),(\d+),(\d+)$/;
/** A relay that stores a block on its own announces it under such a name. */
const PIECE_NAME = /(?:§block_\d+,[^/§]*_§|\.Part)$/;

function sizeFromCount(blockSize: number, count: number, remainder: number): number {
  return asCount((count - 1) * blockSize + (remainder || blockSize), 'the size of all blocks');
}

function fromParts(text: string): Extent {
  const match = PARTS.exec(text);
  if (!match) throw badMessage(`parts is not method,size,count,remainder,index: ${quote(text)}`);
  const blockSize = asCount(match[2], 'the size in parts');
  if (match[1] === '1') return { isBlock: false, size: blockSize };
  const count = Number(match[3]);
  const remainder = Number(match[4]);
  // sr3 writes each block's own length as the remainder, so only its last block tells the file's size.
  const isKnown = remainder !== blockSize || Number(match[5]) === count - 1;
  return { isBlock: true, size: isKnown ? sizeFromCount(blockSize, count, remainder) : undefined };
}

function sizeFromBlocks({ manifest, size, count, remainder }: Members): number | undefined {
  if (!isAbsent(manifest)) {
    const blocks = Object.values(asMembers(manifest, 'blocks.manifest'));
    let total = 0;
    for (const block of blocks) total += asCount(asMembers(block, 'a block').size, 'the size of a block');
    return blocks.length === 0 ? undefined : asCount(total, 'the size of all blocks');
  }
  if (isAbsent(size) || isAbsent(count) || isAbsent(remainder)) return undefined;
  const blockSize = asCount(size, 'blocks.size');
  return sizeFromCount(blockSize, asCount(count, 'blocks.count'), asCount(remainder, 'blocks.remainder'));
}

export function readExtent({ blocks, parts, size }: Members, relPath: string): Extent {
  const ownSize = isAbsent(size) ? undefined : asCount(size, 'size');
  let extent: Extent;
  if (!isAbsent(blocks)) extent = { isBlock: true, size: sizeFromBlocks(asMembers(blocks, 'blocks')) };
  else if (!isAbsent(parts)) extent = fromParts(asText(parts, 'parts'));
  else return { isBlock: false, size: ownSize };
  return extent.isBlock && PIECE_NAME.test(relPath) ? { isBlock: true, size: ownSize } : extent;
}
