import { writeFileSync } from 'node:fs';
import type { Option, OptionTable, Setting } from '../src/core/config/option-table.ts';
import { flowOptions } from '../src/core/config/options.ts';
import { pumpOptions } from '../src/core/config/pump-options.ts';

const TIME_UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

const code = (text: string): string => `\`${text}\``;

function table(heading: readonly string[], rows: ReadonlyArray<readonly string[]>): string {
  const lines = [heading, heading.map(() => '---'), ...rows];
  return lines
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');
}

function shown(value: unknown, type: string): string {
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  if (typeof value === 'string') return code(value);
  if (typeof value === 'number') {
    const unit = type.startsWith('duration') && value !== 0 && TIME_UNITS.find(([, ms]) => value % ms === 0);
    return unit ? `${value / unit[1]}${unit[0]}` : value.toString(type === 'octal' ? 8 : 10);
  }
  return (value instanceof Set ? [...value].join(', ') : Object.values(value ?? {}).join(':')) || 'none';
}

function defaults(option: Setting<unknown>): string {
  if (option === pumpOptions.name) return "the host's name";
  const others = Object.entries({ ...option.byComponent, 'to a link': option.toLink })
    .filter(([, value]) => value !== undefined)
    .map(([when, value]) => `${when}: ${shown(value, option.type.name)}`);
  return [shown(option.default, option.type.name), ...others].join('; ');
}

function working(options: OptionTable): string {
  const rows = Object.entries(options).flatMap(([name, option]) => {
    const rest = [option.help, option.synonyms.map(code).join(', ')];
    if (option.status === 'works') return [[code(name), option.type.name, defaults(option), ...rest]];
    return option.status === 'directive' ? [[code(name), option.syntax, '', ...rest]] : [];
  });
  return table(['Option', 'Value', 'Default', 'Meaning', 'Other names'], rows);
}

function unused(options: OptionTable, status: Option['status']): string {
  const entries = Object.entries(options).filter(([, option]) => option.status === status);
  const rows = [...Map.groupBy(entries, ([, option]) => option.help)].map(([reason, group]) => {
    const names = group.map(
      ([name, { synonyms }]) =>
        code(name) + (synonyms.length > 0 ? ` (${synonyms.map(code).join(', ')})` : ''),
    );
    return [names.join(', '), reason];
  });
  return table(['Options (other names)', 'Reason'], rows);
}

export function optionsPage(): string {
  return `# Options

\`npm run docs\` generates this page from \`src/core/config/options.ts\` and \`pump-options.ts\`. [Configs](configs.md) describes the language and its value types.

## Flow options

A default marked "to a link" applies when \`post_broker\` is a link and \`broker\` is not.

${working(flowOptions)}

## Accepted with a notice

These have no effect. A value that asks for nothing, such as \`off\`, gets no notice.

${unused(flowOptions, 'notice')}

## Refused

These stop the flow, since it would not do what its config says. A value that asks for nothing, such as \`dry_run off\` or \`tlsRigour normal\`, is accepted.

${unused(flowOptions, 'refused')}

## pump.conf

Relative paths start at the config folder.

${working(pumpOptions)}

These are refused:

${unused(pumpOptions, 'refused')}
`;
}

if (import.meta.main) writeFileSync(new URL('../docs/options.md', import.meta.url), optionsPage());
