import { Argument, type Command, InvalidArgumentError, Option } from 'commander';
import { findHome } from '../../src/core/home.ts';
import { type Invocation, print } from './invocation.ts';
import type { ImportFlags } from './import.ts';
import type { LogFlags } from './log.ts';
import type { CleanupFlags } from './set-up.ts';

type Shell = keyof typeof import('./completion.ts').COMPLETION_SCRIPTS;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It takes a whole number.');
  return Number(text);
}

/** The commands that sr3's operators know. Each imports its own code. */
export function defineServices(program: Command, call: () => Invocation): void {
  const over = (name: string, description: string, syntax = '[CONFIG...]'): Command =>
    program.command(name).description(description).argument(syntax);
  const switches = (): Promise<typeof import('./start-stop.ts')> => import('./start-stop.ts');
  const files = (): Promise<typeof import('./config-files.ts')> => import('./config-files.ts');

  program.commandsGroup('The background node:');
  for (const [name, description] of [
    ['start', 'start configs in the background; all if none is named'],
    ['stop', 'stop them; their queues keep filling'],
    ['restart', 'stop them, then start them'],
  ] as const) {
    over(name, description).action(async (names: string[]) => (await switches())[name](call(), names));
  }
  program
    .command('sanity')
    .description('start again what was started, as after a reboot')
    .action(async () => (await switches()).sanity(call()));
  over('run', 'run configs in the foreground, on one node').action(async (names: string[]) =>
    (await import('./run.ts')).run(call(), names),
  );
  over('log', 'print the latest log lines, and follow')
    .option('-n, --lines <COUNT>', 'how many earlier lines', wholeNumber, 20)
    .option('--no-follow', 'end after those lines')
    .action(async (names: string[], flags: LogFlags) => (await import('./log.ts')).log(call(), names, flags));

  program.commandsGroup('Configs:');
  over('list', 'list configs, "examples" or "callbacks"').action(async (names: string[]) =>
    (await files()).list(call(), names),
  );
  over('add', 'copy in an example or a file, or make an empty config', '<EXAMPLE...>').action(
    async (names: string[]) => (await files()).add(call(), names),
  );
  over('edit', 'edit a config, or credentials, default, admin or pump', '<CONFIG>').action(
    async (name: string) => (await files()).edit(call(), name),
  );
  for (const [name, description] of [
    ['enable', 'let configs be started again'],
    ['disable', 'stop configs, and keep them from starting'],
  ] as const) {
    over(name, description, '<CONFIG...>').action(async (names: string[]) =>
      (await files())[name](call(), names),
    );
  }
  over('declare', 'make exchanges, queues and bindings, without starting')
    .option('--users', "first make the broker's users that admin.conf declares")
    .action(async (names: string[], { users = false }: { users?: boolean }) =>
      (await import('./set-up.ts')).declare(call(), names, users),
    );
  for (const [name, description] of [
    ['cleanup', "delete a stopped flow's queue, with its backlog, and its state"],
    ['remove', 'clean up, then delete the config'],
  ] as const) {
    over(name, description, '<CONFIG...>')
      .option('--count <COUNT>', 'how many configs you mean, if more than one', wholeNumber)
      .addOption(new Option('--dangerWillRobinson <COUNT>').argParser(wholeNumber).hideHelp())
      .option('--offline', 'leave the queue on the broker')
      .action(async (names: string[], flags: CleanupFlags & { dangerWillRobinson?: number }) => {
        const count = flags.count ?? flags.dangerWillRobinson;
        await (await import('./set-up.ts')).cleanup(call(), name, names, { ...flags, count });
      });
  }
  program
    .command('import')
    .description("copy sr3's configs, and take over its queues and retries")
    .argument('[DIR]', "sr3's config folder, if it is not the usual one")
    .option('--state <DIR>', "sr3's state folder, if it is not the usual one")
    .action(async (dir: string | undefined, flags: ImportFlags) =>
      (await import('./import.ts')).importSr3(call(), dir, flags),
    );
  program
    .command('completion')
    .description('print the script that completes commands in a shell')
    .addArgument(new Argument('<SHELL>').choices(['bash', 'zsh', 'fish']))
    .action(async (shell: Shell) => {
      const script = (await import('./completion.ts')).COMPLETION_SCRIPTS[shell];
      print(call(), { script }, [script]);
    });

  program
    .command('complete', { hidden: true })
    .argument('[WORD...]')
    .action(async (typed: string[]) => {
      const words = await (await import('./completion.ts')).completions(program, typed, findHome);
      print(call(), words, words);
    });
  program
    .command('supervisor', { hidden: true })
    .action(async () => (await import('./supervised.ts')).supervisor(call()));
  program
    .command('background-node', { hidden: true })
    .addOption(new Option('--with-pump').default(false))
    .action(async ({ withPump }: { withPump: boolean }) =>
      (await import('./supervised.ts')).backgroundNode(call(), withPump),
    );
}
