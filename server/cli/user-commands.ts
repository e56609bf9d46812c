import { type Command, Option } from 'commander';
import type { Role } from '../pump/users.ts';
import type { Invocation } from './invocation.ts';
import type { TermFlags } from './users.ts';

function withTerms(command: Command): Command {
  return command
    .option('--file-size-max <SIZE>', 'refuse their larger files')
    .option('--byte-rate-max <SIZE>', 'take at most this much from them each second')
    .option('--quota <SIZE>', 'hold their files back while this much waits to be taken')
    .addHelpText(
      'after',
      '\nA SIZE is such as 500k or 10GiB. "none" is no limit, and "default" is what pump.conf says.',
    )
    .option('--allow <URL...>', 'let the pump pull their files from below these URLs')
    .option(
      '--reaches <PUMP,…>',
      'the pumps that a feeder leads to, or * for any; unset, the pump of its name',
    );
}

export function defineUser(user: Command, call: () => Invocation): void {
  const commands = (): Promise<typeof import('./users.ts')> => import('./users.ts');
  const role = new Option('--role <ROLE>', 'a source sends and receives; a feeder is another pump');
  withTerms(user.command('add'))
    .description('add a user, and print their link')
    .argument('<NAME>')
    .addOption(role.choices(['source', 'subscriber', 'feeder']).makeOptionMandatory())
    .action(async (name: string, flags: TermFlags & { role: Role }) =>
      (await commands()).add(call(), name, flags.role, flags),
    );
  withTerms(user.command('set'))
    .description("change a user's terms, and keep their link")
    .argument('<NAME>')
    .action(async (name: string, flags: TermFlags) => (await commands()).set(call(), name, flags));
  user
    .command('list')
    .description('list the users')
    .action(async () => (await commands()).list(call()));
  user
    .command('rotate')
    .description('print a new link, and end the old one')
    .argument('<NAME>')
    .action(async (name: string) => (await commands()).rotate(call(), name));
  user
    .command('allow')
    .description("set the URLs from below which the pump may pull a user's files")
    .argument('<NAME>')
    .argument('[URL...]')
    .action(async (name: string, allow: string[]) => (await commands()).set(call(), name, { allow }));
  user
    .command('forget')
    .description("stop waiting for a user's flows that are away, and delete their queues")
    .argument('<NAME>')
    .action(async (name: string) => (await commands()).forget(call(), name));
  user
    .command('remove')
    .description('remove a user')
    .argument('<NAME>')
    .action(async (name: string) => (await commands()).remove(call(), name));
}
