import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { splitJobWords, UNFIT_FLAGS } from '../config/job-line.ts';
import { BASH } from './launcher.ts';
import { NotSubmitted, type Submission } from './scheduler.ts';

const HEAD_BYTES = 16_384;
const PREFIX = { slurm: '#SBATCH', lsf: '#BSUB', pbs: '#PBS' } as const;

/**
 * Sets `v` to the text. Schedulers scan scripts for directives and patterns before a shell sees them,
 * so quoting is not enough: all but the plainest characters are written as octal escapes.
 */
function assignment(value: string): string {
  if (/^[\w./-]*$/.test(value)) return `v=${value}`;
  const escaped = Buffer.from(value)
    .toString('latin1')
    .replaceAll(/[^\w./]/g, (char) => `\\${char.charCodeAt(0).toString(8).padStart(3, '0')}`);
  // The dot keeps the shell from dropping newlines at the end.
  return `v=$(printf '${escaped}.'); v=\${v%.}`;
}

/** The start of the program's file. The command may well exist only on the cluster's nodes. */
async function headOf(program: string): Promise<string> {
  return program.includes('/') ? text(createReadStream(program, { end: HEAD_BYTES })).catch(() => '') : '';
}

/** Schedulers take scripts that are not executable, so people seldom make them so. */
async function interpreterOf(program: string, head: string): Promise<string[]> {
  const [, interpreter, argument] = /^#![ \t]*(\S+)[ \t]*(.*)/.exec(head) ?? [];
  if (interpreter === undefined || ((await stat(program).catch(() => undefined))?.mode ?? 0) & 0o100)
    return [];
  return argument?.trim() ? [interpreter, argument.trim()] : [interpreter];
}

/** The scheduler reads only our script, so the resources that the user's own asks for are copied to it. */
function directivesOf(program: string, head: string, scheduler: keyof typeof PREFIX): string[] {
  const comments = /^(?:[ \t]*(?:#.*)?\r?\n)*/.exec(head)?.[0] ?? '';
  const lines = comments.split(/\r?\n/).filter((line) => line.startsWith(PREFIX[scheduler]));
  const unfit = lines
    .flatMap((line) => splitJobWords(line.slice(1).replaceAll(/["'“‘]/g, '')))
    .find((word) => UNFIT_FLAGS[scheduler]?.test(word));
  if (unfit !== undefined)
    throw new NotSubmitted('refuse', `${program} cannot have ${unfit} in a ${PREFIX[scheduler]} line`);
  // LSF declares an array in the job's name, which is ours to give.
  if (lines.some((line) => /^#BSUB.*\s-J\s*\S*\[/.test(line)))
    throw new NotSubmitted('refuse', `${program} cannot declare a job array in a #BSUB line`);
  return lines;
}

/** A shell script that runs the job's command. `setup` are lines to run first. */
export async function batchScript(
  { command, environment }: Submission,
  scheduler: keyof typeof PREFIX,
  ...setup: string[]
): Promise<string> {
  const [program = ''] = command;
  const head = await headOf(program);
  const words = [...(await interpreterOf(program, head)), ...command];
  return [
    `#!${BASH}`,
    ...directivesOf(program, head, scheduler),
    'set --',
    ...setup,
    ...Object.entries(environment).map(([name, value]) => `${assignment(value)}; export ${name}="$v"`),
    ...words.map((word) => `${assignment(word)}; set -- "$@" "$v"`),
    'exec "$@"',
    '',
  ].join('\n');
}
