import { makeSmallFiles } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';
import { carry } from './reports.ts';

export async function privateFiles(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'private', rig.scaled(20_000));
  const settings = [
    { name: 'Pitcher, private', lines: 'readers bob@hub' },
    { name: 'Pitcher, public', lines: '' },
  ];
  const results = await interleave(rig.runs, settings, ({ lines }) => carry(rig, 'private', samples, lines));
  return [compare(`${samples.length} private files through a pump, files/s`, results, 'rate', 'higher', 0.8)];
}
