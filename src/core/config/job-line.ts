import { hostname } from 'node:os';
import { BadValue, type Findings } from './config-error.ts';
import { expandHome } from './lines.ts';
import { choice, parseFlag, required } from './value-types.ts';

export const SCHEDULERS = ['slurm', 'lsf', 'pbs', 'local'] as const;
export type SchedulerName = (typeof SCHEDULERS)[number];

/** What to submit for a file. */
export interface JobSpec {
  readonly scheduler: SchedulerName;
  /** The program and its arguments, without the file. */
  readonly command: readonly string[];
  /** Flags for the scheduler's submit command. */
  readonly options: readonly string[];
  readonly hold: boolean;
}

/** What decides whether a flow can keep the promise. */
interface JobFlow {
  readonly download: boolean;
  readonly vip: readonly string[];
  /** The templates of its queues' names. */
  readonly queues: readonly string[];
}

const RANDOM = /\$\{RAND(?:8|ID)\}/;
const WORD = /(?:"[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’|\S)+/g;
const QUOTED = /"([^"]*)"|'([^']*)'|“([^”]*)”|‘([^’]*)’|["'“‘]/g;

/** Whether no other host reads a queue of that template. */
export function isOwnQueue(template: string): boolean {
  return RANDOM.test(template) || template.includes(hostname());
}

/** Flags that we set ourselves. */
const OURS: Readonly<Record<SchedulerName, RegExp | undefined>> = {
  slurm: /^(?:-J|-H$|--(?:job-name|requeue|hold)\b)/,
  lsf: /^-(?:J|H|r|Q)$/,
  pbs: /^-(?:N|r|h$)/,
  local: undefined,
};

/** Flags with which a submission would wait, print no job ID, or go where look-ups do not. */
export const UNFIT_FLAGS: Readonly<Record<SchedulerName, RegExp | undefined>> = {
  slurm: /^(?:-M|-[WQ]$|--(?:clusters?|wait|wrap|quiet|test-only)(?:=|$))/,
  lsf: /^-(?:K|I[A-Za-z]*|pack)$/,
  pbs: /^(?:-[Iz]$|(?:-W)?block=)/,
  local: undefined,
};

/** As in a shell, quotes may enclose part of a word. A backslash is plain text, for Windows paths. */
export function splitJobWords(text: string): string[] {
  const words = text.match(WORD) ?? [];
  const comment = words.findIndex((word) => word.startsWith('#'));
  return words.slice(0, comment < 0 ? undefined : comment).map((word) =>
    word.replace(QUOTED, (whole, ...inner: (string | undefined)[]) => {
      if (whole.length === 1) throw new BadValue(`has a quote that is not closed, in ${word}`);
      return inner.slice(0, 4).join('');
    }),
  );
}

/** The `job`, `jobOptions` and `jobHold` lines read so far. */
export class JobLines {
  #job: (Pick<JobSpec, 'scheduler' | 'command'> & { readonly where: string }) | undefined;
  #options = { where: '', words: [] as readonly string[] };
  #hold = true;
  readonly #jobPlaces = new Set<string>();
  readonly #places = new Map<JobSpec, { readonly job: string; readonly options: string }>();

  read(where: string, name: 'job' | 'jobOptions' | 'jobHold', words: readonly string[]): void {
    const [first = '', program = '', ...rest] = words;
    const isNone = words.length === 1 && /^none$/i.test(first);
    if (name === 'jobHold') {
      this.#hold = parseFlag(words.join(' '));
    } else if (name === 'jobOptions') {
      if (!isNone && !required(first).startsWith('-'))
        throw new BadValue(`takes the scheduler's flags, not "${first}"`);
      this.#options = { where, words: isNone ? [] : words };
    } else if (isNone) {
      this.#job = undefined;
    } else {
      const scheduler = choice(SCHEDULERS).parse(first, 'local');
      if (program === '') throw new BadValue(`needs a command after ${first}`);
      if (program.startsWith('-'))
        throw new BadValue(`needs a command, not ${program}; the scheduler's flags go in jobOptions`);
      this.#job = { where, scheduler, command: [expandHome(program), ...rest] };
      this.#jobPlaces.add(where);
    }
  }

  /** The job of an `accept` line at this point. */
  capture(): JobSpec | undefined {
    if (!this.#job) return undefined;
    const { where, scheduler, command } = this.#job;
    const isLocal = scheduler === 'local';
    const spec = {
      scheduler,
      command,
      options: isLocal ? [] : this.#options.words,
      hold: isLocal || this.#hold,
    };
    this.#places.set(spec, { job: where, options: this.#options.where });
    return spec;
  }

  /** `used` are the captured jobs that a file can reach. */
  check(findings: Findings, used: readonly JobSpec[], flow: JobFlow): void {
    const unfit = new Map<string, string>();
    for (const spec of used) {
      const flag = spec.options.find(
        (word) => OURS[spec.scheduler]?.test(word) || UNFIT_FLAGS[spec.scheduler]?.test(word),
      );
      if (flag !== undefined) unfit.set(this.#places.get(spec)?.options ?? '', flag);
    }
    for (const [where, flag] of unfit)
      findings.problem(where, `jobOptions cannot have ${flag}: Pitcher must name, hold and find each job`);
    const shared = flow.queues.find((queue) => !isOwnQueue(queue));
    for (const where of this.#jobPlaces) {
      if (!flow.download) findings.problem(where, 'job needs a flow that downloads files');
      else if (flow.vip.length > 0)
        findings.problem(where, 'job cannot be used with vip: each host would run the same job');
      else if (!used.some((spec) => this.#places.get(spec)?.job === where))
        findings.notice(where, 'job has no effect: it applies to the accept lines after it');
      else if (shared !== undefined)
        findings.problem(
          where,
          `job needs a queue that no other host reads, or each could run it; put \${HOSTNAME} or \${RAND8} in the name ${shared}`,
        );
    }
  }
}
