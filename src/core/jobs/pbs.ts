import { userInfo } from 'node:os';
import { Failure } from '../errors.ts';
import { batchScript } from './batch-script.ts';
import type { Commands } from './commands.ts';
import { BASH } from './launcher.ts';
import type { Scheduler, Sighting } from './scheduler.ts';
import { jobIdIn, type Wording } from './submit-answer.ts';

const QSUB: Wording = {
  accepted: /^(\d+(?:\[\])?(?:\.[\w.-]+)?)(?:@\S+)?$/m,
  doubtful: /timed? ?out|end of file|protocol/i,
  later: /cannot connect to server|would exceed|maximum number of jobs|queue is not enabled/i,
  refused:
    /illegal|invalid|unknown (?:queue|resource)|usage:|violates|unauthorized|denied|bad UID|directive error/i,
};
const GONE = /Unknown Job Id|Job has finished/;
const STATES: Readonly<Record<string, Sighting['state']>> = { H: 'held', F: 'ended', X: 'ended' };
const IDS_AT_ONCE = 500;

function sightingsIn(output: string): Sighting[] {
  return output
    .split(/^Job Id: /m)
    .slice(1)
    .map((block) => ({
      id: /^[^\s@]+/.exec(block)?.[0] ?? '',
      name: /^ +Job_Name = (\S+)/m.exec(block)?.[1] ?? '',
      state: STATES[/^ +job_state = (\w)/m.exec(block)?.[1] ?? ''] ?? 'active',
    }));
}

/** OpenPBS and PBS Professional. */
export function pbs(commands: Commands): Scheduler {
  const qstat = async (selected: string, ...flags: string[]): Promise<Sighting[]> => {
    const ids = selected.match(/\S+/g) ?? [];
    const jobs: Sighting[] = [];
    while (ids.length > 0) {
      const args = [...flags, '-f', ...ids.splice(0, IDS_AT_ONCE)];
      const { ok, stdout, stderr, complaint } = await commands.run('qstat', args);
      // A job may end between the two commands.
      const onlyGone = stderr
        .trim()
        .split('\n')
        .every((line) => GONE.test(line));
      if (!ok && !onlyGone) throw new Failure('retry', complaint);
      jobs.push(...sightingsIn(stdout));
    }
    return jobs;
  };
  return {
    async submit(job) {
      // Without -f, a background process would carry on with a submission that we had killed.
      const ours = ['-f', '-r', 'n', '-S', BASH, '-N', job.name, ...(job.hold ? ['-h'] : [])];
      const script = await batchScript(job, 'pbs', 'cd "$PBS_O_WORKDIR"');
      return jobIdIn(await commands.run('qsub', [...ours, ...job.options], script, !job.hold), QSUB);
    },
    async find(name) {
      const { ok, stdout, stderr } = await commands.run('qselect', ['-x', '-N', name]);
      // On a server that keeps no history, -x selects nothing, complains, and exits with 0.
      if (ok && stderr === '') return qstat(stdout, '-x');
      return qstat(await commands.output('qselect', '-N', name));
    },
    list: async () => qstat(await commands.output('qselect', '-u', userInfo().username)),
    release: commands.inBatches((ids) => commands.order('qrls', ...ids)),
    cancel: (id) => commands.order('qdel', id),
  };
}
