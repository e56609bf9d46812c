import { execFileSync } from 'node:child_process';

export interface Result<Metric extends string> {
  readonly name: string;
  readonly medians: Readonly<Record<Metric, number>>;
}

/** By nearest rank. */
export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? Number.NaN;
}

function median(values: readonly number[]): number {
  return (
    (percentile(values, 50) -
      percentile(
        values.map((value) => -value),
        50,
      )) /
    2
  );
}

/** Writes out what the set-up and earlier runs left in the page cache, then reads the clock. */
export function startClock(): number {
  execFileSync('sync');
  return performance.now();
}

/** Gives each contender a turn in each run, so that a slow spell of the machine falls on all of them. */
export async function interleave<Contender extends { readonly name: string }, Metric extends string>(
  runs: number,
  contenders: readonly Contender[],
  trial: (contender: Contender) => Promise<Record<Metric, number>>,
): Promise<Result<Metric>[]> {
  const tallies = contenders.map((contender) => ({ contender, values: new Map<string, number[]>() }));
  for (let run = 1; run <= runs; run++) {
    for (const { contender, values } of tallies) {
      const measured = Object.entries<number>(await trial(contender));
      for (const [metric, value] of measured) values.set(metric, [...(values.get(metric) ?? []), value]);
      const figures = measured.map(([metric, value]) => `${metric} ${value.toFixed(2)}`);
      console.error(`  ${contender.name}, run ${run}: ${figures.join(', ')}`);
    }
  }
  return tallies.map(({ contender, values }) => ({
    name: contender.name,
    medians: Object.fromEntries([...values].map(([metric, all]) => [metric, median(all)])) as Record<
      Metric,
      number
    >,
  }));
}
