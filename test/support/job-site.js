import assert from 'node:assert/strict';
import { Recorder } from './job-recorder.js';
import { Site, until, write } from './pitcher.js';

/** A site with one subscriber that runs jobs. Its commands get `env`. */
export class JobSite extends Site {
  flow = 'subscribe/model';
  env = {};
  /** Nothing connects to it until `connect` has replaced it. */
  broker = 'amqp://reader:secret@127.0.0.1:1/';
  recorder = new Recorder(this);
  worker = this.home('worker');
  source = this.home('source');

  /** Starts a pump for the subscriber to read from, and for `post` to send to. */
  async connect(from, to = from) {
    const pump = from ?? (await this.pump());
    const links = await Promise.all([pump.link('lab', 'source'), (to ?? pump).link('cluster', 'subscriber')]);
    this.source.config('post/out', `post_broker ${links[0]}`, `post_baseDir ${this.folder('outbox')}`);
    this.broker = links[1];
    return this;
  }

  configure(...lines) {
    this.worker.config(this.flow, `broker ${this.broker}`, `directory ${this.path('inbox')}`, ...lines);
  }

  spawn(...args) {
    return this.worker.spawn(args, { env: { ...this.env, PITCHER_HOME: this.worker.dir } });
  }

  start() {
    return this.spawn('foreground', this.flow).ready();
  }

  async ok(...args) {
    const { code, stdout, stderr } = await this.spawn(...args).exited;
    assert.equal(code, 0, stderr);
    return stdout.trim();
  }

  /** Runs a command that must fail, and returns its complaint. */
  async refused(...args) {
    const { code, stdout, stderr } = await this.spawn(...args).exited;
    assert.deepEqual([code, stdout], [1, ''], stderr);
    return stderr;
  }

  submit(key, file) {
    return this.ok('jobs', 'submit', '--id', key, this.flow, file);
  }

  async jobs() {
    return JSON.parse(await this.ok('jobs', 'list', '--json'));
  }

  async untilJobs(holds) {
    let jobs;
    await until(
      () => `${holds} in ${JSON.stringify(jobs, undefined, 1)}`,
      async () => holds((jobs = await this.jobs())),
    );
    return jobs;
  }

  /** Writes a file in the source's folder. */
  make(name, content = name) {
    return write(this.path('outbox', name), content);
  }

  post(...args) {
    return this.source.ok('post', '-c', 'post/out', ...args);
  }

  /** Waits until the source has `count` reports of this code about a file, and returns them. */
  async reports(path, code, count = 1, home = this.source) {
    let traces;
    const matching = () => traces.flatMap(({ events }) => events).filter((event) => event.code === code);
    await until(
      () => `${count} of ${code} in ${JSON.stringify(traces, undefined, 1)}`,
      async () => (traces = JSON.parse(await home.ok('trace', '--json', path))) && matching().length >= count,
    );
    return matching();
  }
}
