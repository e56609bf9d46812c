import type { Command } from 'commander';
import type { PublishFlags } from './bundle-commands.ts';
import type { Invocation } from './invocation.ts';

export function defineBundles(config: Command, call: () => Invocation): void {
  const commands = (): Promise<typeof import('./bundle-commands.ts')> => import('./bundle-commands.ts');
  const key = [
    '--key <FILE>',
    'the signing key; bundle-signing.key in the config folder by default',
  ] as const;
  config
    .command('keygen')
    .description('make a signing key, and print the line that makes a node trust it')
    .option(...key)
    .action(async (flags: { key?: string }) => (await commands()).keygen(call(), flags.key));
  config
    .command('publish')
    .description('sign the configs in DIR, and send them to every node that trusts the key')
    .argument('[DIR]', 'laid out like a config folder', '.')
    .option('--to <PUMP,...>', 'only to the nodes of these pumps')
    .option('--via <LINK>', "a source's link; by default the one that configs here post to")
    .option('--wait', 'wait for the nodes, and succeed only if none refuses or is overdue')
    .option(...key)
    .action(async (dir: string, flags: PublishFlags) => (await commands()).publish(call(), dir, flags));
  config
    .command('status')
    .description('show which version each node runs')
    .action(async () => (await commands()).status(call()));
}
