import { Failure } from '../errors.ts';
import { batchScript } from './batch-script.ts';
import type { Commands } from './commands.ts';
import type { Scheduler, Sighting } from './scheduler.ts';
import { jobIdIn, type Wording } from './submit-answer.ts';

const BSUB: Wording = {
  accepted: /^Job <(\d+)> is submitted/m,
  doubtful: /timed? ?out|LSF library call|communication|not responding|please wait|XDR/i,
  later: /cannot connect|threshold|try (?:again|later)|cannot create job info|has been closed/i,
  refused: /Job not submitted|illegal option|usage:/i,
};
/** Some versions exit with 0 after these, and some with 255. */
const NO_JOBS = /^(?:No (?:unfinished |matching )?job found|Job <\w+> is not found)/m;
const STATES: Readonly<Record<string, Sighting['state']>> = { PSUSP: 'held', DONE: 'ended', EXIT: 'ended' };

export function lsf(commands: Commands): Scheduler {
  const bjobs = async (...filter: string[]): Promise<Sighting[]> => {
    const args = ['-noheader', '-o', 'jobid stat job_name', ...filter];
    const { ok, stdout, stderr, complaint } = await commands.run('bjobs', args);
    const jobs = [...stdout.matchAll(/^(\d+) +([A-Z]+) +(\S+)/gm)].map(
      ([, id = '', state = '', name = '']) => ({
        id,
        name,
        state: STATES[state] ?? 'active',
      }),
    );
    if (jobs.length > 0 ? ok : NO_JOBS.test(`${stdout}\n${stderr}`) || (ok && `${stdout}${stderr}` === ''))
      return jobs;
    throw new Failure('retry', complaint);
  };
  return {
    async submit(job) {
      const ours = ['-rn', '-J', job.name, ...(job.hold ? ['-H'] : [])];
      const script = await batchScript(job, 'lsf');
      return jobIdIn(await commands.run('bsub', [...ours, ...job.options], script, !job.hold), BSUB);
    },
    find: (name) => bjobs('-a', '-J', name),
    list: () => bjobs(),
    release: commands.inBatches((ids) => commands.order('bresume', ...ids)),
    cancel: (id) => commands.order('bkill', id),
  };
}
