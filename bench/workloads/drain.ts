import { drainQueue } from '../download.ts';
import { makeSmallFiles } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

export async function drain(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'drain', rig.scaled(20_000));
  const results = await interleave(rig.runs, rig.sides([2, 4, 8]), (side) => drainQueue(rig, side, samples));
  return [
    compare(`Drain ${samples.length} queued 4 KiB files, files/s`, results, 'rate', 'higher', 4),
    compare('Its CPU seconds', results, 'cpu', 'lower', 5),
  ];
}
