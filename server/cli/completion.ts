import type { Command } from 'commander';
import type { Home } from '../../src/core/home.ts';
import { configNames } from './selection.ts';

/** Each asks `pitcher complete` for the words that may follow those typed, and else offers files. */
export const COMPLETION_SCRIPTS = {
  bash: `_pitcher() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    [[ $word == "$2"* ]] && COMPREPLY+=("$(printf %q "$word")")
  done < <(pitcher complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _pitcher pitcher`,
  zsh: `_pitcher() {
  local -a offered=(\${(f)"$(pitcher complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a offered || _files
}
compdef _pitcher pitcher`,
  fish: `complete -c pitcher -a '(pitcher complete -- (commandline -opc)[2..] (commandline -ct | string collect -a) 2>/dev/null)'`,
} as const;

/** What could stand in place of the last word. */
export async function completions(
  program: Command,
  typed: readonly string[],
  homeOf: (configDir: string | undefined) => Home,
): Promise<string[]> {
  const [before, current = ''] = [typed.slice(0, -1), typed.at(-1)];
  const command = before.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  const help = program.createHelp();
  const options = [...new Set([command, program])].flatMap((each) => help.visibleOptions(each));
  if (current.startsWith('-')) return [...new Set(options.flatMap(({ long }) => long ?? []))];

  const flag = before.lastIndexOf('--config-dir');
  const configs = (): string[] => configNames(homeOf(flag < 0 ? undefined : before[flag + 1]));
  const previous = before.at(-1) ?? '';
  const option = options.find(({ long, short, required }) => required && [long, short].includes(previous));
  if (option) return option.argChoices ?? (option.flags.includes('CONFIG') ? configs() : []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((each) => each.name());

  const [argument] = command.registeredArguments;
  if (argument?.name() === 'EXAMPLE') return (await import('./config-files.ts')).exampleNames();
  return argument?.argChoices ?? (['CONFIG', 'FLOW'].includes(argument?.name() ?? '') ? configs() : []);
}
