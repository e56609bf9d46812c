import { drainQueue } from '../download.ts';
import { makeLargeFile } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

export async function large(rig: Rig): Promise<Row[]> {
  const mebibytes = rig.scaled(1024);
  const samples = [makeLargeFile(rig.webRoot, 'large/file.dat', mebibytes)];
  const results = await interleave(rig.runs, rig.sides([1]), (side) => drainQueue(rig, side, samples));
  return [compare(`Get one file of ${mebibytes} MiB, s`, results, 'seconds', 'lower')];
}
