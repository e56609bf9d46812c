import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Invocation } from './invocation.ts';

const ID = 'a client ID, an engine ID or a job ID';

function jobKey(text: string): string {
  if (text.length === 0 || text.length > 200) throw new InvalidArgumentError('It takes 1 to 200 characters.');
  return text;
}

export function defineJobs(jobs: Command, call: () => Invocation): void {
  const commands = (): Promise<typeof import('./job-commands.ts')> => import('./job-commands.ts');
  const states = ['pending', 'held', 'released', 'unknown', 'failed'];
  jobs
    .command('list')
    .description('list jobs, oldest first')
    .argument('[CONFIG]', "only this flow's")
    .addOption(new Option('--state <STATE>', 'only those in this state').choices(states))
    .option('--id <ID>', `only the one with ${ID}, and the end of its output`)
    .action(async (name: string | undefined, flags: { state?: string; id?: string }) =>
      (await commands()).list(call(), name, flags),
    );
  jobs
    .command('submit')
    .description("submit the config's job for a file, and print the job ID")
    .argument('<CONFIG>')
    .argument('<FILE>')
    .requiredOption('--id <KEY>', 'the same KEY again prints the same job ID, and runs nothing', jobKey)
    .action(async (name: string, file: string, { id }: { id: string }) =>
      (await commands()).submit(call(), name, id, file),
    );
  jobs
    .command('resolve')
    .description('settle a job whose state is unknown; with no flag, ask the scheduler again')
    .argument('<ID>', ID)
    .addOption(new Option('--ran [JOB-ID]', 'it was submitted').conflicts(['notRun', 'drop']))
    .addOption(new Option('--not-run', 'it was not: submit it now').conflicts('drop'))
    .option('--drop', 'mark it failed, and submit nothing; also for a pending job')
    .action(async (id: string, { ran, notRun, drop }: { ran?: string | true; notRun?: true; drop?: true }) =>
      (await commands()).resolve(call(), id, ran ? { ran } : notRun ? 'not run' : drop && 'drop'),
    );
  jobs
    .command('rerun')
    .description('run an ended or failed job once more, and print the new job ID')
    .argument('<ID>', ID)
    .action(async (id: string) => (await commands()).rerun(call(), id));
}
