import { chmodSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { textOf, write } from './pitcher.js';

const SCRIPT = join(import.meta.dirname, 'stand-in-commands.js');
const PROGRAMS = ['bsub', 'bjobs', 'bresume', 'bkill', 'qsub', 'qselect', 'qstat', 'qrls', 'qdel'];

/** Stand-in LSF and PBS commands, for processes that are given `env`. */
export class StandInCluster {
  constructor(site) {
    this.dir = site.folder('cluster');
    this.env = { ...process.env, PATH: `${site.folder('bin')}${delimiter}${process.env.PATH}` };
    for (const name of PROGRAMS) {
      const text = `#!/bin/sh\nexec '${process.execPath}' '${SCRIPT}' '${this.dir}' ${name} "$@"\n`;
      chmodSync(write(site.path('bin', name), text), 0o755);
    }
  }

  /** Turns on a fault, or PBS's `history`, and returns the function that turns it off. */
  set(name) {
    const file = write(join(this.dir, name), '');
    return () => rmSync(file);
  }

  get calls() {
    return textOf(join(this.dir, 'calls'))?.trimEnd().split('\n') ?? [];
  }

  /** Every job that was ever accepted. */
  get jobs() {
    return readdirSync(this.dir)
      .filter((name) => name.endsWith('.json'))
      .map((name) => JSON.parse(textOf(join(this.dir, name))))
      .map((job) => ({ ...job, ended: existsSync(join(this.dir, `${job.id}.ended`)) }));
  }

  details(id) {
    return this.jobs.find((job) => job.id === Number.parseInt(id));
  }

  forgetEnded() {
    for (const { id, ended } of this.jobs) if (ended) this.set(`${id}.forgotten`);
  }
}
