import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rm, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join, relative, sep } from 'node:path';
import { InFlight } from '../../src/core/async/in-flight.ts';
import { waitAtMost } from '../../src/core/async/waiting.ts';
import type { PumpConfig } from '../../src/core/config/pump-config.ts';
import type { Action, Target } from '../../src/core/disk/change.ts';
import { Confinement } from '../../src/core/disk/confinement.ts';
import type { Disk } from '../../src/core/disk/disk.ts';
import { describe, Failure, refusal } from '../../src/core/errors.ts';
import type { FlowContext } from '../../src/core/flow/context.ts';
import { printable } from '../../src/core/printable.ts';
import { REPORT } from '../../src/core/tracking/report.ts';
import type { Quarantine } from './quarantine.ts';

/** As with ClamAV, any other status says that the scanner failed, and nothing of the file. */
const FOUND_WANTING = 1;
const OUTPUT_CHARACTERS = 300;
const LAST_OUTPUT_MS = 1000;

/** Runs the pump's `scan` command on each file, after it is verified and before it takes its name. */
export class Scanner {
  readonly #context: FlowContext;
  readonly #config: PumpConfig;
  readonly #quarantine: Quarantine;
  readonly #running = new InFlight();

  constructor(context: FlowContext, config: PumpConfig, quarantine: Quarantine) {
    this.#context = context;
    this.#config = config;
    this.#quarantine = quarantine;
  }

  /** Every way of receiving a file ends in `commit`, so none can pass by a disk that scans there. */
  guard(disk: Disk): Disk {
    const commit = async (target: Target, action: Action): Promise<string | undefined> => {
      if (action.kind === 'file') await this.#inTurn(target, action.bytes);
      // The command may judge by the name, so a file that gets another is scanned again.
      if ('from' in action && (await disk.inspect(action.from))?.kind === 'file')
        await this.#inTurn(
          { ...target, temporary: new Confinement().resolve(target.root, action.from) },
          undefined,
        );
      return disk.commit(target, action);
    };
    return new Proxy(disk, {
      get: (_, name: keyof Disk) => (name === 'commit' ? commit : disk[name].bind(disk)),
    });
  }

  async #inTurn({ root, path, temporary }: Target, bytes: Uint8Array | undefined): Promise<void> {
    const most = availableParallelism();
    while (this.#running.count >= most) await this.#running.atMost(most - 1);
    this.#running.begin();
    const file = bytes ? join(this.#quarantine.workshop, randomUUID()) : temporary;
    try {
      this.#context.stopping.throwIfAborted();
      if (bytes) await writeFile(file, bytes, { mode: 0o600 });
      await this.#judge(file, relative(root, path).replaceAll(sep, '/'), path);
    } finally {
      this.#running.end();
      if (bytes) await rm(file, { force: true });
    }
  }

  async #judge(file: string, name: string, path: string): Promise<void> {
    const { log, stopping } = this.#context;
    const pump = this.#config.name;
    const { status, output } = await this.#run(file, name);
    if (status === 0) return;
    stopping.throwIfAborted();
    const said = output && `: ${output}`;
    if (status !== FOUND_WANTING) {
      log.warn(
        `cannot scan ${path}: the command ${typeof status === 'number' ? `ended with ${status}` : status}${said}`,
      );
      throw new Failure('retry', `${pump} could not scan it, and will try again`, { code: REPORT.held });
    }
    log.warn(
      `${path} failed its scan${said}; it is kept as ${await this.#quarantine.keep(file, { path, output })}`,
    );
    throw refusal(`it failed the scan at ${pump}, and is in quarantine there${said}`);
  }

  async #run(file: string, name: string): Promise<{ status: number | string; output: string }> {
    const [program = '', ...args] = this.#config.scan;
    const child = spawn(program, [...args, file], {
      stdio: ['ignore', 'pipe', 'pipe'],
      env: { ...process.env, PITCHER_NAME: name },
      signal: this.#context.stopping,
      timeout: this.#config.scanTimeout,
      killSignal: 'SIGKILL',
      windowsHide: true,
    });
    let output = '';
    const collect = (text: string): string => (output += output.length < 10 * OUTPUT_CHARACTERS ? text : '');
    for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', collect);
    const closed = once(child, 'close').catch(() => {});
    const status = await once(child, 'exit').then(
      ([code, signal]) =>
        (code as number | null) ?? (child.killed ? 'ran past scanTimeout' : `ended with ${signal}`),
      (error) => `could not run (${describe(error)})`,
    );
    // Something that it started may keep its output open.
    await waitAtMost(LAST_OUTPUT_MS, closed);
    for (const stream of [child.stdout, child.stderr]) stream?.destroy();
    const [firstLine = ''] = output.split(file).join(name).trim().split('\n');
    return { status, output: printable(firstLine.slice(0, OUTPUT_CHARACTERS)) };
  }
}
