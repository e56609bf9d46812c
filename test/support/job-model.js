// A simulated world for the real submission code and the real SQL. Every commit and every scheduler call is
// split into steps, and a seed chooses their order, which of them fail, and where processes die.
import { DatabaseSync } from 'node:sqlite';
import { setImmediate as settle } from 'node:timers/promises';
import { NotSubmitted } from '../../src/core/jobs/scheduler.ts';
import { MIGRATIONS } from '../../src/core/ledger/schema.ts';

const CALM_STEPS_MAX = 5000;
const FOREIGN = 'another program';

const db = new DatabaseSync(':memory:');
for (const step of MIGRATIONS) db.exec(step);
const statements = new Map();
const prepared = (sql) => statements.get(sql) ?? statements.set(sql, db.prepare(sql)).get(sql);

/** Numbers in [0, 1), by xorshift. */
function generator(seed) {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (Math.imul(state, 0x2545f491) >>> 0) / 2 ** 32;
  };
}

class World {
  /** Each is `{ label, owner, run }`. One with an owner is lost when that process dies. */
  steps = [];
  processes = [];
  jobs = [];
  problems = [];
  history = [];
  stormy = true;
  clock = 0;

  constructor(seed, code, seen) {
    this.code = code;
    this.seen = seen;
    this.random = generator(seed);
    this.hold = this.chance(0.65);
    this.racers = this.chance(0.5);
    this.lands = this.chance(0.5) ? 'late' : 'promptly';
    this.forgets = this.chance(0.6);
    this.lags = this.chance(0.2);
    this.max = this.pick([1, 2, Infinity]);
    this.faultRate = this.pick([0, 0.1, 0.3]);
    this.crashRate = this.pick([0.02, 0.06, 0.15]);
    this.requests = ['a', 'b', 'c'].slice(0, this.pick([1, 1, 2, 3]));
    /** Announcements stay queued until their commit is answered, and some come twice. */
    this.queue = this.requests.flatMap((name) => Array.from({ length: this.pick([1, 2]) }, () => ({ name })));
  }

  chance(probability) {
    return this.random() < probability;
  }

  pick(items) {
    return items[Math.floor(this.random() * items.length)];
  }

  fault(name) {
    const happens = this.stormy && this.chance(this.faultRate);
    if (happens) this.note(name);
    return happens;
  }

  note(event) {
    this.history.push(event);
    this.seen.add(event);
  }

  /** A step with `skips` is passed over that many times. */
  add(label, owner, run, skips = 0) {
    if (!owner?.dead) this.steps.push({ label, owner, run, skips });
  }

  step(label, owner) {
    return new Promise((resolve) => this.add(label, owner, resolve));
  }

  ledgerOf(process) {
    return {
      get: (sql, ...values) => prepared(sql).get(...values),
      all: (sql, ...values) => prepared(sql).all(...values),
      run: (sql, ...values) => {
        process.writing = /^INSERT|job_id =|tries \+|'released', error/.exec(sql)?.[0] ?? 'other';
        return prepared(sql).run(...values);
      },
      commit: async (write) => {
        await this.step('commit', process);
        write();
        await this.step(`answer to ${process.writing}`, process);
      },
    };
  }

  /** A request may be lost, take effect unanswered, or take effect after its caller has given up or died. */
  async call(process, name, effect) {
    await this.step(`${name} leaving`, process);
    if (name === 'submit' && this.fault('submit turned away')) throw new NotSubmitted('retry', 'no room');
    if (this.fault(`${name} lost`)) throw new Error('timed out');
    const { promise, resolve, reject } = Promise.withResolvers();
    const isLate = this.lands === 'late' && this.fault(`${name} lands after its time-out`);
    if (isLate) reject(new Error('timed out'));
    this.add(`${name} arriving`, this.lands === 'late' ? undefined : process, () => {
      if (process.dead) this.note(`${name} outlives its process`);
      let answer;
      try {
        const result = effect();
        answer = () => resolve(result);
      } catch (error) {
        answer = () => reject(error);
      }
      if (this.fault(`${name} unanswered`)) answer = () => reject(new Error('timed out'));
      this.add(`answer to ${name}`, process, answer);
    });
    if (isLate) this.steps.at(-1).skips = this.pick([2, 10, 30]);
    return promise;
  }

  schedulerOf(process) {
    const shown = (wanted) =>
      this.jobs
        .filter((job) => job.shown && !job.forgotten && wanted(job))
        .map(({ id, name, state }) => ({ id, name, state }));
    const live = (id) => {
      const job = this.jobs.find((each) => each.id === id && each.state !== 'ended');
      if (job?.name === FOREIGN) this.problems.push(`touched ${FOREIGN}'s job`);
      if (!job) throw new Error('no such job');
      return job;
    };
    return {
      submit: (submission) => this.call(process, 'submit', () => this.accept(submission)),
      find: (name) => this.call(process, 'find', () => shown((job) => job.name === name)),
      list: () => this.call(process, 'list', () => shown((job) => job.state !== 'ended')),
      release: (id) => this.call(process, 'release', () => this.begin(live(id))),
      cancel: (id) =>
        this.call(process, 'cancel', () => {
          const job = live(id);
          if (job.ran) this.problems.push('cancelled a running job');
          this.note('twin cancelled');
          this.end(job);
        }),
    };
  }

  accept({ name, command, hold }) {
    const job = {
      id: `${this.jobs.length + 1}`,
      name,
      file: command.at(-1),
      state: 'held',
      shown: !this.lags,
    };
    this.jobs.push(job);
    if (this.lags) this.add('job shows', undefined, () => (job.shown = true), this.pick([0, 5, 20]));
    if (!hold) this.begin(job);
    return job.id;
  }

  begin(job) {
    if (job.state !== 'held') throw new Error('not held');
    Object.assign(job, { state: 'active', ran: true });
    const active = this.jobs.filter(({ state }) => state === 'active').length;
    if (active > this.max && this.hold && !this.lags) this.problems.push('ran more than jobsMax');
    this.add('job ends', undefined, () => this.end(job));
  }

  end(job) {
    job.state = 'ended';
    if (this.forgets) this.add('job is forgotten', undefined, () => (job.forgotten = true));
  }

  start() {
    const process = { dead: false, idleRounds: 0 };
    const records = new this.code.JobRecords(this.ledgerOf(process), 1);
    const submitter = new this.code.Submitter({
      records,
      name: 'slurm',
      scheduler: this.schedulerOf(process),
      limit: { max: this.max },
      retryMs: Infinity,
      now: () => (this.clock += 1e6),
      environmentOf: () => ({}),
      fileFault: () => this.step('file check', process),
    });
    this.processes.push(process);
    void this.receive(process, records);
    void this.dispatch(process, submitter);
    return process;
  }

  async receive(process, records) {
    const spec = { scheduler: 'slurm', command: ['run'], options: [], hold: this.hold };
    while (this.queue.length > 0) {
      const message = this.pick(this.queue);
      const { name } = message;
      const job = {
        request: name,
        clientId: name,
        spec,
        path: name,
        stamp: '',
        checksum: null,
        messages: name,
      };
      await this.ledgerOf(process).commit(() => records.ask(job));
      this.queue = this.queue.filter((each) => each !== message);
    }
  }

  async dispatch(process, submitter) {
    for (;;) {
      if (!this.stormy || this.chance(0.3)) await submitter.survey().catch(() => {});
      const rows = submitter.next();
      await Promise.all(rows.map((row) => submitter.advance(row)));
      const isQuiet = rows.length === 0 && this.steps.length === 0;
      process.idleRounds = isQuiet ? process.idleRounds + 1 : 0;
      await this.step('round', process);
    }
  }

  crash(process) {
    for (const { label, owner } of this.steps) if (owner === process) this.note(`crash before ${label}`);
    process.dead = true;
    this.steps = this.steps.filter(({ owner }) => owner !== process);
    this.processes = this.processes.filter((each) => each !== process);
  }

  /** While nothing of ours runs, the scheduler works on, and gives forgotten IDs to other jobs. */
  async outage() {
    while (this.steps.length > 0) await this.advance();
    for (const job of this.jobs.filter(({ forgotten, reused }) => forgotten && !reused)) {
      job.reused = true;
      this.jobs.push({ id: job.id, name: FOREIGN, state: 'held', shown: true });
      this.note('finished job forgotten while down');
    }
  }

  async advance() {
    let step = this.pick(this.steps);
    while (step.skips-- > 0) step = this.pick(this.steps);
    this.steps.splice(this.steps.indexOf(step), 1);
    this.history.push(step.label);
    step.run();
    await settle();
  }

  async play() {
    prepared('DELETE FROM jobs').run();
    for (let left = 10 + this.random() * 45 * this.requests.length; left > 0; left--) {
      while (this.processes.length < (this.racers ? 2 : 1)) this.start();
      if (this.steps.length === 0) await settle();
      await this.advance();
      if (!this.chance(this.crashRate)) continue;
      this.crash(this.pick(this.processes));
      if (this.processes.length === 0 && this.chance(0.3)) await this.outage();
    }
    this.stormy = false;
    while (this.processes.length > 0) this.crash(this.processes[0]);
    const last = this.start();
    for (let steps = 0; last.idleRounds < 3; steps++) {
      if (steps === CALM_STEPS_MAX) return this.problems.push('never settled');
      await this.advance();
    }
    return this.judge();
  }

  judge() {
    const rows = prepared('SELECT path, state, job_id AS jobId, untold FROM jobs').all();
    const expect = (holds, problem) => holds || this.problems.push(problem);
    const isOrderly = !this.racers && this.lands === 'promptly' && !this.lags;
    expect(rows.length === this.requests.length, 'a request has no row, or two');
    for (const { path, state, jobId, untold } of rows) {
      const jobs = this.jobs.filter(({ file }) => file === path);
      const ran = jobs.filter((job) => job.ran);
      this.seen.add(`ends ${state}`);
      expect(ran.length <= 1, 'ran twice');
      if (this.hold || state !== 'unknown') {
        expect(ran.length > 0 && state === 'released', 'lost');
        expect(ran.length !== 1 || ran[0].id === jobId, 'recorded the wrong job ID');
      } else if (isOrderly && !this.forgets) {
        expect(ran.length === 0, 'in doubt about a job that the scheduler shows');
      }
      if (isOrderly) expect(jobs.length <= 1, 'submitted again what the scheduler shows');
      expect(!jobs.some((job) => job.state === 'held'), 'left a held job behind');
      expect(untold === 1, 'the source is never told');
    }
  }
}

/** Plays one schedule, and adds the kinds of event that it had to `seen`. */
export async function playSchedule(seed, code, seen = new Set()) {
  const world = new World(seed, code, seen);
  await world.play();
  return { hold: world.hold, problems: world.problems, history: world.history };
}
