import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startDistantLink } from '../../test/support/distant-link.js';
import { drainQueue } from '../download.ts';
import { makeLargeFile } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave } from '../trials.ts';

async function getOne(
  rig: Rig,
  mebibytes: number,
  way: string,
  webUrl: string,
  leastRatio: number,
): Promise<Row[]> {
  const sample = makeLargeFile(rig.webRoot, 'large/file.dat', mebibytes);
  const results = await interleave(rig.runs, rig.sides([1]), (side) =>
    drainQueue(rig, side, [sample], webUrl),
  );
  rmSync(join(rig.webRoot, sample.relPath));
  return [
    compare(`Get one file of ${mebibytes} MiB over ${way}, s`, results, 'seconds', 'lower', leastRatio),
  ];
}

export function large(rig: Rig): Promise<Row[]> {
  return getOne(rig, rig.scaled(2048), 'loopback', rig.webUrl, 1.8);
}

export async function largeDistant(rig: Rig): Promise<Row[]> {
  await using link = await startDistantLink(Number(new URL(rig.webUrl).port));
  return await getOne(rig, rig.scaled(512), 'a 50 ms link', link.via(rig.webUrl), 3);
}
