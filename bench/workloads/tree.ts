import { join } from 'node:path';
import { drainQueue } from '../download.ts';
import { copyTree } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

/** Real names and sizes, from empty files to large binaries, that every checkout has. */
const REAL_TREE = join(import.meta.dirname, '../../node_modules');

export async function tree(rig: Rig): Promise<Row[]> {
  const samples = copyTree(REAL_TREE, rig.webRoot, 'tree', Math.ceil(1000 / rig.scaled(1000)));
  const mebibytes = Math.round(samples.reduce((sum, { size }) => sum + size, 0) / 2 ** 20);
  const results = await interleave(rig.runs, rig.sides([2, 4]), (side) => drainQueue(rig, side, samples));
  return [
    compare(`Drain node_modules (${samples.length} files, ${mebibytes} MiB), s`, results, 'seconds', 'lower'),
  ];
}
