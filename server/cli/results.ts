import { hideSecrets } from '../../src/core/config/secrets.ts';
import { describe } from '../../src/core/errors.ts';
import { printable } from '../../src/core/printable.ts';
import { type Invocation, print } from './invocation.ts';

/** What a command did with one config. */
export interface Result {
  readonly config: string;
  readonly ok: boolean;
  readonly result: string;
}

/** Deals with each config in turn. One that fails stops no other. */
export async function eachConfig(
  names: readonly string[],
  work: (name: string) => Promise<string> | string,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const config of names) {
    try {
      results.push({ config, ok: true, result: await work(config) });
    } catch (error) {
      results.push({ config, ok: false, result: describe(error) });
    }
  }
  return results;
}

/** The command fails if any result did. */
export function printResults(call: Invocation, given: readonly Result[], ifNone: string): void {
  const results = given.map((each) => ({ ...each, result: hideSecrets(each.result) }));
  const lines = results.flatMap(({ config, result }) =>
    `${config}: ${result}`.split('\n').map((line, index) => (index > 0 ? '  ' : '') + printable(line)),
  );
  print(call, results, lines.length > 0 ? lines : [ifNone]);
  if (results.some(({ ok }) => !ok)) process.exitCode = 1;
}
