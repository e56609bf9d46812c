import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { ConfigError, listFlowConfigs, loadFlowConfig } from '../../src/core/config/load.ts';
import { loadPumpConfig, type PumpConfig } from '../../src/core/config/pump-config.ts';
import { describeConfig } from '../../src/core/config/show.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { columns, type Invocation, print } from './invocation.ts';

interface Verdict {
  readonly config: string;
  readonly ok: boolean;
  readonly problems: readonly string[];
  readonly notices: readonly string[];
}

/** `pump`, `pump.conf`, or a path to one outside a component's folder. */
function pumpConfigNamed(name: string, { configDir, stateDir }: Home): PumpConfig | undefined {
  if (name === 'pump' || (name === 'pump.conf' && !existsSync(name)))
    return loadPumpConfig(configDir, stateDir);
  const isPump =
    basename(name) === 'pump.conf' &&
    existsSync(name) &&
    !listFlowConfigs(resolve(name, '../..')).includes(`${basename(dirname(resolve(name)))}/pump`);
  return isPump ? loadPumpConfig(dirname(name), stateDir) : undefined;
}

function judge(config: string, home: Home): Verdict {
  try {
    const { notices } = pumpConfigNamed(config, home) ?? loadFlowConfig(config, home);
    return { config, ok: true, problems: [], notices };
  } catch (error) {
    if (error instanceof ConfigError) return { config, ok: false, problems: error.problems, notices: [] };
    throw error;
  }
}

export function check(call: Invocation, names: readonly string[]): void {
  const { configDir } = call.home;
  const all = (): string[] => [
    ...(existsSync(join(configDir, 'pump.conf')) ? ['pump'] : []),
    ...listFlowConfigs(configDir),
  ];
  const verdicts = (names.length > 0 ? names : all()).map((name) => judge(name, call.home));
  if (verdicts.length === 0) throw refusal(`there are no configs in ${configDir}`);
  const lines = verdicts.flatMap(({ config, ok, problems, notices }) => [
    `${config}: ${ok ? 'ok' : 'cannot run'}`,
    ...problems.map((problem) => `  ${problem}`),
    ...notices.map((notice) => `  notice: ${notice}`),
  ]);
  print(call, verdicts, lines);
  if (verdicts.some(({ ok }) => !ok)) process.exitCode = 1;
}

function flatten(value: unknown, name: string): string[][] {
  const isNested =
    typeof value === 'object' &&
    value !== null &&
    Object.values(value).some((each) => !Array.isArray(value) || typeof each === 'object');
  if (!isNested) return [[name, typeof value === 'string' ? value : JSON.stringify(value ?? null)]];
  const prefix = name === '' || name === 'options' ? '' : `${name}.`;
  return Object.entries(value).flatMap(([key, each]) => flatten(each, prefix + key));
}

export function show(call: Invocation, name: string): void {
  const pump = pumpConfigNamed(name, call.home);
  const labels = (brokers: PumpConfig['brokers']): string[] => brokers.map(({ label }) => label);
  const description = pump
    ? {
        ...pump,
        brokers: labels(pump.brokers),
        upstream: labels(pump.upstream),
        downstream: labels(pump.downstream),
      }
    : describeConfig(loadFlowConfig(name, call.home));
  print(call, description, columns(flatten(description, '')));
}
