// Stand-ins for the commands of LSF and OpenPBS, after their manuals: `node stand-in-commands.js DIR NAME ARG…`.
// Jobs really run, through a shell. A file in DIR named `down`, `hang`, `hang-after-submit` or `full` makes a fault.
import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const [dir, program, ...args] = process.argv.slice(2);
const isLsf = program.startsWith('b');
const has = (name) => existsSync(join(dir, name));
const user = userInfo().username;

function fail(text, code = isLsf ? 255 : 1) {
  console.error(text);
  process.exit(code);
}

/** Both take one-dash options of any length, before the operands. */
function parse(words, switches, valued) {
  const options = {};
  const operands = [...words];
  while (operands[0]?.startsWith('-')) {
    const name = operands.shift().slice(1);
    if (switches.includes(name)) options[name] = true;
    else if (valued.includes(name)) options[name] = operands.shift();
    else fail(`${program}: illegal option -- ${name}`, isLsf ? 255 : 2);
  }
  return { options, operands };
}

function jobs() {
  return readdirSync(dir)
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(dir, name), 'utf8')))
    .filter(({ id }) => !has(`${id}.forgotten`))
    .map((job) => ({
      ...job,
      state: has(`${job.id}.ended`) ? 'ended' : has(`${job.id}.started`) ? 'running' : 'held',
    }));
}

function start({ id, env, cwd }) {
  writeFileSync(join(dir, `${id}.started`), '', { flag: 'wx' });
  const line = 'bash "$0.sh" >"$0.out" 2>&1; : >"$0.ended"';
  spawn('/bin/sh', ['-c', line, join(dir, `${id}`)], { env, cwd, detached: true, stdio: 'ignore' }).unref();
}

/** The command line outranks the script's directives. */
function withDirectives(script, prefix, read) {
  const lines = script.split('\n').filter((line) => line.startsWith(`${prefix} `));
  return { ...read(lines.flatMap((line) => line.split(/\s+/).slice(1))).options, ...read(args).options };
}

async function accept(script, hold, details) {
  let id = 100;
  while (!Number.isNaN(++id)) {
    try {
      writeFileSync(join(dir, `${id}.sh`), script, { flag: 'wx' });
      break;
    } catch (error) {
      if (error.code !== 'EEXIST') throw error;
    }
  }
  writeFileSync(join(dir, `${id}.new`), JSON.stringify({ id, ...details }));
  renameSync(join(dir, `${id}.new`), join(dir, `${id}.json`));
  if (!hold) start({ id, ...details });
  while (has('hang-after-submit')) await sleep(50);
  return id;
}

function end({ id }) {
  writeFileSync(join(dir, `${id}.ended`), '');
}

function lsfJob(id) {
  const job = jobs().find((each) => `${each.id}` === id) ?? fail(`Job <${id}>: No matching job found`);
  return job.state === 'ended' ? fail(`Job <${id}>: Job has already finished`) : job;
}

/** Without history, PBS knows no job that has ended. */
function pbsJobs(withHistory) {
  return jobs().filter(({ state }) => state !== 'ended' || (withHistory && has('history')));
}

function pbsJob(id) {
  return (
    pbsJobs(false).find((job) => job.id === Number.parseInt(id)) ??
    fail(`${program}: Unknown Job Id ${id}`, 153)
  );
}

const commands = {
  async bsub() {
    const read = (words) => parse(words, ['H', 'r', 'rn'], ['J', 'q', 'n', 'W', 'o', 'R']);
    const { operands } = read(args);
    // The words of a command are joined, and a shell reads them again.
    const script = operands.length > 0 ? operands.join(' ') : readFileSync(0, 'utf8');
    const options = withDirectives(script, '#BSUB', read);
    const queue = options.q ?? 'normal';
    if (!['normal', 'short'].includes(queue)) fail(`${queue}: No such queue. Job not submitted.`);
    if (has('full')) fail(`User <${user}>: Pending job threshold reached. Job not submitted.`);
    const details = { name: options.J, queue, rerunnable: !options.rn, env: process.env, cwd: process.cwd() };
    const id = await accept(script, options.H, details);
    console.log(`Job <${id}> is submitted to ${options.q ? '' : 'default '}queue <${queue}>.`);
  },
  bjobs() {
    const { options } = parse(args, ['a', 'noheader'], ['J', 'o']);
    const shown = jobs().filter(
      ({ name, state }) => (options.a || state !== 'ended') && name === (options.J ?? name),
    );
    if (shown.length === 0)
      fail(options.J ? `Job <${options.J}> is not found` : `No ${options.a ? '' : 'unfinished '}job found`);
    const fields = options.o.split(' ');
    if (!options.noheader) console.log(fields.join(' ').toUpperCase());
    for (const { id, name, state } of shown) {
      const values = {
        jobid: id,
        job_name: name,
        stat: { held: 'PSUSP', running: 'RUN', ended: 'DONE' }[state],
      };
      console.log(fields.map((field) => values[field]).join(' '));
    }
  },
  bresume() {
    for (const id of args) {
      const job = jobs().find((each) => `${each.id}` === id && each.state === 'held');
      if (job) start(job);
      else process.exitCode = 255;
      console.log(job ? `Job <${id}> is being resumed` : `Job <${id}>: Job is not in a suspended state`);
    }
  },
  bkill() {
    end(lsfJob(args[0]));
    console.log(`Job <${args[0]}> is being terminated`);
  },

  async qsub() {
    const read = (words) => parse(words, ['f', 'h', 'V'], ['r', 'S', 'N', 'q', 'l', 'o']);
    const script = readFileSync(read(args).operands[0] ?? 0, 'utf8');
    const options = withDirectives(script, '#PBS', read);
    const queue = options.q ?? 'normal';
    if (!/^[a-z]\S{0,14}$/i.test(options.N)) fail('qsub: illegal -N value', 2);
    if (!['normal', 'short'].includes(queue)) fail('qsub: Unknown queue', 170);
    if (has('full')) fail("qsub: would exceed queue generic's per-user limit", 38);
    // A job starts in the user's home, with little of the submitter's environment.
    const env = { PATH: process.env.PATH, PBS_O_WORKDIR: process.cwd() };
    const details = { name: options.N, queue, rerunnable: options.r !== 'n', env, cwd: dir };
    console.log(`${await accept(script, options.h, details)}.head`);
  },
  qselect() {
    const { options } = parse(args, ['x'], ['N', 'u']);
    if (options.x && !has('history')) fail('qselect: PBS is not configured to maintain job history', 0);
    for (const { id, name } of pbsJobs(options.x))
      if (name === (options.N ?? name) && user === (options.u ?? user)) console.log(`${id}.head`);
  },
  qstat() {
    const { options, operands } = parse(args, ['x', 'f'], []);
    for (const id of operands) {
      const job = pbsJobs(options.x).find((each) => each.id === Number.parseInt(id));
      if (job) {
        const state = { held: 'H', running: 'R', ended: 'F' }[job.state];
        console.log(`Job Id: ${job.id}.head.example\n    Job_Name = ${job.name}\n    job_state = ${state}\n`);
      } else {
        console.error(`qstat: Unknown Job Id ${id}`);
        process.exitCode = 153;
      }
    }
  },
  qrls() {
    for (const id of args) {
      const job = pbsJobs(false).find((each) => each.id === Number.parseInt(id));
      if (job?.state === 'held') start(job);
      if (job) continue;
      console.error(`qrls: Unknown Job Id ${id}`);
      process.exitCode = 153;
    }
  },
  qdel() {
    end(pbsJob(args[0]));
  },
};

appendFileSync(join(dir, 'calls'), `${program}\n`);
while (has('hang')) await sleep(50);
if (has('down'))
  fail(
    isLsf
      ? 'LSF is down. Please wait ...'
      : `Connection refused\n${program}: cannot connect to server head (errno=15010)`,
  );
await commands[program]();
