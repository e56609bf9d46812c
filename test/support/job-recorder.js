import { chmodSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { textOf, until, write } from './pitcher.js';

/** Names that a shell, or a scheduler that scans scripts, would take for something else. */
export const ODD_NAMES = [
  'a b  c.nc',
  `it's "quoted"`,
  '$(touch injected)',
  '`touch injected`',
  '; touch injected &',
  '-rf',
  '${HOME} $PATH *',
  'back\\slash\\n %s %j',
  'été 気象 🌧',
];

/** A job script that keeps the details of each of its runs. While `block` is on, it does not end. */
export class Recorder {
  constructor(site, ...directives) {
    this.dir = site.folder('runs');
    this.gate = site.path('blocked');
    const lines = [
      '#!/bin/sh',
      ...directives,
      `run=$(mktemp '${this.dir}/XXXXXXXX')`,
      `printf '%s\\0' "$PWD" "$PITCHER_PATH" "$PITCHER_ENGINE_ID" "$PITCHER_CLIENT_ID" "$PITCHER_REL_PATH" "$@" >"$run"`,
      'mv "$run" "$run.run"',
      `while [ -e '${this.gate}' ]; do sleep 0.1; done`,
    ];
    this.script = write(site.path('record.sh'), `${lines.join('\n')}\n`);
    chmodSync(this.script, 0o755);
  }

  get runs() {
    return readdirSync(this.dir)
      .filter((name) => name.endsWith('.run'))
      .map((name) => textOf(join(this.dir, name)).split('\0').slice(0, -1))
      .map(([cwd, path, engineId, clientId, relPath, ...args]) => ({
        cwd,
        path,
        engineId,
        clientId,
        relPath,
        args,
      }));
  }

  /** The last argument of each run, sorted. */
  get files() {
    return this.runs.map(({ args }) => args.at(-1)).sort();
  }

  until(count) {
    return until(
      () => `${count} runs, after ${this.files.join(', ')}`,
      () => this.runs.length >= count,
    );
  }

  clear() {
    for (const name of readdirSync(this.dir)) rmSync(join(this.dir, name));
  }

  block() {
    write(this.gate, '');
    return () => rmSync(this.gate);
  }
}
