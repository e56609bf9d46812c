import { mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runPitcher, writeConfig } from '../pitcher.ts';
import type { Rig } from '../rig.ts';
import { startSsh } from '../ssh.ts';
import { atMost, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince } from '../wait.ts';

const TWO_DAYS = 2 * 86_400;

/** A single pass, from launch to exit, over one folder that an earlier pass has announced. */
export async function poll(rig: Rig): Promise<Row[]> {
  const count = rig.scaled(100_000);
  const folder = join(rig.webRoot, 'poll');
  const time = Date.now() / 1000 - TWO_DAYS;
  mkdirSync(folder);
  for (let index = 0; index < count; index++) {
    const path = join(folder, `observation-${index}.dat`);
    writeFileSync(path, '');
    utimesSync(path, time + index / 10, time + index / 10);
  }
  await using ssh = await startSsh(rig);
  const rows: Row[] = [];
  for (const [name, lines] of [
    ['nginx', `pollUrl ${rig.webUrl}\npath poll`],
    ['SFTP', `pollUrl ${ssh.url('near')}\npath ${folder}`],
  ]) {
    await using queue = await rig.queue();
    const home = rig.folder();
    writeConfig(home, 'poll/bench', `${lines}\n${queue.output}\nsleep -1`);
    const pass = async (): Promise<{ seconds: number }> => {
      const start = startClock();
      await runPitcher(home, ['foreground', 'poll/bench']);
      const seconds = secondsSince(start);
      const announced = await queue.depth();
      if (announced !== count) throw new Error(`${announced} announcements were made of ${count} files`);
      return { seconds };
    };
    console.error(`  the first pass took ${(await pass()).seconds.toFixed(2)} s`);
    const [result] = await interleave(rig.runs, [{ name: 'Pitcher' }], pass);
    rows.push(
      atMost(`Poll ${count} unchanged files on ${name}, s`, result?.medians.seconds ?? Number.NaN, 2),
    );
  }
  return rows;
}
