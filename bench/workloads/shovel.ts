import { madeUpSamples } from '../queue.ts';
import type { Rig } from '../rig.ts';
import { compare, type Row } from '../table.ts';
import { interleave, startClock } from '../trials.ts';
import { secondsSince, untilNoneRemain } from '../wait.ts';

export async function shovel(rig: Rig): Promise<Row[]> {
  const count = rig.scaled(50_000);
  const results = await interleave(rig.runs, rig.sides([2, 4]), async (side) => {
    await using from = await rig.queue();
    await using to = await rig.queue();
    await from.fill(rig.webUrl, madeUpSamples(count));
    const start = startClock();
    await using flow = await side.start(rig.folder(), 'shovel', `${from.input}\n${to.output}`);
    await untilNoneRemain('messages', async () => count - (await to.depth()), flow.check);
    const rate = count / secondsSince(start);
    await to.verify(madeUpSamples(count));
    return { rate };
  });
  return [compare(`Shovel ${count} messages, messages/s`, results, 'rate', 'higher', 5)];
}
