import { dirname, join } from 'node:path';
import { makeSmallFiles } from '../files.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince } from '../wait.ts';

export async function post(rig: Rig): Promise<Row[]> {
  const samples = makeSmallFiles(rig.webRoot, 'post', rig.scaled(10_000));
  const folders = [...new Set(samples.map(({ relPath }) => join(rig.webRoot, dirname(relPath))))];
  const results = await interleave(rig.runs, rig.sides([1, 2, 4]), async (side) => {
    await using queue = await rig.queue();
    const config = `${queue.output}\npost_baseUrl ${rig.webUrl}\npost_baseDir ${rig.webRoot}`;
    const start = startClock();
    await side.post(rig.folder(), config, folders);
    const seconds = secondsSince(start);
    await queue.verify(samples);
    return { seconds };
  });
  return [compare(`Post ${samples.length} files, s`, results, 'seconds', 'lower', 6)];
}
