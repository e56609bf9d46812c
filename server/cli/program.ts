import { findPackageJSON } from 'node:module';
import { readFileSync } from 'node:fs';
import { Command, InvalidArgumentError } from 'commander';
import { hideSecrets } from '../../src/core/config/secrets.ts';
import { describe } from '../../src/core/errors.ts';
import { findHome } from '../../src/core/home.ts';
import { type Invocation, printJson } from './invocation.ts';
import { defineBundles } from './bundles.ts';
import { defineJobs } from './jobs.ts';
import type { PostFlags, ScopeFlags } from './post.ts';
import { defineServices } from './service-commands.ts';
import type { TraceFlags } from './trace.ts';
import { defineUser } from './user-commands.ts';

interface GlobalFlags {
  readonly server?: boolean;
  readonly configDir?: string;
  readonly json?: boolean;
  readonly logJson?: boolean;
  readonly debug?: boolean;
  readonly metrics?: string;
}

const EXAMPLES = `
To try it on this computer:
  pitcher quickstart

A CONFIG is component/name, such as subscribe/radar, or a path.
PITCHER_HOME=DIR puts configs in DIR/config and state in DIR/state.`;

function version(): string {
  const file = findPackageJSON(import.meta.url) ?? '';
  return (JSON.parse(readFileSync(file, 'utf8')) as { version: string }).version;
}

function postKey(text: string): string {
  if (text.length === 0 || text.length > 200) throw new InvalidArgumentError('It takes 1 to 200 characters.');
  return text;
}

/** A flag that is given twice adds to its list, since dropping half of a scope would go unseen. */
function scoped(command: Command): Command {
  const joined = (text: string, before: string | undefined): string => (before ? `${before},${text}` : text);
  return command
    .option('--to <PUMP,…>', 'only subscribers of these pumps get the files', joined)
    .option('--readers <USER@PUMP,…>', 'make the files private to these users', joined);
}

// Each command imports its own code, so that none pays for another's libraries.
function define(program: Command, call: () => Invocation): void {
  program
    .command('quickstart')
    .description('run a pump, a watched DIR/outbox and a subscribed DIR/inbox')
    .argument('[DIR]', 'where to make the two folders', '.')
    .action(async (dir: string) => (await import('./quickstart.ts')).quickstart(call(), dir));
  program
    .command('foreground')
    .description('run one flow')
    .argument('<CONFIG>')
    .action(async (name: string) => (await import('./flows.ts')).foreground(call(), name));
  for (const [component, description] of [
    ['watch', 'send what is and what arrives in DIR to a pump'],
    ['subscribe', "receive a pump's files into DIR"],
  ] as const) {
    const command = program.command(component);
    (component === 'watch' ? scoped(command) : command)
      .description(description)
      .argument('<DIR>')
      .requiredOption('--via <LINK>', 'a link from "pitcher user add"')
      .action(async (dir: string, { via, ...scope }: ScopeFlags & { via: string }) =>
        (await import('./flows.ts')).viaLink(call(), component, dir, via, scope),
      );
  }
  scoped(program.command('post'))
    .description('announce files and folders once')
    .argument('[PATH...]')
    .requiredOption('-c, --config <CONFIG>', 'a post config')
    .option('-p, --path <PATH...>', 'more paths, as sr3_post takes them')
    .option('--id <KEY>', 'posting the same KEY and path again has no second effect', postKey)
    .option('--wait', 'wait until no file is in flight, and succeed only if all are delivered')
    .action(
      async (paths: string[], { path = [], ...flags }: PostFlags & { config: string; path?: string[] }) =>
        (await import('./post.ts')).postPaths(call(), flags.config, [...paths, ...path], flags),
    );
  program
    .command('status')
    .description('show the state of every flow')
    .option('--watch', 'keep it up to date')
    .action(async ({ watch }: { watch?: boolean }) => (await import('./status.ts')).status(call(), watch));
  program
    .command('ui')
    .description("show the desktop app's window in a browser on this computer")
    .option('--port <PORT>', 'listen on this loopback port, not on any free one', Number, 0)
    .action(async ({ port }: { port: number }) => (await import('./ui.ts')).ui(call(), port));
  defineTracing(program, call);
  program
    .command('retry')
    .description('list the files given up on; with flow names or --all, try them again')
    .argument('[FLOW...]')
    .option('--all', 'try again in every flow')
    .action(async (flows: string[], { all = false }: { all?: boolean }) =>
      (await import('./retry.ts')).retry(call(), flows, all),
    );
  program
    .command('check')
    .description('check configs, with no network; all of them if none is named')
    .argument('[CONFIG...]')
    .action(async (names: string[]) => (await import('./configs.ts')).check(call(), names));
  program
    .command('show')
    .description('print a config with every default applied')
    .argument('<CONFIG>')
    .action(async (name: string) => (await import('./configs.ts')).show(call(), name));
  defineBundles(program.command('config').description('change the configs of many nodes at once'), call);
  defineJobs(program.command('jobs').description('list, submit and mend batch jobs'), call);
  defineUser(program.command('user').description("manage the pump's users"), call);
}

function defineTracing(program: Command, call: () => Invocation): void {
  const selecting = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('[PATH-OR-ID]', 'a file or folder, by its local path or its path at pumps; or an id')
      .option('--failed', 'files that some place gave up on')
      .option('--overdue', 'files that have made no progress for too long')
      .option('--since <TIME>', 'only files posted since then: 2h, or 2027-01-05T12:00Z');
  selecting('trace', 'show where files sent from here went; the latest 20 if nothing is named')
    .option('--follow', 'keep showing journeys as they change')
    .option('--flows', 'list when the flows that carry these files started, stopped or dropped')
    .action(async (subject: string | undefined, flags: TraceFlags) =>
      (await import('./trace.ts')).trace(call(), subject, flags),
    );
  selecting('repost', 'post again what did not arrive everywhere').action(
    async (subject: string | undefined, flags: TraceFlags) =>
      (await import('./repost.ts')).repost(call(), subject, flags),
  );
}

export async function main(argv: readonly string[]): Promise<void> {
  const program = new Command('pitcher')
    .description('Real-time file distribution for science and weather')
    .version(version())
    .option('--server', 'run every flow, and a pump if there is a pump.conf or no config at all')
    .option('--config-dir <DIR>', "read another config tree, such as sr3's")
    .option('--json', 'print JSON alone on standard output')
    .option('--log-json', 'log in JSON')
    .option('--metrics <HOST:PORT>', 'while running, serve /healthz and /metrics there')
    .option('--debug', 'log in detail')
    .configureOutput({ outputError: (text, write) => write(hideSecrets(text)) })
    .addHelpText('after', EXAMPLES);
  const call = (): Invocation => {
    const { configDir, json = false, logJson = false, debug = false, metrics } = program.opts<GlobalFlags>();
    return { home: findHome(configDir), json, logJson, debug, metrics };
  };
  define(program, call);
  defineServices(program, call);
  program.allowExcessArguments().action(async ({ server }: GlobalFlags) => {
    if (program.args.length > 0)
      program.error(`error: unknown command '${program.args[0]}'; see pitcher --help`);
    if (!server) program.help({ error: true });
    await (await import('./server.ts')).server(call());
  });

  // A closed pipe, as after `| head`, is no reason to stop moving files.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  try {
    await program.parseAsync(argv);
  } catch (error) {
    const { json, debug } = call();
    const message = hideSecrets(debug && error instanceof Error ? (error.stack ?? '') : describe(error));
    if (json) printJson({ error: message });
    process.stderr.write(`pitcher: ${message}\n`);
    process.exitCode = 1;
  }
  // Whatever a library still has open must not keep a finished command alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
