import type { Result } from './trials.ts';

export interface Row {
  readonly label: string;
  readonly ours: number;
  readonly other?: { readonly name: string; readonly value: number } | undefined;
  /** Above 1 when ours is better. */
  readonly ratio?: number | undefined;
  readonly target?: string | undefined;
  readonly met?: boolean | undefined;
}

/** Sets the first result against the best of the rest. */
export function compare<Metric extends string>(
  label: string,
  [first, ...rest]: readonly Result<Metric>[],
  metric: Metric,
  better: 'higher' | 'lower',
  leastRatio?: number,
): Row {
  const ours = first?.medians[metric] ?? Number.NaN;
  const target = leastRatio === undefined ? undefined : `≥ ${leastRatio}×`;
  const others = rest.map(({ name, medians }) => ({ name, value: medians[metric] }));
  const other = others.toSorted((a, b) => a.value - b.value).at(better === 'higher' ? -1 : 0);
  if (!other) return { label, ours, target };
  const ratio = better === 'higher' ? ours / other.value : other.value / ours;
  return {
    label,
    ours,
    other,
    ratio,
    target,
    met: leastRatio === undefined ? undefined : ratio >= leastRatio,
  };
}

export function atMost(label: string, ours: number, limit: number): Row {
  return { label, ours, target: `≤ ${limit}`, met: ours <= limit };
}

function figure(value: number): string {
  return value.toLocaleString(
    'en',
    value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

export function markdown(rows: readonly Row[]): string {
  const cells = rows.map(({ label, ours, other, ratio, target, met }) => [
    label,
    figure(ours),
    other ? `${figure(other.value)} (${other.name})` : '',
    ratio === undefined ? '' : `${figure(ratio)}×`,
    target ?? '',
    met === undefined ? '' : met ? 'met' : '**missed**',
  ]);
  const head = ['Workload', 'Pitcher', 'Against', 'Ratio', 'Target', 'Result'];
  return [head, head.map(() => '---'), ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}
