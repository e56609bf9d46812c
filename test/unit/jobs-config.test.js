import assert from 'node:assert/strict';
import { homedir } from 'node:os';
import { test } from 'node:test';
import { jobsOf } from '../../src/core/config/flow-config.ts';
import { BROKER, loadLines } from './config-tree.js';

const load = (...lines) => loadLines('subscribe', [BROKER, ...lines]);

test('job lines apply to the accept lines after them', () => {
  const { rules, unmatched } = load(
    'accept .*txt',
    'job slurm /opt/run.sh --fast',
    'jobOptions -p short',
    'accept .*nc',
    'jobHold off',
    'jobOptions None',
    'accept .*grib',
    'job None',
  );
  const command = ['/opt/run.sh', '--fast'];
  assert.deepEqual(
    [...rules, unmatched].map(({ job }) => job),
    [
      undefined,
      { scheduler: 'slurm', command, options: ['-p', 'short'], hold: true },
      { scheduler: 'slurm', command, options: [], hold: false },
      undefined,
    ],
  );
});

for (const [line, command] of [
  [`job local "/my tools/run" --name='a b' "" # why`, ['/my tools/run', '--name=a b', '']],
  ['Job LOCAL “/my tools/run”\r', ['/my tools/run']],
  ['job local C:\\tools\\run.exe', ['C:\\tools\\run.exe']],
  ['job local ~/run', [`${homedir()}/run`]],
  [`job local sh -c 'echo "$1" # $PITCHER_SIZE' sh`, ['sh', '-c', 'echo "$1" # $PITCHER_SIZE', 'sh']],
]) {
  test(`reads ${line.trim()}`, () => assert.deepEqual(jobsOf(load(line))[0].command, command));
}

for (const [lines, message] of [
  [['job slrum run'], /x\.conf:2.*slurm/],
  [['job slurm'], /needs a command/],
  [['job slurm -p short run'], /flags go in jobOptions/],
  [['job slurm "run'], /quote that is not closed/],
  // The command is part of the client ID, which has to be the same after a restart.
  [['job slurm run ${RAND8}'], /uses \$\{RAND8\}/],
  [['jobOptions short'], /takes the scheduler's flags/],
  [['jobOptions --job-name=mine', 'job slurm run'], /x\.conf:2.*cannot have --job-name=mine/],
  [['queueName q_anonymous.shared', 'job local run'], /x\.conf:3.*no other host reads/],
  [['job slurm run', 'jobOptions --requeue'], /x\.conf:3.*cannot have --requeue/],
  [['job lsf run', 'jobOptions -K'], /cannot have -K/],
  [['job lsf run', 'jobOptions -Q 1'], /cannot have -Q/],
  [['job pbs run', 'jobOptions -r y'], /cannot have -r/],
  [['job local run', 'download off'], /needs a flow that downloads/],
  [['job local run', 'vip 192.0.2.1'], /each host would run/],
]) {
  test(`refuses ${lines.join(', ')}`, () => assert.throws(() => load(...lines), { message }));
}

test('a job that no file can reach gets a notice', () => {
  assert.deepEqual(load('job local run').notices, []);
  assert.match(load('acceptUnmatched off', 'accept .*', 'job local run').notices.join(), /has no effect/);
  assert.deepEqual(load('queueName q_anonymous.${HOSTNAME}', 'job local run').notices, []);
});
