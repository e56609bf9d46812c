import type { Home } from '../../src/core/home.ts';

/** What every command knows from the global flags and the environment. */
export interface Invocation {
  readonly home: Home;
  readonly json: boolean;
  readonly logJson: boolean;
  readonly debug: boolean;
  /** Where a node serves `/healthz` and `/metrics`, as HOST:PORT. */
  readonly metrics?: string | undefined;
  /** Nobody reads its standard error, so it logs to its file alone. */
  readonly detached?: boolean;
}

/** The global flags that a background node takes over from the command that starts it. */
export function inheritedFlags({ logJson, debug, metrics }: Invocation): string[] {
  return [logJson && '--log-json', debug && '--debug', metrics && `--metrics=${metrics}`].flatMap(
    (flag) => flag || [],
  );
}

export function printJson(value: unknown): void {
  process.stdout.write(`${JSON.stringify(value, undefined, 2)}\n`);
}

/** Prints `value` for `--json`, and `lines` otherwise. */
export function print({ json }: Invocation, value: unknown, lines: readonly string[]): void {
  if (json) printJson(value);
  else process.stdout.write(lines.map((line) => `${line}\n`).join(''));
}

/** Lines with their columns aligned. */
export function columns(rows: readonly (readonly string[])[]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
