import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadFlowConfig } from '../../src/core/config/load.ts';
import { loadPumpConfig } from '../../src/core/config/pump-config.ts';
import { refusal } from '../../src/core/errors.ts';
import type { Home } from '../../src/core/home.ts';
import { Ledger } from '../../src/core/ledger/ledger.ts';
import { tryLock } from '../../src/core/ledger/lock.ts';
import { keepsRunning } from '../../src/core/node/config-keeper.ts';
import { Marks, PUMP } from '../../src/core/node/marks.ts';
import { type FlowStatus, readStatus } from '../../src/core/node/status.ts';
import { isSupervised, launchSupervisor, ownCommand, readBackground } from '../service/background.ts';
import { inheritedFlags, type Invocation } from './invocation.ts';
import { eachConfig, printResults, type Result } from './results.ts';
import { configNames, select } from './selection.ts';

const POLL_MS = 100;
const PATIENCE_MS = 60_000;

type Statuses = ReadonlyMap<string, FlowStatus>;

function isLive(status: FlowStatus | undefined): status is FlowStatus {
  return status !== undefined && !['stopped', 'disabled', 'failed'].includes(status.state);
}

/** Starts and stops flows on the background node. One command at a time holds it. */
export class Switchboard implements Disposable {
  readonly #call: Invocation;
  readonly #home: Home;
  readonly #ledger: Ledger;
  readonly #release: () => void;
  readonly #started: Marks;

  constructor(call: Invocation) {
    const { stateDir } = call.home;
    this.#ledger = new Ledger(stateDir);
    const lock = tryLock(stateDir, 'start and stop', 2 * PATIENCE_MS);
    if (!lock) throw refusal('another start or stop is still at work');
    this.#call = call;
    this.#home = call.home;
    this.#release = () => lock.release();
    this.#started = new Marks(stateDir, 'started');
  }

  [Symbol.dispose](): void {
    this.#release();
    this.#ledger.close();
  }

  /** What is started, even if its config has gone since. */
  get started(): string[] {
    return this.#started.list();
  }

  /** `named`: the user asked for these, so one that cannot run in the background is a failure. */
  async start(names: readonly string[], named: boolean, workingDir = process.cwd()): Promise<Result[]> {
    const { configDir, stateDir } = this.#home;
    const running = isSupervised(stateDir) ? readBackground(stateDir) : undefined;
    if (running && running.configDir !== configDir)
      throw refusal(`the background node runs the configs in ${running.configDir}; stop it first`);
    const before = await this.#statuses();
    const waiting: string[] = [];
    const results = await eachConfig(names, (name) => {
      const status = before.get(name);
      if (isLive(status)) return `already running, in process ${status.pid}`;
      const obstacle = this.#obstacle(name);
      if (obstacle !== undefined && named) throw refusal(obstacle);
      if (obstacle === undefined) waiting.push(name);
      return obstacle ?? '';
    });
    if (waiting.length === 0) return results;
    // What was started before a reboot is not started by asking for something else.
    if (!running) for (const name of this.started) this.#started.remove(name);
    for (const name of waiting) this.#started.add(name);
    const outcomes = await this.#comeUp(waiting, workingDir);
    return results.map((result) => outcomes.find(({ config }) => config === result.config) ?? result);
  }

  async stop(names: readonly string[]): Promise<Result[]> {
    const { stateDir } = this.#home;
    const ours = names.filter((name) => this.#started.has(name));
    const wasSupervised = isSupervised(stateDir);
    for (const name of ours) this.#started.remove(name);
    const statuses = await this.#until((now) => {
      if (this.started.length === 0) return !isSupervised(stateDir);
      return ours.every((name) => !isLive(now.get(name)) && now.get(name)?.state !== 'failed');
    });
    return eachConfig(names, (name) => {
      const status = statuses.get(name);
      if (!isLive(status)) return ours.includes(name) && wasSupervised ? 'stopped' : 'not running';
      throw refusal(
        ours.includes(name)
          ? `still stopping, in process ${status.pid}`
          : `runs in the foreground, in process ${status.pid}; end that process`,
      );
    });
  }

  /** Why a config is not for the background node. Throws if it is bad. */
  #obstacle(name: string): string | undefined {
    const { configDir, stateDir } = this.#home;
    if (new Marks(stateDir, 'disabled').has(name)) return 'disabled';
    if (name === PUMP) return void loadPumpConfig(configDir, stateDir);
    const isOnePass = !keepsRunning(loadFlowConfig(name, this.#home));
    return isOnePass ? 'makes a single pass; run it with "pitcher foreground"' : undefined;
  }

  async #comeUp(names: readonly string[], workingDir: string): Promise<Result[]> {
    const { stateDir } = this.#home;
    const since = Date.now();
    let launched = false;
    let failure: string | undefined;
    const statuses = await this.#until((now) => {
      // One that was just ending may have been taken for a running one.
      if (!launched && this.started.length > 0 && !isSupervised(stateDir)) {
        launched = true;
        const command = ownCommand(this.#home, ...inheritedFlags(this.#call), 'supervisor');
        void launchSupervisor(command, workingDir).then((status) => {
          launched = false;
          if (status !== 0) failure = `its supervisor ended with status ${status}`;
        });
      }
      const state = readBackground(stateDir);
      if (state?.failure && state.failure.at >= since) failure = state.failure.cause;
      const isDecided = (name: string): boolean => {
        const status = now.get(name);
        if (!this.#started.has(name) || status?.state === 'failed') return true;
        // A flow holds its lock a moment before it answers.
        return status?.counts !== undefined && status.firstAttempt !== 'pending';
      };
      const isUp = state?.isUp === true && state.withPump === this.#started.has(PUMP);
      return failure !== undefined || ((isUp || this.started.length === 0) && names.every(isDecided));
    });
    if (failure !== undefined) await this.stop(names);
    const elsewhere = readBackground(stateDir)?.workingDir;
    return eachConfig(names, (name) => {
      if (failure !== undefined) throw refusal(`the node did not start, since ${failure}`);
      const status = statuses.get(name);
      if (!this.#started.has(name)) return 'started, and has finished';
      if (status?.state === 'failed') throw refusal(`failed: ${status.reason}`);
      if (!isLive(status) || status.firstAttempt === 'pending')
        throw refusal('still starting; see "pitcher log"');
      const where = elsewhere === workingDir ? '' : `, with ${elsewhere} as its working directory`;
      const result =
        status.state === 'running'
          ? `started${where}`
          : `started${where}, but ${status.state}: ${status.reason}`;
      if (status.firstAttempt === 'refused') throw refusal(result);
      return result;
    });
  }

  async #statuses(): Promise<Statuses> {
    return new Map((await readStatus(this.#home, this.#ledger)).map((status) => [status.name, status]));
  }

  /** Resolves with the statuses once they satisfy `isDone`, or when patience ends. */
  async #until(isDone: (statuses: Statuses) => boolean): Promise<Statuses> {
    for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(POLL_MS)) {
      if (isDone(await this.#statuses()) || performance.now() > deadline) return this.#statuses();
    }
  }
}

function noConfigs({ home }: Invocation): Error {
  return refusal(`there are no configs in ${home.configDir}; see "pitcher list examples"`);
}

export async function start(call: Invocation, patterns: readonly string[]): Promise<void> {
  const names = select(call.home, patterns);
  if (names.length === 0) throw noConfigs(call);
  using board = new Switchboard(call);
  printResults(call, await board.start(names, isByName(patterns, names)), '');
}

function isByName(patterns: readonly string[], names: readonly string[]): boolean {
  return patterns.length === names.length && !patterns.some((pattern) => pattern.includes('*'));
}

export async function stop(call: Invocation, patterns: readonly string[]): Promise<void> {
  using board = new Switchboard(call);
  const known = [...new Set([...configNames(call.home), ...board.started])];
  const results = await board.stop(select(call.home, patterns, known));
  const news = results.filter(({ result }) => patterns.length > 0 || result !== 'not running');
  printResults(call, news, 'nothing was running');
}

export async function restart(call: Invocation, patterns: readonly string[]): Promise<void> {
  const names = select(call.home, patterns);
  if (names.length === 0) throw noConfigs(call);
  using board = new Switchboard(call);
  // A flow whose config has gone bad is better left running as it was.
  const checked = await eachConfig(names, (name) => {
    if (name === PUMP) loadPumpConfig(call.home.configDir, call.home.stateDir);
    else loadFlowConfig(name, call.home);
    return '';
  });
  const passed = (results: Result[]): string[] => results.filter(({ ok }) => ok).map(({ config }) => config);
  const gone = board.started.filter((name) => !configNames(call.home).includes(name));
  const stopped = await board.stop([...passed(checked), ...gone]);
  const again = passed(stopped).filter((name) => !gone.includes(name));
  const results = await board.start(again, isByName(patterns, names));
  printResults(call, [...[...checked, ...stopped].filter(({ ok }) => !ok), ...results], '');
}

/** Starts again what was started and no longer runs, as after a reboot. */
export async function sanity(call: Invocation): Promise<void> {
  const last = readBackground(call.home.stateDir);
  const home = { ...call.home, configDir: last?.configDir ?? call.home.configDir };
  using board = new Switchboard({ ...call, home });
  const missing = isSupervised(home.stateDir) ? [] : board.started;
  const workingDir = last && existsSync(last.workingDir) ? last.workingDir : undefined;
  printResults(call, await board.start(missing, false, workingDir), 'nothing is missing');
}
