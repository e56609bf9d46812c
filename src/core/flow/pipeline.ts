import { InFlight } from '../async/in-flight.ts';
import { Pace } from '../async/pace.ts';
import { waitAtMost } from '../async/waiting.ts';
import { asFailure } from '../errors.ts';
import type { JobStage } from '../jobs/stage.ts';
import type { Announcement } from '../message/announcement.ts';
import { isPart } from '../message/segment.ts';
import type { Placement } from '../placement/place.ts';
import type { Hooks } from '../plugins/hooks.ts';
import { REPORT, type Reporter } from '../tracking/report.ts';
import type { Announcer } from './announcer.ts';
import { Backlog } from './backlog.ts';
import type { FlowContext } from './context.ts';
import { Duplicates } from './duplicates.ts';
import { Hold } from './hold.ts';
import { Lanes, SUPERSEDED, Turn } from './lanes.ts';
import { onward } from './onward.ts';
import type { Received, Receiver } from './receiver.ts';
import { exclusion } from './select.ts';
import { carriesData, orderOf, type Outcome, type Task } from './task.ts';

const GRACE_MS = 1000;
const CODE_OF: Readonly<Record<Outcome, number>> = {
  delivered: REPORT.delivered,
  'passed on': REPORT.delivered,
  'already held': REPORT.alreadyHeld,
  duplicate: REPORT.alreadyHeld,
  superseded: REPORT.superseded,
  'filtered out': REPORT.filteredOut,
};

/** What a preset puts into the pipeline. */
export interface Stages {
  /** Nothing, if the rules reject the message. */
  readonly place: (message: Announcement, exchange: string) => Placement | undefined;
  readonly receiver:
    | (Pick<Receiver, 'apply' | 'records' | 'removeOriginal'> & Partial<Pick<Receiver, 'segments'>>)
    | undefined;
  readonly announcer: Announcer | undefined;
  readonly reporter?: Reporter | undefined;
  readonly jobs?: Pick<JobStage, 'add'> | undefined;
  readonly hooks?: Hooks | undefined;
  /** A pump's way to report a file that is in place. Joins the commit group of the outcome. */
  readonly accepted?: (message: Announcement, placement: Placement, task: Task, received?: Received) => void;
}

/** For announcements that have been placed already, and are sent on as they are. */
export const unmoved: Stages['place'] = ({ baseUrl, relPath }) => ({
  root: '',
  path: '',
  fileOp: undefined,
  postBaseUrl: baseUrl,
  postRelPath: relPath,
});

/** The one way through a flow: select, transfer, record, announce. */
export class Pipeline {
  readonly inFlight = new InFlight();
  readonly backlog: Backlog;
  readonly place: Stages['place'];
  readonly #context: FlowContext;
  readonly #stages: Stages;
  readonly #lanes = new Lanes();
  readonly #duplicates: Duplicates;
  readonly #hold: Hold;
  readonly #pace: Pace;

  constructor(context: FlowContext, stages: Stages) {
    this.place = stages.place;
    this.#context = context;
    this.#stages = stages;
    this.#duplicates = new Duplicates(context);
    this.#hold = new Hold(context, 'writing files');
    this.#pace = new Pace(context.config.options.messageRateMax, context.stopping);
    this.backlog = new Backlog(context, 'receive', {
      run: (duty) => this.#hold.around(() => this.attempt(duty)),
      ended: (message, code, text) => stages.reporter?.report(message, code, text),
    });
  }

  /** Resolves once the outcome, or the duty to try again, is durable. Fails only if neither could be. */
  async take(task: Task): Promise<void> {
    if (isPart(task.message)) return this.#stages.receiver?.segments?.hear(task, this.place);
    try {
      await this.#hold.around(() => this.attempt(task));
    } catch (error) {
      if (this.#context.stopping.aborted) throw error;
      await this.backlog.adopt({ ...task, path: this.#pathOf(task) }, asFailure(error));
    }
  }

  /** One try. Resolves once the outcome is durable; a failure is the caller's to deal with. */
  async attempt(given: Task): Promise<Outcome> {
    const { activity, config, stopping } = this.#context;
    const { hooks } = this.#stages;
    stopping.throwIfAborted();
    const first = this.place(given.message, given.exchange);
    const excluded = first
      ? exclusion(given.message, config.options, config.input !== undefined)
      : 'rejected by the rules';
    if (!first || excluded !== undefined)
      return this.#passOver(given.message, 'filtered out', excluded ?? '');
    const accepted = hooks ? await hooks.accept(given, first, this.place) : ([given, first] as const);
    if (typeof accepted === 'string') return this.#passOver(given.message, 'filtered out', accepted);
    const [task, placement] = accepted;
    const { message } = task;
    if (this.#pace.rate > 0) await this.#pace.admit(1);
    stopping.throwIfAborted();
    if (config.options.dry_run) return this.#rehearse(message, placement);

    const key = this.#duplicates.keyOf(message);
    const turn = new Turn(message, orderOf(message), this.#lanesOf(placement, key));
    this.inFlight.begin();
    try {
      await this.#lanes.enter(turn);
      const outcome = await this.#carryOut(task, placement, turn, key);
      await this.#stages.receiver?.segments?.settled(given.message);
      if (outcome === 'delivered') activity.delivered(message, placement.path);
      else if (outcome !== 'passed on') activity.skipped(message.relPath, outcome);
      return outcome;
    } catch (error) {
      if (asFailure(error).policy === 'refuse') await this.#stages.receiver?.segments?.settled(given.message);
      if (error !== SUPERSEDED) throw error;
      return await this.#passOver(message, 'superseded', 'superseded');
    } finally {
      this.#lanes.leave(turn);
      this.inFlight.end();
    }
  }

  /** Lets quick work finish and interrupts the rest, which a restart takes up again. */
  async settle(): Promise<void> {
    await waitAtMost(GRACE_MS, this.inFlight.atMost(0));
    this.#lanes.cancelAll(new Error('the flow stopped'));
    const segments = this.#stages.receiver?.segments?.stop();
    await waitAtMost(
      5 * GRACE_MS,
      Promise.all([this.inFlight.atMost(0), this.backlog.running.atMost(0), segments]),
    );
  }

  #rehearse({ relPath, fileOp }: Announcement, { path, postRelPath }: Placement): Outcome {
    const { activity, log } = this.#context;
    const steps = [path && `go to ${path}`, this.#stages.announcer && `be announced as ${postRelPath}`];
    log.info(
      `dry run: ${fileOp ? `${fileOp.kind} ` : ''}${relPath} would ${steps.filter(Boolean).join(' and ') || 'be accepted'}`,
    );
    activity.counts.skipped++;
    return 'filtered out';
  }

  async #passOver(message: Announcement, outcome: Outcome, why: string): Promise<Outcome> {
    const { activity, ledger } = this.#context;
    const { reporter } = this.#stages;
    activity.skipped(message.relPath, why);
    reporter?.report(message, CODE_OF[outcome], why);
    if (reporter) await ledger.commit(() => {});
    await this.#stages.receiver?.segments?.settled(message);
    return outcome;
  }

  async #carryOut(task: Task, placement: Placement, turn: Turn, key: string | undefined): Promise<Outcome> {
    const { ledger, config } = this.#context;
    const { receiver, announcer, reporter, accepted, hooks, jobs } = this.#stages;
    const duplicate = key !== undefined && this.#duplicates.has(key);
    const received: Received | undefined = duplicate
      ? undefined
      : await receiver?.apply(task, placement, turn);
    const outcome = duplicate ? 'duplicate' : (received?.outcome ?? 'passed on');
    const inPlace = outcome === 'delivered' || outcome === 'already held';

    if (hooks && inPlace && carriesData(task.message) && (outcome === 'delivered' || received?.isNews))
      await hooks.received(task.message, placement.path);
    const passes = announcer && (inPlace || outcome === 'passed on');
    let next = passes ? onward(task, placement, received, config.options) : undefined;
    if (hooks && next) next = await hooks.announce(next);

    // No await from here to the commit: the outcome and what must be sent next are stored as one.
    if (announcer && next) {
      announcer.add(next, received ? placement.path : task.localPath);
      accepted?.(next, placement, task, received);
    }
    if (!(accepted && inPlace)) reporter?.report(task.message, CODE_OF[outcome], outcome);
    // The one place where a file is known to be complete and verified.
    if (placement.job && inPlace && received?.stamp !== undefined && carriesData(task.message))
      jobs?.add(placement.job, task.message, placement.path, received.stamp);
    for (const [path, state] of received?.states ?? []) this.backlog.settle(path, state);
    await ledger.commit(() => {
      for (const [path, state] of received?.states ?? []) receiver?.records.set(path, state);
      if (key !== undefined) this.#duplicates.remember(key);
      task.record?.();
    });
    if (inPlace && config.options.delete && carriesData(task.message)) {
      await receiver?.removeOriginal(task, placement.path);
    }
    if (hooks) await hooks.recorded(task, placement, outcome);
    return outcome;
  }

  #lanesOf({ path, fileOp }: Placement, duplicateKey: string | undefined): string[] {
    const lanes = this.#stages.receiver ? [path] : [];
    const other =
      fileOp?.kind === 'rename' ? fileOp.from : fileOp?.kind === 'hlink' ? fileOp.target : undefined;
    if (this.#stages.receiver && other !== undefined && other !== path) lanes.push(other);
    if (duplicateKey !== undefined) lanes.push(duplicateKey);
    return lanes;
  }

  #pathOf({ message, exchange }: Task): string {
    try {
      return (this.#stages.receiver && this.place(message, exchange)?.path) ?? message.relPath;
    } catch {
      return message.relPath;
    }
  }
}
