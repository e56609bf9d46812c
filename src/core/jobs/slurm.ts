import { batchScript } from './batch-script.ts';
import type { Commands } from './commands.ts';
import type { Scheduler, Sighting } from './scheduler.ts';
import { jobIdIn, type Wording } from './submit-answer.ts';

const SBATCH: Wording = {
  accepted: /^(\d+)(?:;\S+)?$/m,
  doubtful: /timed out|zero bytes|(?:send|receive|shutdown) failure|unexpected|authentication|protocol/i,
  later:
    /connect failure|MaxSubmit|temporarily|try again|standby mode|submissions disabled|configuration file/i,
  refused:
    /invalid|unrecognized option|requires an argument|is not available|denied|violates|not permitted|can not be satisfied|no partition specified|more processors requested|unable to open file/i,
};
// Another user could give a job one of our names.
const EVERY_OWN_JOB = ['--noheader', '--all', '--states=all', '--me'];
const ENDED = /^(?:BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT)$/;

function sightingsIn(output: string): Sighting[] {
  return [...output.matchAll(/^(\d+)\|(\w+)\|(\d+)\|(.*)$/gm)].map(
    ([, id = '', state = '', priority, name = '']) => ({
      id,
      name,
      // A hold is a priority of zero, whatever reason is shown.
      state: ENDED.test(state) ? 'ended' : state === 'PENDING' && priority === '0' ? 'held' : 'active',
    }),
  );
}

export function slurm(commands: Commands): Scheduler {
  // %F is the job's ID, and for an array the ID that its tasks share.
  const squeue = async (...filter: string[]): Promise<Sighting[]> =>
    sightingsIn(await commands.output('squeue', ...EVERY_OWN_JOB, '--format=%F|%T|%Q|%j', ...filter));
  return {
    async submit(job) {
      const ours = ['--parsable', '--no-requeue', `--job-name=${job.name}`, ...(job.hold ? ['--hold'] : [])];
      const script = await batchScript(job, 'slurm');
      return jobIdIn(await commands.run('sbatch', [...ours, ...job.options], script, !job.hold), SBATCH);
    },
    find: (name) => squeue(`--name=${name}`),
    list: async () => (await squeue()).filter(({ state }) => state !== 'ended'),
    release: commands.inBatches((ids) => commands.order('scontrol', 'release', ids.join(','))),
    cancel: (id) => commands.order('scancel', id),
  };
}
